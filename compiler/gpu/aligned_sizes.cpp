#include "compiler/gpu/aligned_sizes.h"

#include <algorithm>

#include "compiler/gpu/threads.h"
#include "ir/analysis/queries.h"
#include "passes/cloning.h"

namespace brz::gpu {

AlignedFusion::AlignedFusion(const Node& original) {
  std::vector<Type> stored = original.types;
  for (const Value operand : original.operands) stored.push_back(operand.type());
  int64_t lanes = 1;
  for (const Type& type : stored) {
    if (is_float(type.dtype)) lanes = std::max(lanes, kVectorBytes / byte_width(type.dtype));
  }
  lanes = std::max<int64_t>(lanes, 4);
  std::vector<std::string> symbols;
  for (Type& type : stored) {
    std::erase(type.shape, 1);
    if (type.rank() > 0 && mod(type.shape.back(), lanes) != 0)
      collect_symbols(type.shape.back(), symbols);
  }
  if (symbols.empty()) return;

  const auto align = [&](Shape& shape) {
    for (Size& size : shape) {
      size = substitute(size, [&](const std::string& name) -> std::optional<Size> {
        if (std::ranges::count(symbols, name) == 0) return std::nullopt;
        return floor_div(Size::symbol(name), lanes) * lanes;
      });
    }
  };
  const auto align_node = [&](Node& node) {
    for (Type& type : node.types) align(type.shape);
    for (Attribute& attribute : node.attributes) {
      if (Shape* sizes = std::get_if<Shape>(&attribute.value)) align(*sizes);
    }
    for (const Region& region : node.regions) {
      for (const auto& parameter : region.parameters) align(parameter->types.front().shape);
    }
  };
  fusion = detached_copy(original);
  align_node(*fusion);
  for_each_node(fusion->regions.front(), align_node);
  for (const std::string& name : symbols) conditions.push_back(-mod(Size::symbol(name), lanes));
}

}  // namespace brz::gpu
