// Checks a run's inputs against the graph's.
#include <algorithm>
#include <string>

#include "interpreter/interpreter.h"
#include "interpreter/symbols.h"
#include "ir/narrow.h"

namespace brz {
namespace {

std::string numpy_name(DType dtype) {
  switch (dtype) {
    case DType::boolean: return "bool";
    case DType::bf16: return "bfloat16";
    case DType::f8e8m0: return "float8_e8m0fnu";
    case DType::f4e2m1: return "float4_e2m1fn";
    case DType::string: return "str";
    default: break;
  }
  const std::string_view name = to_string(dtype);
  if (is_narrow_float(dtype)) return fmt::format("float8_{}", name.substr(2));
  if (is_narrow(dtype)) return fmt::format("{}{}", name[0] == 'i' ? "int" : "uint", name[1]);
  const char* family = is_signed(dtype) ? "int" : "uint";
  return fmt::format("{}{}", is_float(dtype) ? "float" : family, 8 * byte_width(dtype));
}

[[noreturn]] void reject(const Graph& graph, size_t position, const Tensor& given,
                         const std::string& hint) {
  fail_invalid("input '{}' is {}, but the model takes {}\n  {}", graph.input_names[position],
               given.type(), graph.body.parameters[position]->type(), hint);
}

void check_dtype_and_rank(const Graph& graph, size_t position, const Tensor& given) {
  const Type& type = graph.body.parameters[position]->type();
  const std::string& name = graph.input_names[position];
  if (given.rank() == type.rank() - 1) {
    reject(graph, position, given,
           fmt::format("it lacks an axis; if that is the batch axis, add it with {}[None]", name));
  }
  if (given.rank() != type.rank()) {
    reject(graph, position, given,
           fmt::format("it has rank {}, and needs rank {}", given.rank(), type.rank()));
  }
  if (given.dtype() != type.dtype) {
    reject(graph, position, given,
           fmt::format("convert it with {}.astype(\"{}\")", name, numpy_name(type.dtype)));
  }
}

/// Such as "input 'ids' makes length 12".
std::string explain_symbol(const Graph& graph, const std::string& symbol, const Bindings& sizes) {
  size_t source = 0;
  while (source + 1 < graph.input_names.size() &&
         std::ranges::count(graph.body.parameters[source]->defines, symbol) == 0) {
    ++source;
  }
  return fmt::format("input '{}' makes {} {}", graph.input_names[source], symbol,
                     sizes.evaluate(Size::symbol(symbol)));
}

void check_sizes(const Graph& graph, size_t position, const Tensor& given, const Bindings& sizes) {
  const Shape& shape = graph.body.parameters[position]->type().shape;
  for (int64_t axis = 0; axis < given.rank(); ++axis) {
    const int64_t size = given.dims()[axis];
    if (size > kMaxSymbolValue && !shape[axis].is_constant()) {
      reject(graph, position, given,
             fmt::format("axis {} must have a size of at most {}", axis, kMaxSymbolValue));
    }
    const int64_t expected = sizes.evaluate(shape[axis]);
    if (size == expected) continue;
    std::string hint = fmt::format("axis {} must have size {}, not {}", axis, expected, size);
    std::vector<std::string> symbols;
    collect_symbols(shape[axis], symbols);
    if (!symbols.empty()) {
      hint += ", because " + join(symbols, " and ", [&](const std::string& symbol) {
                return explain_symbol(graph, symbol, sizes);
              });
    }
    reject(graph, position, given, hint);
  }
}

}  // namespace

Bindings bind_inputs(const Graph& graph, std::span<const Tensor> inputs) {
  const auto& parameters = graph.body.parameters;
  if (inputs.size() != parameters.size()) {
    fail_invalid("the model takes {} input{} ({}), but got {}", parameters.size(),
                 parameters.size() == 1 ? "" : "s", join(graph.input_names), inputs.size());
  }
  Bindings sizes;
  for (size_t i = 0; i < inputs.size(); ++i) {
    check_dtype_and_rank(graph, i, inputs[i]);
    define_symbols(*parameters[i], inputs.subspan(i, 1), sizes);
  }
  for (size_t i = 0; i < inputs.size(); ++i) check_sizes(graph, i, inputs[i], sizes);
  return sizes;
}

}  // namespace brz
