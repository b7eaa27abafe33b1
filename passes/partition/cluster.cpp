#include "passes/partition/cluster.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <unordered_set>

#include "ir/analysis/queries.h"
#include "ir/builder.h"
#include "passes/cloning.h"
#include "passes/constant_values.h"
#include "support/arena_map.h"

namespace brz {
namespace {

/// Gives each result a buffer that a kernel of this very region writes, so that the entry function
/// can have it written straight to where it is wanted. A loop's next condition is read at
/// once and needs none, nor does a value that a loop passes on unchanged.
void give_results_buffers(Graph& graph, Region& region, Device device, bool is_loop_body) {
  ArenaSet<Value> available;
  for (const auto& node : region.nodes) {
    if (has_trait(node->op, Trait::control_flow)) {
      for (Region& inner : node->regions) {
        give_results_buffers(graph, inner, device, node->op == Op::loop);
      }
    } else if (node->op != Op::constant && node->op != Op::check && !node->types.empty() &&
               !(node->op == Op::sizes && device.is_gpu())) {
      available.insert(node->result());
    }
  }
  const Graph::Insertion insertion(graph, region);
  for (size_t i = is_loop_body ? 1 : 0; i < region.results.size(); ++i) {
    Value& result = region.results[i];
    if (is_loop_body && result == region.parameters[i - 1]->result()) continue;
    if (available.erase(without_reshapes(result)) != 0) continue;
    graph.origin = {result.node->origin.sources, device};
    result = stored(result);
  }
  graph.origin = {};
}

/// Whether the node stays outside all clusters, for the walker to run: no compiled code can.
bool stays_outside(const Node& node) {
  if (has_trait(node.op, Trait::opaque) || has_trait(node.op, Trait::hands_over)) return true;
  if (node.op == Op::cluster) return true;
  if (!has_trait(node.op, Trait::control_flow)) return false;
  const auto on_gpu = [](Value value) { return device_of(value).is_gpu(); };
  return std::ranges::any_of(used_values(node), on_gpu) ||
         std::ranges::any_of(node.regions, [](const Region& region) {
           return std::ranges::any_of(region.nodes, [](const auto& inner) {
             return device_of(*inner).is_gpu() || stays_outside(*inner);
           });
         });
}

/// The inflated constants that only serve to make one that is not, as when weights are unpacked to
/// be packed another way.
std::unordered_set<const Node*> find_passing_constants(const Region& region) {
  ConstantValues constants;
  for (const auto& node : region.nodes) constants.visit(*node);
  std::unordered_set<const Node*> passing;
  ArenaSet<const Node*> needed_in_runs;
  for (const Value result : region.results) needed_in_runs.insert(result.node);
  for (const auto& node : std::views::reverse(region.nodes)) {
    const bool is_constant = !node->types.empty() && constants.contains(node->result());
    const bool is_kept = is_constant && !is_free(*node) && !constants.is_inflated(node->result());
    if (is_kept) continue;
    if (is_constant && !needed_in_runs.contains(node.get()) &&
        constants.is_unpacked(node->result())) {
      passing.insert(node.get());
      continue;
    }
    for (const Value value : used_values(*node)) needed_in_runs.insert(value.node);
  }
  return passing;
}

/// Clusters run in the order of their stages. Stage 0 is the work on constants, and then odd stages
/// are compiled and even ones are not. A node is in the earliest stage of its kind that is not
/// before any node it depends on, so there can be no cycle. A stage has one cluster per device, and
/// they do not depend on each other, since a transfer lies between any two devices.
class Clusterer {
 public:
  Clusterer(Graph& graph, Region& region) : graph_(graph), region_(region) {}

  void run() {
    nodes_ = std::exchange(region_.nodes, {});
    assign_stages();
    collect_members();
    const Graph::Insertion insertion(graph_, region_);
    // These are not copied, so they keep their identity.
    for (std::unique_ptr<Node>& node : nodes_) {
      if (comes_first(*node) && exported_.contains(node->result()))
        region_.nodes.push_back(std::move(node));
    }
    for (auto& [home, members] : members_) {
      std::ranges::reverse(members);
      if (is_compiled(home.stage)) {
        emit_cluster(home, members);
      } else {
        for (Node* member : members) emit_alone(*member);
      }
    }
    for (Value& result : region_.results) result = current(result);
  }

 private:
  /// The stage and device of a node, and so its cluster. In each stage the CPU sorts first, as it
  /// may define sizes that the GPUs use.
  struct Home {
    int stage;
    int gpu = -1;
    friend auto operator<=>(const Home&, const Home&) = default;
  };

  /// Constants, and inputs with what the executor makes of them, are there before any cluster runs.
  bool comes_first(const Node& node) const {
    if (node.op == Op::with_room) {
      const auto is_input = [](Value value) { return value.op() == Op::parameter; };
      return std::ranges::all_of(node.operands, is_input) &&
             std::ranges::none_of(used_symbols(node), [&](const std::string& symbol) {
               return definers_.contains(symbol);
             });
    }
    if (node.op != Op::transfer) return node.op == Op::constant;
    const Node& source = *node.operands[0].node;
    return source.op == Op::parameter || (source.op != Op::transfer && comes_first(source));
  }

  static bool is_compiled(int stage) { return stage == 0 || stage % 2 == 1; }

  Home home_of(const Node& node) const {
    const int stage = stages_.at(&node);
    return {stage, is_compiled(stage) ? device_of(node).index : -1};
  }

  void assign_stages() {
    ConstantValues constants;
    const std::unordered_set<const Node*> passing = find_passing_constants(region_);
    for (const auto& node : nodes_) {
      int stage = 0;
      const Node* latest = nullptr;
      const auto follow = [&](const Node* earlier) {
        const auto found = stages_.find(earlier);
        const int its_stage = found != stages_.end() ? found->second : 1;
        if (its_stage > stage) std::tie(stage, latest) = std::pair(its_stage, earlier);
      };
      for (const Value value : used_values(*node)) follow(value.node);
      for (const std::string& symbol : used_symbols(*node)) {
        if (definers_.contains(symbol)) follow(definers_[symbol]);
      }
      const bool is_constant = &region_ == &graph_.body && constants.visit(*node) && stage == 0;
      const bool at_load = is_constant && !stays_outside(*node) &&
                           (is_free(*node) || node->op == Op::copy || node->op == Op::pad ||
                            !constants.is_inflated(node->result()) || passing.contains(node.get()));
      if (!at_load && !comes_first(*node)) {
        stage = std::max(stage, 1);
        const bool stage_suits_node = is_compiled(stage) != stays_outside(*node);
        if (!stage_suits_node) ++stage;
      }
      stages_[node.get()] = stage;
      const bool waits_for_walker =
          stage > 1 && is_compiled(stage) && stages_.at(latest) == stage - 1;
      if (waits_for_walker) {
        reasons_.try_emplace(
            home_of(*node),
            fmt::format("{} needs the result of {}", describe(*node), describe_outside(*latest)));
      }
      for (const std::string& symbol : node->defines) definers_[symbol] = node.get();
    }
  }

  static std::string describe_outside(const Node& node) {
    if (node.op != Op::transfer) return describe(node) + ", which the executor runs";
    return fmt::format("{}, which is on {}", describe(*node.operands[0].node),
                       device_of(node.operands[0]));
  }

  /// Going backwards, finds each cluster's nodes, and which values leave it. A free node is copied
  /// into each cluster that uses it.
  void collect_members() {
    ArenaMap<const Node*, std::vector<Home>> wanted_in;
    for (const Value result : region_.results) exported_.insert(result);
    for (size_t i = nodes_.size(); i-- > 0;) {
      Node& node = *nodes_[i];
      std::vector<Home> homes = std::move(wanted_in[&node]);
      if (comes_first(node)) {
        exported_.insert(node.operands.begin(), node.operands.end());
      } else if (!is_free(node) || exported_.contains(node.result())) {
        if (is_free(node)) stages_[&node] = std::max(stages_[&node], 1);
        homes.push_back(home_of(node));
      }
      std::ranges::sort(homes);
      homes.erase(std::ranges::unique(homes).begin(), homes.end());
      for (const Home home : homes) {
        members_[home].push_back(&node);
        for (const Value value : used_values(node)) {
          if (!stages_.contains(value.node)) continue;
          if (is_compiled(home.stage) && is_free(*value.node)) {
            wanted_in[value.node].push_back(home);
          } else if (comes_first(*value.node) || home_of(*value.node) != home) {
            exported_.insert(value);
          }
        }
      }
    }
  }

  Value current(Value value) const {
    const auto found = moved_.find(value);
    return found != moved_.end() ? found->second : value;
  }

  void emit_cluster(Home home, const std::vector<Node*>& members) {
    Values outputs;
    for (const Node* member : members) {
      if (member->op == Op::constant || home_of(*member) != home) continue;
      for (const Value result : member->results()) {
        if (exported_.contains(result)) outputs.push_back(result);
      }
    }
    Attributes attributes;
    if (home.stage == 0) attributes.push_back({"once", int64_t{1}});
    if (const auto reason = reasons_.find(home); reason != reasons_.end()) {
      attributes.push_back({"because", reason->second});
    } else if (last_emitted_ && last_emitted_->stage == home.stage) {
      attributes.push_back({"because", std::string("it is on another device")});
    }
    last_emitted_ = home;
    Node& cluster = outline(Op::cluster, std::move(attributes), members, outputs,
                            [&](Value value) { return current(value); });
    give_results_buffers(graph_, cluster.regions.front(), cluster.origin.device, false);
    for (int i = 0; i < std::ssize(outputs); ++i) moved_[outputs[i]] = cluster.result(i);
  }

  void emit_alone(const Node& node) {
    Node& copy = clone_node(node, moved_);
    if (!has_trait(copy.op, Trait::control_flow)) return;
    for (Region& inner : copy.regions) Clusterer(graph_, inner).run();
  }

  Graph& graph_;
  Region& region_;
  std::vector<std::unique_ptr<Node>> nodes_;
  ArenaMap<const Node*, int> stages_;
  std::unordered_map<std::string, const Node*> definers_;
  std::map<Home, std::vector<Node*>> members_;
  std::map<Home, std::string> reasons_;
  std::optional<Home> last_emitted_;
  ArenaSet<Value> exported_;
  ValueMap moved_;
};

}  // namespace

bool form_clusters(Graph& graph) {
  if (graph.body.nodes.empty()) return false;
  Clusterer(graph, graph.body).run();
  return true;
}

}  // namespace brz
