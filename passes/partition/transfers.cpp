#include "passes/partition/transfers.h"

#include <map>

#include "ir/analysis/queries.h"
#include "ir/model/interface.h"
#include "passes/cloning.h"
#include "support/arena_map.h"

namespace brz {
namespace {

constexpr int kMaxRepeatedChain = 16;

/// The value before any transfer, so that nothing is copied back to where it came from.
Value original(Value value) {
  while (value.op() == Op::transfer) value = value.node->operands.front();
  return value;
}

class TransferInserter {
 public:
  explicit TransferInserter(Graph& graph) : graph_(graph) {}

  bool run() {
    rebuild(graph_.body);
    for (size_t i = 0; i < graph_.body.results.size(); ++i) {
      Value& result = graph_.body.results[i];
      if (may_stay_on_gpu(graph_.output_roles[i], result)) continue;
      // Reshaped on the host, an output would be copied there, and could not stay on its GPU.
      const bool is_made_on_gpu =
          device_of(result).is_gpu() && device_of(original(without_reshapes(result))).is_gpu();
      result =
          is_made_on_gpu ? transferred(Device::cpu(), result) : stored_on(Device::cpu(), result);
    }
    graph_.origin = {};
    return changed_;
  }

 private:
  void rebuild(Region& region) {
    for (const auto& parameter : region.parameters) regions_[parameter.get()] = &region;
    for (std::unique_ptr<Node>& node : std::exchange(region.nodes, {})) {
      if (has_trait(node->op, Trait::control_flow)) {
        rebuild_control_flow(*node);
      } else if (node->op != Op::transfer) {
        for (Value& operand : node->operands) operand = usable_on(device_of(*node), operand, 0);
      }
      regions_[node.get()] = &region;
      region.nodes.push_back(std::move(node));
    }
  }

  void rebuild_control_flow(Node& node) {
    node.operands[0] = stored_on(Device::cpu(), node.operands[0]);
    for (Region& region : node.regions) rebuild(region);
    Region& first = node.regions.front();
    if (node.op == Op::loop) {
      first.results[0] = stored_on(Device::cpu(), first.results[0]);
      for (size_t i = 0; i < first.parameters.size(); ++i) {
        const Device device = device_of(first.parameters[i]->result());
        node.operands[i + 1] = stored_on(device, node.operands[i + 1]);
        first.results[i + 1] = stored_on(device, first.results[i + 1]);
      }
      return;
    }
    Values& others = node.regions.back().results;
    for (size_t i = 0; i < others.size(); ++i) {
      const Device device =
          device_of(first.results[i].op() == Op::constant ? others[i] : first.results[i]);
      first.results[i] = stored_on(device, first.results[i]);
      others[i] = stored_on(device, others[i]);
    }
  }

  /// Whether each user had better make the value for itself.
  static bool is_repeatable(Value value) {
    if (value.op() == Op::reshape || value.op() == Op::broadcast) return true;
    for (int chain = 0; chain < kMaxRepeatedChain && has_trait(value.op(), Trait::view); ++chain) {
      value = original(value.node->operands.front());
    }
    return value.op() == Op::constant || has_trait(value.op(), Trait::generator);
  }

  /// The value as a node on `device` can read it.
  Value usable_on(Device device, Value value, int chain) {
    if (value.op() == Op::constant) return is_free(*value.node) ? value : stored_on(device, value);
    if (device_of(value) == device) return value;
    if (!is_repeatable(value) || chain > kMaxRepeatedChain) return stored_on(device, value);
    Value& copy = repeated_[device.index][value];
    if (copy) return copy;
    ValueMap operands;
    for (const Value operand : value.node->operands)
      operands[operand] = usable_on(device, original(operand), chain + 1);
    const Graph::Insertion insertion(graph_, *regions_.at(value.node));
    Node& node = clone_node(*value.node, operands);
    node.origin.device = device;
    return copy = noted(node);
  }

  Value stored_on(Device device, Value value) {
    if (device_of(value) == device) return value;
    Value& copy = transferred_[device.index][value];
    if (copy) return copy;
    // A reshape moves nothing, so the transfer may as well come before it.
    const Value source = without_reshapes(value);
    if (source != value) {
      ValueMap operands = {{value.node->operands.front(), stored_on(device, original(source))}};
      const Graph::Insertion insertion(graph_, *regions_.at(value.node));
      Node& node = clone_node(*value.node, operands);
      node.origin.device = device;
      return copy = noted(node);
    }
    return transferred(device, value);
  }

  Value transferred(Device device, Value value) {
    Value& copy = transferred_[device.index][value];
    if (copy) return copy;
    const Graph::Insertion insertion(graph_, *regions_.at(value.node));
    graph_.origin = {{}, device};
    return copy = noted(graph_.add({Op::transfer, {value}}));
  }

  Value noted(const Node& added) {
    regions_[&added] = &graph_.insertion();
    changed_ = true;
    return added.result();
  }

  Graph& graph_;
  ArenaMap<const Node*, Region*> regions_;
  // By the GPU's index; -1 is the CPU.
  std::map<int, ValueMap> repeated_;
  std::map<int, ValueMap> transferred_;
  bool changed_ = false;
};

}  // namespace

bool insert_transfers(Graph& graph) { return TransferInserter(graph).run(); }

}  // namespace brz
