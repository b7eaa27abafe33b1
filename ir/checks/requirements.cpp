#include "ir/checks/requirements.h"

#include <algorithm>

#include "ir/limits.h"

namespace brz {
namespace {

void check_declaration(const Node& node) {
  const OpInfo& op = info(node.op);
  const int64_t operands = std::ssize(node.operands);
  if (operands < op.min_operands || operands > op.max_operands) {
    fail_invalid("{} takes {}{} operands, not {}", node.op,
                 op.min_operands == op.max_operands ? "" : "at least ", op.min_operands, operands);
  }
  if (std::ssize(node.regions) != op.regions) {
    fail_invalid("{} has {} regions, not {}", node.op, op.regions, node.regions.size());
  }
  if (!node.defines.empty() && !has_trait(node.op, Trait::defines_sizes)) {
    fail_invalid("{} cannot define the size '{}'", node.op, node.defines.front());
  }
  size_t found = 0;
  for (const AttributeSpec& spec : op.attributes) {
    const AttributeValue* value = node.find_attribute(spec.name);
    if (value == nullptr && spec.optional) continue;
    if (value == nullptr || value->index() != static_cast<size_t>(spec.kind)) {
      fail_invalid("{} needs the attribute '{}'", node.op, spec.name);
    }
    if (!spec.choices.empty() && std::ranges::count(spec.choices, node.text(spec.name)) == 0)
      fail_invalid("'{}' must be one of {}", spec.name, join(spec.choices));
    ++found;
  }
  if (found != node.attributes.size()) fail_invalid("{} has a stray attribute", node.op);
}

/// `f32[2, 3], f32[3] to f32[2, 3]`.
template <class Text>
std::string signature(const Node& node, const std::vector<Type>& results, const Text& text) {
  const std::string from =
      join(node.operands, ", ", [&](Value value) { return text(value.type()); });
  return fmt::format("{}{}to {}", from, from.empty() ? "" : " ", join(results, ", ", text));
}

/// `type` with its sizes evaluated, but for those that the node defines, since it has not run.
std::string type_so_far(const Node& node, Type type, const Bindings& sizes) {
  for (Size& size : type.shape) {
    const auto is_used = [&](const std::string& symbol) { return uses_symbol(size, symbol); };
    if (std::ranges::none_of(node.defines, is_used)) size = sizes.evaluate(size);
  }
  return to_string(type);
}

}  // namespace

std::vector<Type> infer_types(const Node& node) {
  check_declaration(node);
  std::vector<Requirement> requirements;
  std::vector<Type> types = info(node.op).type_rule(node, requirements);
  for (const Type& type : types) {
    if (type.rank() > kMaxRank)
      fail_unsupported("rank {} is above the limit of {}", type.rank(), kMaxRank);
    // Throws if the known sizes alone overflow.
    int64_t bytes = byte_width(type.dtype);
    for (const Size& size : type.shape) {
      if (size.is_constant()) bytes = checked_mul(bytes, size.constant());
    }
  }
  for (const Requirement& requirement : requirements) {
    if (!requirement.slack.is_constant() || requirement.holds(requirement.slack.constant()))
      continue;
    fail_invalid("{}: {} {}", requirement.violation, node.op,
                 signature(node, types, [](const Type& type) { return to_string(type); }));
  }
  return types;
}

std::vector<Requirement> runtime_requirements(const Node& node) {
  std::vector<Requirement> requirements;
  info(node.op).type_rule(node, requirements);
  // An operand exists, so its sizes are not negative.
  const auto is_operand_size = [&](const Size& size) {
    return std::ranges::any_of(node.operands, [&](Value operand) {
      return std::ranges::find(operand.shape(), size) != operand.shape().end();
    });
  };
  std::erase_if(requirements, [&](const Requirement& requirement) {
    if (requirement.exact) return requirement.slack == 0;
    return provably_nonnegative(requirement.slack) || is_operand_size(requirement.slack);
  });
  return requirements;
}

void enforce(const Node& node, const std::vector<Requirement>& requirements,
             const Bindings& sizes) {
  for (const Requirement& requirement : requirements) {
    if (requirement.holds(sizes.evaluate(requirement.slack))) continue;
    fail_invalid("{}: {}: {}", describe(node), requirement.violation,
                 signature(node, node.types,
                           [&](const Type& type) { return type_so_far(node, type, sizes); }));
  }
}

}  // namespace brz
