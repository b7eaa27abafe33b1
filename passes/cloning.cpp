#include "passes/cloning.h"

#include <unordered_set>

#include "ir/analysis/integer_ranges.h"
#include "ir/analysis/queries.h"
#include "ir/analysis/views.h"
#include "ir/builder.h"

namespace brz {
namespace {

Values mapped(Values values, const ValueMap& copies) {
  for (Value& value : values) {
    if (const auto found = copies.find(value); found != copies.end()) value = found->second;
  }
  return values;
}

std::unique_ptr<Node> copy_of(const Node& node, Graph& owner, ValueMap& copies);

Region copy_of(const Region& region, Graph& owner, ValueMap& copies) {
  Region copy;
  for (const auto& each : region.parameters)
    copy.parameters.push_back(copy_of(*each, owner, copies));
  for (const auto& each : region.nodes) copy.nodes.push_back(copy_of(*each, owner, copies));
  copy.results = mapped(region.results, copies);
  return copy;
}

std::unique_ptr<Node> copy_of(const Node& node, Graph& owner, ValueMap& copies) {
  auto copy = std::make_unique<Node>(Node{.op = node.op,
                                          .operands = mapped(node.operands, copies),
                                          .attributes = node.attributes,
                                          .types = node.types,
                                          .defines = node.defines,
                                          .origin = node.origin,
                                          .graph = &owner});
  for (const std::string& symbol : node.defines) owner.reserve_symbol(symbol);
  for (const Region& region : node.regions) copy->regions.push_back(copy_of(region, owner, copies));
  for (int i = 0; i < std::ssize(node.types); ++i) copies[node.result(i)] = copy->result(i);
  return copy;
}

}  // namespace

Node& clone_node(const Node& node, ValueMap& copies) {
  return *node.graph->insertion().nodes.emplace_back(copy_of(node, *node.graph, copies));
}

std::unique_ptr<Node> detached_copy(const Node& node) {
  ValueMap copies;
  return copy_of(node, *node.graph, copies);
}

std::unique_ptr<Graph> clone_graph(const Graph& graph) {
  auto copy = std::make_unique<Graph>();
  ValueMap copies;
  copy->body = copy_of(graph.body, *copy, copies);
  copy->colocations = graph.colocations;
  copy->input_names = graph.input_names;
  copy->output_names = graph.output_names;
  copy->input_roles = graph.input_roles;
  copy->output_roles = graph.output_roles;
  return copy;
}

Values inline_region(Graph& graph, const Region& region, const Values& arguments) {
  ValueMap copies;
  for (size_t i = 0; i < arguments.size(); ++i)
    copies[region.parameters[i]->result()] = arguments[i];
  for (const auto& node : region.nodes) {
    Origin& origin = clone_node(*node, copies).origin;
    if (origin.sources.empty()) origin.sources = graph.origin.sources;
    if (origin.device == Device{}) origin.device = graph.origin.device;
    if (origin.group.empty()) origin.group = graph.origin.group;
  }
  return mapped(region.results, copies);
}

Node& outline(Op op, Attributes attributes, std::span<Node* const> members, const Values& outputs,
              const std::function<Value(Value)>& outside) {
  Graph& graph = *members.front()->graph;
  const std::unordered_set<const Node*> inside(members.begin(), members.end());
  Node node{op, {}, std::move(attributes)};
  Values captured;
  Region& region = node.regions.emplace_back();
  Origin origin;
  for (const Node* member : members) {
    if (device_of(*member).is_gpu()) origin.device = member->origin.device;
  }
  {
    const Graph::Insertion insertion(graph, region);
    graph.origin = origin;
    ValueMap copies;
    for (const Node* member : members) {
      for (const Value value : used_values(*member)) {
        if (inside.contains(value.node) || copies.contains(value)) continue;
        copies[value] = graph.add_parameter(value.type());
        captured.push_back(value);
      }
      clone_node(*member, copies);
      node.defines.insert(node.defines.end(), member->defines.begin(), member->defines.end());
      if (op == Op::fusion && !is_free(*member)) origin.add_sources(member->origin);
    }
    region.results = mapped(outputs, copies);
  }
  for (const Value value : captured) node.operands.push_back(outside(value));
  graph.origin = std::move(origin);
  Node& added = graph.add(std::move(node));
  graph.origin = {};
  return added;
}

Value with_views_of(Value x, Value source) {
  if (!has_trait(x.op(), Trait::view)) return source;
  Node view{x.op(), {with_views_of(x.node->operands[0], source)}, x.node->attributes};
  if (has_trait(x.op(), Trait::declares_type)) view.types = {{source.dtype(), x.shape()}};
  return x.graph().add(std::move(view)).result();
}

Value computed_in(Value x, DType dtype) {
  const Value source = under_views(x);
  const Values& operands = source.node->operands;
  if (source.op() == Op::cast && byte_width(operands[0].dtype()) == 1)
    return with_views_of(x, cast(operands[0], dtype));
  // Integers wrap, so the parts of a difference need not fit. Those of bytes fit a float.
  const auto is_small = [](Value part) { return range_of_integers(part).fits<int16_t>(); };
  if (source.op() != Op::sub || !std::ranges::all_of(operands, is_small))
    return with_views_of(x, cast(source, dtype));
  const Value left = computed_in(operands[0], dtype);
  return with_views_of(x, left - computed_in(operands[1], dtype));
}

bool is_free(const Node& node) {
  if (node.op == Op::constant) return node.tensor().count() == 1;
  return has_trait(node.op, Trait::view) || has_trait(node.op, Trait::generator);
}

}  // namespace brz
