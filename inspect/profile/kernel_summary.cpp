#include "inspect/profile/kernel_summary.h"

#include <algorithm>
#include <optional>

#include "ir/analysis/queries.h"

namespace brz {
namespace {

constexpr size_t kTensorsShown = 2;  // of the operands, and of the results

/// From the one that says most about a fusion to the one that says least.
enum class Weight : uint8_t { product, composite, ordered, reduction, movement, map, none };

std::pair<Weight, std::string_view> kind_of_part(const Node& node) {
  switch (node.op) {
    case Op::conv: return {Weight::product, "convolution"};
    case Op::dot: return {Weight::product, "product"};
    case Op::scan:
    case Op::scatter: return {Weight::ordered, to_string(node.op)};
    case Op::reduce: return {Weight::reduction, "rows"};
    case Op::reduce_window: return {Weight::reduction, "window"};
    case Op::concat:
    case Op::gather: return {Weight::movement, to_string(node.op)};
    default: break;
  }
  if (has_trait(node.op, Trait::composite)) return {Weight::composite, to_string(node.op)};
  if (has_trait(node.op, Trait::elementwise)) return {Weight::map, "map"};
  return {Weight::none, "copy"};
}

/// A product of small integers or 16-bit floats widens its operands only on paper.
Type before_widening(Value operand) {
  return (operand.op() == Op::cast ? operand.node->operands.front() : operand).type();
}

}  // namespace

std::string_view kind_of(const Node& kernel) {
  if (kernel.op == Op::transfer) return "transfer";
  if (kernel.op != Op::fusion) return "opaque op";
  if (kernel.integer("block") != 0) return "chain";
  if (kernel.integer("appends") != 0) return "append";
  std::pair<Weight, std::string_view> kind = {Weight::none, "copy"};
  for_each_node(kernel.regions.front(),
                [&](const Node& node) { kind = std::min(kind, kind_of_part(node)); });
  return kind.second;
}

SeenShapes::SeenShapes(const Node& kernel) {
  for (const Region& region : kernel.regions) {
    for_each_node(region, [&](const Node& node) {
      if (!has_trait(node.op, Trait::product)) return;
      Part& part = parts_.emplace_back(Part{.is_product = true});
      for (const Value operand : node.operands) part.operands.push_back({before_widening(operand)});
      // Only a convolution's result does not follow from its operands.
      if (node.op == Op::conv) part.results.push_back({node.type()});
    });
  }
  if (!parts_.empty()) return;
  Part& part = parts_.emplace_back(Part{.is_product = false});
  for (const Value operand : kernel.operands) part.operands.push_back({operand.type()});
  for (const Type& type : kernel.types) part.results.push_back({type});
}

void SeenShapes::note(const Bindings& sizes) {
  const auto widen_ranges = [&](Seen& seen) {
    const Ints dims = sizes.evaluate(seen.type.shape);
    if (seen.least.empty()) seen.least = seen.most = dims;
    for (size_t axis = 0; axis < dims.size(); ++axis) {
      seen.least[axis] = std::min(seen.least[axis], dims[axis]);
      seen.most[axis] = std::max(seen.most[axis], dims[axis]);
    }
  };
  for (Part& part : parts_) {
    std::ranges::for_each(part.operands, widen_ranges);
    std::ranges::for_each(part.results, widen_ranges);
  }
}

/// They keep their order.
std::vector<SeenShapes::Seen> SeenShapes::largest(std::vector<Seen> tensors) {
  const auto bytes = [](const Seen& seen) {
    auto product = static_cast<double>(byte_width(seen.type.dtype));
    for (const int64_t size : seen.most) product *= static_cast<double>(size);
    return product;
  };
  while (tensors.size() > kTensorsShown) {
    const auto smallest = std::ranges::min_element(tensors.rbegin(), tensors.rend(), {}, bytes);
    tensors.erase(std::next(smallest).base());
  }
  return tensors;
}

std::string SeenShapes::text() const {
  std::optional<DType> latest;
  const auto tensor_text = [&](const Seen& seen) {
    std::string text = std::exchange(latest, seen.type.dtype) == seen.type.dtype
                           ? "["
                           : fmt::format("{}[", seen.type.dtype);
    for (size_t axis = 0; axis < seen.least.size(); ++axis) {
      text += fmt::format("{}{}", axis == 0 ? "" : ",", seen.least[axis]);
      if (seen.most[axis] != seen.least[axis]) text += fmt::format("..{}", seen.most[axis]);
    }
    return text + "]";
  };
  return join(parts_, "; ", [&](const Part& part) {
    std::string text = join(largest(part.operands), part.is_product ? "x" : ",", tensor_text);
    if (!part.results.empty()) text += "->" + join(largest(part.results), ",", tensor_text);
    return text;
  });
}

}  // namespace brz
