#include "interpreter/symbols.h"

namespace brz {
namespace {

void define_symbol(const std::string& symbol, const Node& node, std::span<const Tensor> results,
                   Bindings& sizes) {
  for (size_t result = 0; result < results.size(); ++result) {
    const Shape& shape = node.types[result].shape;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      const std::string* name = shape[axis].as_symbol();
      if (name != nullptr && *name == symbol)
        return sizes.set(symbol, results[result].dims()[axis]);
    }
  }
}

}  // namespace

void define_symbols(const Node& node, std::span<const Tensor> results, Bindings& sizes) {
  for (const std::string& symbol : node.defines) define_symbol(symbol, node, results, sizes);
}

}  // namespace brz
