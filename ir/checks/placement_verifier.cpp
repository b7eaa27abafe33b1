#include <unordered_map>

#include "ir/analysis/queries.h"
#include "ir/checks/verifier.h"
#include "ir/model/interface.h"

namespace brz {
namespace {

class PlacementVerifier {
 public:
  /// `enclosing` is the cluster or fusion that the region is in, if any.
  void verify_region(const Region& region, const Node* enclosing) {
    for (const auto& node : region.nodes) {
      if (node->op == Op::constant) continue;
      const Device device = device_of(*node);
      if (device.is_gpu() && device.index < 0)
        fail_invalid("{} is on no particular GPU", describe(*node));
      if (device.is_gpu() && has_trait(node->op, Trait::host))
        fail_invalid("{} has no GPU form, but is on {}", describe(*node), device);
      if (enclosing != nullptr && (device != device_of(*enclosing) || node->op == Op::transfer)) {
        fail_invalid("{} on {} is in a {} on {}", describe(*node), device, enclosing->op,
                     device_of(*enclosing));
      }
      verify_group(*node);
      const bool controls = has_trait(node->op, Trait::control_flow);
      // Only the interpreter runs a composite's decomposition.
      if (!has_trait(node->op, Trait::composite)) {
        for (const Region& inner : node->regions)
          verify_region(inner, controls ? enclosing : node.get());
      }
      if (controls) {
        verify_control_flow(*node);
      } else if (node->op != Op::transfer) {
        for (const Value operand : node->operands) {
          const bool is_immediate =
              operand.op() == Op::constant && operand.node->tensor().count() == 1;
          if (!is_immediate) expect_on(device, operand, *node);
        }
      }
    }
  }

 private:
  static void expect_on(Device device, Value value, const Node& user) {
    if (device_of(value) == device) return;
    fail_invalid("{} needs a value on {} that is on {}", describe(user), device, device_of(value));
  }

  static void verify_control_flow(const Node& node) {
    expect_on(Device::cpu(), node.operands.front(), node);
    const bool is_loop = node.op == Op::loop;
    if (is_loop) expect_on(Device::cpu(), node.regions.front().results.front(), node);
    for (const Value result : node.results()) {
      const size_t position = result.result + (is_loop ? 1 : 0);
      for (const Region& region : node.regions)
        expect_on(device_of(result), region.results[position], node);
      if (is_loop) expect_on(device_of(result), node.operands[position], node);
    }
  }

  /// Views and generators do no work, and are repeated wherever they are used.
  void verify_group(const Node& node) {
    if (node.origin.group.empty() || has_trait(node.op, Trait::view) ||
        has_trait(node.op, Trait::generator) || has_trait(node.op, Trait::host)) {
      return;
    }
    const Node& first = *groups_.try_emplace(node.origin.group, &node).first->second;
    if (device_of(first) == device_of(node)) return;
    fail_invalid("{} and {} are in group '{}', but on {} and {}", describe(first), describe(node),
                 node.origin.group, device_of(first), device_of(node));
  }

  std::unordered_map<std::string, const Node*> groups_;
};

}  // namespace

void verify_placement(const Graph& graph) {
  PlacementVerifier().verify_region(graph.body, nullptr);
  for (size_t i = 0; i < graph.output_names.size(); ++i) {
    if (const Value result = graph.body.results[i];
        device_of(result).is_gpu() && !may_stay_on_gpu(graph.output_roles[i], result))
      fail_invalid("output '{}' is left on a GPU", graph.output_names[i]);
  }
}

}  // namespace brz
