#include "passes/restructure/grow_in_place.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "formulas/append.h"
#include "ir/analysis/queries.h"
#include "passes/rewriter.h"

namespace brz {
namespace {

/// The inputs that grow alike. They share one symbol for their capacity, and so their kernels.
struct Group {
  Appending how;
  Size count;  // of the new rows
  Device device;
  Value starts;
  Values inputs;
  size_t position;  // of the first node that uses one of them
};

/// Whether the node only restates one size of its operand, other than that on `axis`.
bool restates_size(const Node& node, int64_t axis) {
  if (node.op != Op::reshape || node.operands[0].rank() != node.type().rank()) return false;
  int changed = 0;
  for (int64_t i = 0; i < node.type().rank(); ++i)
    changed += node.operands[0].dim(i) != node.type().shape[i] ? (i == axis ? 2 : 1) : 0;
  return changed <= 1;
}

/// `x` again from `roomy`, which stands for the input that `x` restates.
Value restated(Value x, Value roomy, int64_t axis) {
  if (x.op() != Op::reshape) return roomy;
  Shape shape = x.shape();
  shape[axis] = roomy.dim(axis);
  return reshape(restated(x.node->operands[0], roomy, axis), shape);
}

class Grower {
 public:
  explicit Grower(Graph& graph) : graph_(graph) {
    for (size_t position = 0; position < graph.body.nodes.size(); ++position) {
      const Node& node = *graph.body.nodes[position];
      positions_[&node] = position;
      for (const std::string& symbol : node.defines) definers_[symbol] = position;
      for (const Value value : used_values(node)) {
        first_uses_.try_emplace(value, position);
        ++uses_[value];
      }
    }
  }

  bool run() {
    const Values& results = graph_.body.results;
    for (size_t i = 0; i < results.size(); ++i) {
      if (graph_.output_roles[i] == Role::tensor && std::ranges::count(results, results[i]) == 1)
        consider(*results[i].node, i);
    }
    if (groups_.empty()) return false;
    give_room();
    rewrite(graph_, [&](const Node& node) { return replace_with(appended(node)); });
    for (const auto& [node, member] : members_) {
      const Appending& how = groups_[member.group].how;
      const auto input =
          static_cast<int64_t>(parameter_position(graph_.body, member.input).value());
      graph_.origin = {.device = Device::cpu()};
      graph_.body.results[member.result] =
          graph_
              .add({Op::without_room,
                    {member.all},
                    {{"axis", how.axis}, {"length", Shape{how.length}}, {"input", input}}})
              .result();
    }
    graph_.origin = {};
    return true;
  }

 private:
  struct Member {
    size_t group;
    size_t result;
    Value input;
    Value old;  // the node's first operand, before any rewrite
    Value all;
  };

  void consider(const Node& node, size_t result) {
    if ((node.op != Op::concat && node.op != Op::append) || node.type().dtype == DType::string)
      return;
    const int64_t axis = node.integer("axis");
    const Value old = node.operands[0];
    Group group{{axis, old.dim(axis), node.type().shape[axis]},
                node.operands[1].dim(axis),
                device_of(node)};
    if (node.op == Op::concat) {
      // Such a result could not be the next input.
      if (old.dim(axis).is_constant()) return;
      group.count = group.how.length - group.how.kept;
    } else {
      if (node.sizes("kept")[0] != old.dim(axis)) return;
      if (node.operands.size() == 3) group.starts = node.operands[2];
    }
    // Rows that are written over must have no other reader.
    Value input = old;
    for (; !group.starts || uses_[input] == 1; input = input.node->operands[0]) {
      if (!restates_size(*input.node, axis)) break;
    }
    const std::optional<size_t> position = parameter_position(graph_.body, input);
    if (!position || graph_.input_roles[*position] != Role::tensor ||
        (group.starts && uses_[input] != 1) || !is_known_before(group, first_uses_.at(input)) ||
        is_result(old, input) || !taken_.insert(input).second) {
      return;
    }
    members_.push_back({&node, {join(std::move(group), input), result, input, old}});
  }

  bool is_result(Value x, Value input) const {
    if (std::ranges::count(graph_.body.results, x) != 0) return true;
    return x != input && is_result(x.node->operands[0], input);
  }

  bool is_known_before(const Group& group, size_t position) const {
    std::vector<std::string> symbols;
    collect_symbols(group.how.length, symbols);
    collect_symbols(group.count, symbols);
    const auto is_late = [&](const auto& places, const auto& key) {
      return places.contains(key) && places.at(key) >= position;
    };
    return !is_late(positions_, group.starts.node) &&
           std::ranges::none_of(symbols,
                                [&](const auto& name) { return is_late(definers_, name); });
  }

  size_t join(Group wanted, Value input) {
    auto group = std::ranges::find_if(groups_, [&](const Group& other) {
      return other.how.axis == wanted.how.axis && other.how.kept == wanted.how.kept &&
             other.how.length == wanted.how.length && other.count == wanted.count &&
             other.starts == wanted.starts && other.device == wanted.device;
    });
    if (group == groups_.end()) {
      wanted.position = first_uses_.at(input);
      group = groups_.insert(group, std::move(wanted));
    }
    group->inputs.push_back(input);
    group->position = std::min(group->position, first_uses_.at(input));
    return group - groups_.begin();
  }

  /// All other readers of an input get it from its `with_room` too.
  void give_room() {
    std::unordered_map<Value, Value> views;
    const auto redirect = [&](Values& values) {
      for (Value& value : values) {
        if (const auto view = views.find(value); view != views.end()) value = view->second;
      }
    };
    std::vector<std::unique_ptr<Node>> nodes = std::exchange(graph_.body.nodes, {});
    for (size_t position = 0; position < nodes.size(); ++position) {
      for (const Group& group : groups_) {
        if (group.position != position) continue;
        graph_.origin = {.device = Device::cpu()};
        const Node& giver = with_room(group);
        graph_.origin.device = group.device;
        for (const Value roomy : giver.results()) {
          const Value input = group.inputs[roomy.result];
          roomy_[input] = roomy;
          views[input] = slice_axis(roomy, group.how.axis, 0, group.how.kept);
        }
      }
      Node& node = *graph_.body.nodes.emplace_back(std::move(nodes[position]));
      redirect(node.operands);
      if (!has_trait(node.op, Trait::control_flow)) continue;
      for (Region& region : node.regions) {
        redirect(region.results);
        for_each_node(region, [&](Node& inner) {
          redirect(inner.operands);
          for (Region& nested : inner.regions) redirect(nested.results);
        });
      }
    }
  }

  Node& with_room(const Group& group) {
    Values operands = group.inputs;
    if (group.starts) operands.push_back(group.starts);
    const Attributes attributes = {{"axis", group.how.axis},
                                   {"count", Shape{group.count}},
                                   {"length", Shape{group.how.length}}};
    return graph_.add(
        {.op = Op::with_room,
         .operands = operands,
         .attributes = with_flag(attributes, "has_starts", static_cast<bool>(group.starts)),
         .defines = {graph_.fresh_symbol("capacity")}});
  }

  Value appended(const Node& node) {
    const auto found = std::ranges::find(members_, &node, &std::pair<const Node*, Member>::first);
    if (found == members_.end()) return {};
    Member& member = found->second;
    const Group& group = groups_[member.group];
    const int64_t axis = group.how.axis;
    const Value rows = node.op == Op::append
                           ? node.operands[1]
                           : concat({node.operands.begin() + 1, node.operands.end()}, axis);
    member.all =
        append(restated(member.old, roomy_.at(member.input), axis), rows, group.starts, group.how);
    return slice_axis(member.all, axis, 0, group.how.length);
  }

  Graph& graph_;
  std::unordered_map<const Node*, size_t> positions_;
  std::unordered_map<std::string, size_t> definers_;
  std::unordered_map<Value, size_t> first_uses_;
  std::unordered_map<Value, int> uses_;
  std::unordered_set<Value> taken_;
  std::vector<Group> groups_;
  std::vector<std::pair<const Node*, Member>> members_;
  std::unordered_map<Value, Value> roomy_;
};

}  // namespace

bool grow_in_place(Graph& graph) { return Grower(graph).run(); }

}  // namespace brz
