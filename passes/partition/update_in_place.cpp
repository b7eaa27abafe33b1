#include "passes/partition/update_in_place.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <ranges>
#include <unordered_map>
#include <unordered_set>

#include "ir/analysis/queries.h"
#include "ir/builder.h"
#include "passes/cleanup/dead_code.h"
#include "passes/cloning.h"

namespace brz {
namespace {

/// A smaller variable is copied in less time than a step of its own takes.
constexpr int64_t kLeastBytes = int64_t{256} << 10;
constexpr size_t kMostMembers = 160;

/// The nodes of one kernel, and the positions among the graph's results of what they make.
struct Update {
  std::vector<Node*> members;
  std::vector<size_t> results;
};

Value before_upload(Value value) {
  return value.op() == Op::transfer ? value.node->operands[0] : value;
}

class Finder {
 public:
  explicit Finder(Graph& graph) : graph_(graph), results_(graph.body.results) {
    std::unordered_map<std::string_view, Value> inputs;
    for (size_t i = 0; i < graph.input_names.size(); ++i) {
      if (graph.input_roles[i] == Role::variable)
        inputs[graph.input_names[i]] = graph.body.parameters[i]->result();
    }
    for (size_t i = 0; i < results_.size(); ++i) {
      const Type& type = results_[i].type();
      const auto old = inputs.find(graph.output_names[i]);
      if (graph.output_roles[i] == Role::variable && old != inputs.end() &&
          old->second.type() == type && type.dtype != DType::string && is_static(type.shape) &&
          type.bytes().constant() >= kLeastBytes && !new_values_.contains(results_[i])) {
        old_values_[i] = old->second;
        new_values_[results_[i]] = i;
        if (!gpu_for_maps_.is_gpu() && is_map(*results_[i].node))
          gpu_for_maps_ = device_of(*results_[i].node);
      } else {
        needed_earlier_.insert(results_[i]);
      }
    }
  }

  bool run() {
    if (old_values_.empty()) return false;
    bool changed = false;
    for (const auto& [first, update] : find_updates()) {
      if (!is_worthwhile(update)) continue;
      set_apart(update);
      changed = true;
    }
    return changed && remove_dead_code(graph_);
  }

 private:
  /// An assignment to a variable on a requested device ends in a `copy`.
  bool is_map(const Node& node) const {
    return has_trait(node.op, Trait::elementwise) ||
           (node.op == Op::copy && new_values_.contains(node.result()));
  }

  /// Whether the node can wait for the end of the call.
  bool can_wait(const Node& node) const {
    if (node.types.size() != 1 || needed_earlier_.contains(node.result())) return false;
    if (node.op != Op::scatter) {
      return is_map(node) && (!device_of(node).is_gpu() || device_of(node) == gpu_for_maps_);
    }
    const auto position = new_values_.find(node.result());
    return position != new_values_.end() && !read_by_updates_.contains(node.result()) &&
           before_upload(node.operands[0]) == old_values_.at(position->second) &&
           std::ranges::count(node.operands, node.operands[0]) == 1;
  }

  /// Nodes that read each other, or the same variable, go together. The key only orders them.
  std::map<size_t, Update> find_updates() {
    std::vector<Node*> waiting;
    for (const auto& node : std::views::reverse(graph_.body.nodes)) {
      const bool waits = can_wait(*node);
      if (waits) waiting.push_back(node.get());
      for (const Value value : used_values(*node))
        (waits && node->op != Op::scatter ? read_by_updates_ : needed_earlier_).insert(value);
    }
    std::ranges::reverse(waiting);

    std::vector<size_t> leaders(waiting.size());
    std::iota(leaders.begin(), leaders.end(), 0);
    const auto leader = [&](size_t i) {
      while (leaders[i] != i) i = leaders[i] = leaders[leaders[i]];
      return i;
    };
    std::unordered_set<Value> variables;
    for (const auto& [position, old] : old_values_) variables.insert(old);
    std::unordered_map<Value, size_t> owners;
    for (size_t i = 0; i < waiting.size(); ++i) {
      owners[waiting[i]->result()] = i;
      for (const Value operand : waiting[i]->operands) {
        const Value source = before_upload(operand);
        if (variables.contains(source)) owners.try_emplace(source, i);
        if (owners.contains(source)) leaders[leader(owners[source])] = leader(i);
      }
    }
    std::map<size_t, Update> updates;
    for (size_t i = 0; i < waiting.size(); ++i) {
      Update& update = updates[leader(i)];
      update.members.push_back(waiting[i]);
      if (const auto found = new_values_.find(waiting[i]->result()); found != new_values_.end())
        update.results.push_back(found->second);
    }
    return updates;
  }

  bool is_worthwhile(const Update& update) const {
    const auto reads = [&](const auto& is_wanted) {
      return std::ranges::any_of(update.members, [&](const Node* node) {
        return std::ranges::any_of(node->operands, is_wanted);
      });
    };
    if (std::ranges::count(update.members, Op::scatter, &Node::op) > 0)
      return update.members.size() == 1;
    const auto reads_old_value = [&](size_t position) {
      return reads([&](Value value) { return before_upload(value) == old_values_.at(position); });
    };
    // Storing the gradient of one variable would cost as much as storing its new value does.
    const bool is_epilogue = update.results.size() == 1 && reads([](Value value) {
                               return has_trait(without_reshapes(value).op(), Trait::epilogue);
                             });
    const auto is_on_first_device = [&](const Node* node) {
      return device_of(*node) == device_of(*update.members.front());
    };
    return !update.results.empty() && update.members.size() <= kMostMembers && !is_epilogue &&
           std::ranges::all_of(update.members, is_on_first_device) &&
           std::ranges::all_of(update.results, reads_old_value);
  }

  /// A view of a variable would read elements that the update has written already.
  bool is_safe_view(Value value) const {
    if (value.op() != Op::broadcast && value.op() != Op::slice) return false;
    const Value source = before_upload(value.node->operands[0]);
    return std::ranges::count(old_values_, source,
                              [](const auto& entry) { return entry.second; }) == 0;
  }

  /// The nodes, after the broadcasts, slices and single constants that they read.
  std::vector<Node*> with_free_operands(const std::vector<Node*>& nodes) const {
    std::vector<Node*> all;
    const std::function<void(const Node&)> add_operands = [&](const Node& node) {
      for (const Value operand : node.operands) {
        const bool is_wanted =
            operand.op() == Op::constant ? is_free(*operand.node) : is_safe_view(operand);
        if (!is_wanted || std::ranges::count(all, operand.node) > 0) continue;
        add_operands(*operand.node);
        all.push_back(operand.node);
      }
    };
    for (const Node* node : nodes) add_operands(*node);
    all.insert(all.end(), nodes.begin(), nodes.end());
    return all;
  }

  Value elements_changed_by(const Node& scatter) {
    graph_.origin = scatter.origin;
    return gather(scatter.operands[0], {scatter.operands.begin() + 2, scatter.operands.end()},
                  scatter.integer("axis"), scatter.integer("wrap") != 0);
  }

  void set_apart(const Update& update) {
    const Node& last = *update.members.back();
    const Value changed = last.op == Op::scatter ? stored(elements_changed_by(last)) : Value();
    Values outputs;
    for (const size_t position : update.results) outputs.push_back(results_[position]);
    Node& fusion =
        outline(Op::fusion, {}, with_free_operands(update.members), outputs, std::identity());
    Ints overwrites;
    for (const size_t position : update.results) {
      overwrites.push_back(
          std::ranges::find(fusion.operands, old_values_.at(position), before_upload) -
          fusion.operands.begin());
    }
    fusion.attributes.push_back({"overwrites", std::move(overwrites)});
    const Attributes attributes = {{"updates", int64_t{1}},
                                   {"because", std::string("it updates variables in place")}};
    Node& cluster =
        outline(Op::cluster, attributes, std::array{&fusion}, fusion.results(), std::identity());
    if (cluster.operands != fusion.operands)
      fail_internal("an update has its operands out of order");
    if (changed) {
      const Graph::Insertion insertion(graph_, cluster.regions.front());
      graph_.origin = cluster.origin;
      graph_.add_parameter(changed.type());
      graph_.origin = {};
      cluster.operands.push_back(changed);
    }
    for (int i = 0; i < std::ssize(update.results); ++i)
      results_[update.results[i]] = cluster.result(i);
  }

  Graph& graph_;
  Values& results_;
  // Of the large variables, by their position among the results, and the other way round.
  std::unordered_map<size_t, Value> old_values_;
  std::unordered_map<Value, size_t> new_values_;
  /// A map in place cannot be undone, and only one GPU can be given all its maps at once.
  Device gpu_for_maps_;
  std::unordered_set<Value> needed_earlier_;
  std::unordered_set<Value> read_by_updates_;
};

}  // namespace

bool update_in_place(Graph& graph) { return Finder(graph).run(); }

}  // namespace brz
