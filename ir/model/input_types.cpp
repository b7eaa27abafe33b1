#include "ir/model/input_types.h"

#include <algorithm>
#include <cctype>

#include "support/spelling.h"

namespace brz {
namespace {

void require_size_name(const std::vector<Port>& inputs, const std::string& name) {
  std::vector<std::string_view> names;
  for (const Port& input : inputs) {
    if (!input.sizes) continue;
    for (const DeclaredSize& size : *input.sizes) {
      if (size.name.empty() || std::ranges::count(names, size.name) != 0) continue;
      names.emplace_back(size.name);
    }
  }
  if (std::ranges::count(names, name) != 0) return;
  fail_invalid("no input has a size named '{}'{}\n  the named sizes are: {}", name,
               spelling_hint(name, names), names.empty() ? "none" : join(names));
}

std::string to_identifier(std::string name) {
  const auto is_odd = [](unsigned char c) { return c >= 0x80 || std::isalnum(c) == 0; };
  std::ranges::replace_if(name, is_odd, '_');
  return std::isalpha(name.front()) != 0 ? name : "n" + name;
}

}  // namespace

InputTypes::InputTypes(Graph& graph, const std::vector<Port>& inputs, const ImportOptions& options)
    : graph_(graph), options_(options) {
  for (const auto& [name, value] : options.sizes) {
    require_size_name(inputs, name);
    if (value < 0 || value > kMaxSymbolValue)
      fail_invalid("the size '{}' cannot be {}", name, value);
    named_sizes_.emplace(name, value);
  }
  for (const Port& input : inputs) {
    const auto value = options.values.find(input.name);
    if (value != options.values.end() && !input.is_sequence) adopt_sizes(input, value->second);
  }
}

bool InputTypes::is_shared(const DeclaredSize& size) const {
  return !size.name.empty() && !options_.differing_names.contains(size.name);
}

void InputTypes::adopt_sizes(const Port& input, const Tensor& value) {
  bool fits =
      input.dtype == value.dtype() && (!input.sizes || std::ssize(*input.sizes) == value.rank());
  for (int64_t axis = 0; fits && input.sizes && axis < value.rank(); ++axis) {
    const DeclaredSize& size = (*input.sizes)[axis];
    const int64_t dim = value.dims()[axis];
    fits = size.value.value_or(dim) == dim &&
           (!is_shared(size) || named_sizes_.emplace(size.name, dim).first->second == dim);
  }
  if (fits) return;
  fail_invalid("input '{}' is {}, but the model takes {}", input.name, value.type(),
               to_string(input));
}

Size InputTypes::size_of(const DeclaredSize& size, const std::string& fallback_name) {
  if (size.value) return *size.value;
  if (const auto known = named_sizes_.find(size.name); known != named_sizes_.end()) {
    return known->second;
  }
  const std::string name = to_identifier(size.name.empty() ? fallback_name : size.name);
  Size symbol = Size::symbol(graph_.reserve_symbol(name) ? name : graph_.fresh_symbol(name));
  if (is_shared(size)) named_sizes_.emplace(size.name, symbol);
  return symbol;
}

Type InputTypes::type_of(const Port& input) {
  if (const auto value = options_.values.find(input.name); value != options_.values.end()) {
    return value->second.type();
  }
  const auto rank = options_.ranks.find(input.name);
  if (!input.sizes && rank == options_.ranks.end()) {
    fail_invalid("input '{}' declares no rank, so the model needs an example of it", input.name);
  }
  Type type{*input.dtype, {}};
  for (const DeclaredSize& size :
       input.sizes ? *input.sizes : std::vector<DeclaredSize>(rank->second)) {
    type.shape.push_back(size_of(size, fmt::format("{}_{}", input.name, type.rank())));
  }
  return type;
}

std::optional<SymbolSource> find_input_symbol(const Graph& graph, const std::string& symbol) {
  for (size_t input = 0; input < graph.input_roles.size(); ++input) {
    if (graph.input_roles[input] != Role::tensor) continue;
    const Shape& shape = graph.body.parameters[input]->type().shape;
    const auto found = std::ranges::find(shape, Size::symbol(symbol));
    if (found != shape.end()) return SymbolSource{input, found - shape.begin()};
  }
  return std::nullopt;
}

}  // namespace brz
