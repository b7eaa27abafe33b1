#include "ir/analysis/queries.h"

#include <algorithm>
#include <unordered_set>

#include "ir/analysis/contents.h"

namespace brz {
namespace {

void collect_own_symbols(const Node& node, std::vector<std::string>& symbols) {
  const auto collect = [&](const Shape& shape) {
    for (const Size& size : shape) collect_symbols(size, symbols);
  };
  for (const Value operand : node.operands) collect(operand.shape());
  for (const Type& type : node.types) collect(type.shape);
  for (const Attribute& attribute : node.attributes) {
    if (const auto* sizes = std::get_if<Shape>(&attribute.value)) collect(*sizes);
  }
}

/// Visits `node`, and then the parameters and nodes inside it.
void for_each_part(const Node& node, const std::function<void(const Node&)>& visit) {
  visit(node);
  for (const Region& region : node.regions) {
    for (const auto& parameter : region.parameters) visit(*parameter);
    for (const auto& inner : region.nodes) for_each_part(*inner, visit);
  }
}

}  // namespace

void for_each_node(const Region& region, const std::function<void(Node&)>& visit) {
  for (const auto& node : region.nodes) {
    visit(*node);
    for (const Region& inner : node->regions) for_each_node(inner, visit);
  }
}

void for_each_kernel(const Region& region, const std::function<void(Node&)>& visit) {
  for (const auto& node : region.nodes) {
    if (node->op == Op::fusion) {
      visit(*node);
    } else {
      for (const Region& inner : node->regions) for_each_kernel(inner, visit);
    }
  }
}

Values used_values(const Node& node) {
  if (node.operands.size() < 2 && node.regions.empty()) return node.operands;
  Values used;
  std::unordered_set<Value> seen;
  std::unordered_set<const Node*> inside;
  const auto use = [&](const Values& values) {
    for (const Value value : values) {
      if (!inside.contains(value.node) && seen.insert(value).second) used.push_back(value);
    }
  };
  use(node.operands);
  if (!has_trait(node.op, Trait::control_flow)) return used;
  for_each_part(node, [&](const Node& part) { inside.insert(&part); });
  for_each_part(node, [&](const Node& part) {
    use(part.operands);
    for (const Region& region : part.regions) use(region.results);
  });
  return used;
}

std::vector<std::string> used_symbols(const Node& node) {
  std::vector<std::string> symbols;
  std::unordered_set<std::string> defined;
  for_each_part(node, [&](const Node& part) {
    collect_own_symbols(part, symbols);
    for (const Region& region : part.regions) {
      for (const Value result : region.results) {
        for (const Size& size : result.shape()) collect_symbols(size, symbols);
      }
    }
    defined.insert(part.defines.begin(), part.defines.end());
  });
  std::erase_if(symbols, [&](const std::string& symbol) { return defined.contains(symbol); });
  return symbols;
}

std::vector<std::string> sources_in(const Node& node) {
  std::vector<std::string> names;
  std::unordered_set<std::string_view> seen;
  // One broadcast may serve many layers. Its sources count only if no other node has any.
  for (const bool counts_shared : {false, true}) {
    const auto add = [&](const Node& part) {
      if (part.op == Op::constant) return;
      if (!counts_shared && part.op == Op::broadcast &&
          (part.origin.sources.size() > 1 || splat_value(part.results().front())))
        return;
      for (const std::string& name : part.origin.sources) {
        if (seen.insert(name).second) names.push_back(name);
      }
    };
    add(node);
    for (const Region& region : node.regions) for_each_node(region, add);
    if (!names.empty()) break;
  }
  return names;
}

std::optional<size_t> parameter_position(const Region& region, Value value) {
  const auto found = std::ranges::find(region.parameters, value.node, &std::unique_ptr<Node>::get);
  if (found == region.parameters.end()) return std::nullopt;
  return found - region.parameters.begin();
}

Value without_reshapes(Value value) {
  while (value.op() == Op::reshape) value = value.node->operands.front();
  return value;
}

Device device_of(const Node& node) {
  return node.origin.device.is_gpu() && node.op != Op::constant ? node.origin.device
                                                                : Device::cpu();
}

Device device_of(Value value) {
  const Node& node = *value.node;
  if (node.op == Op::loop) return device_of(*node.regions.front().parameters[value.result]);
  return node.op == Op::branch ? device_of(node.regions.front().results[value.result])
                               : device_of(node);
}

bool contains_trait(const Node& node, Trait trait) {
  if (has_trait(node.op, trait)) return true;
  return std::ranges::any_of(node.regions, [&](const Region& region) {
    return std::ranges::any_of(region.nodes,
                               [&](const auto& inner) { return contains_trait(*inner, trait); });
  });
}

}  // namespace brz
