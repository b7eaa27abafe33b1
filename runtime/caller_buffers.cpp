#include "runtime/caller_buffers.h"

#include "interpreter/invariance.h"
#include "runtime/cuda/caller_memory.h"
#include "runtime/growth.h"

namespace brz {
namespace {

struct Uses {
  int all = 0;
  int by_transfers = 0;
  int by_clusters = 0;
  int first_gpu = -1;
};

void count_uses(const Region& region, std::unordered_map<Value, Uses>& uses) {
  for (const auto& node : region.nodes) {
    for (const Value operand : node->operands) {
      ++uses[operand].all;
      if (node->op == Op::cluster) ++uses[operand].by_clusters;
      if (node->op == Op::transfer && ++uses[operand].by_transfers == 1) {
        uses[operand].first_gpu = node->origin.device.index;
      }
    }
    if (!has_trait(node->op, Trait::control_flow)) continue;
    for (const Region& inner : node->regions) count_uses(inner, uses);
  }
  for (const Value result : region.results) ++uses[result].all;
}

}  // namespace

BufferPlan::BufferPlan(const Graph& graph) {
  std::unordered_map<Value, Uses> uses;
  count_uses(graph.body, uses);
  std::unordered_map<Value, Value> with_room;
  for (const auto& node : graph.body.nodes) {
    if (node->op != Op::with_room) continue;
    for (const Value roomy : node->results()) with_room[node->operands[roomy.result]] = roomy;
  }
  for (const auto& parameter : graph.body.parameters) {
    const Value input = parameter->result();
    const Uses& of_input =
        uses[with_room.contains(input) && uses[input].all == 1 ? with_room[input] : input];
    only_transferred_.push_back(of_input.all == of_input.by_transfers);
    first_gpus_.push_back(of_input.first_gpu);
  }
  // The results of these nodes are kept for later runs, so they cannot lie in a caller's buffer.
  interpreter::NodeSet kept;
  interpreter::find_invariant_nodes(graph.body, kept);
  for (size_t i = 0; i < graph.body.results.size(); ++i) {
    Value value = graph.body.results[i];
    bool is_only_use = uses[value].all == 1;
    while (value.op() == Op::reshape || value.op() == Op::without_room) {
      value = value.node->operands.front();
      is_only_use = is_only_use && uses[value].all == 1;
    }
    made_anew_.push_back(value.op() == Op::cluster && !kept.contains(value.node));
    if (kept.contains(value.node)) continue;
    // A cluster's result has a buffer of its own, and other clusters pass none on.
    const Value source = value.op() == Op::transfer ? value.node->operands.front() : value;
    const bool has_own_memory = source.op() == Op::cluster && !kept.contains(source.node) &&
                                uses[source].all == uses[source].by_clusters + 1;
    const std::vector<Role>& roles = graph.output_roles;
    const bool is_whole_output = roles[i] == Role::tensor && value.dtype() != DType::string &&
                                 (i + 1 == roles.size() || roles[i + 1] != Role::layout);
    results_.emplace(value, ResultInfo{i, is_only_use, has_own_memory, is_whole_output});
  }
}

const Tensor* Destinations::at(size_t position) const {
  if (const Tensor* target = growth != nullptr ? growth->target(position) : nullptr) return target;
  return position < tensors_.size() ? tensors_[position] : nullptr;
}

bool Destinations::wants_on(Value download, int gpu) const {
  if (is_empty() && gpu_ < 0) return false;
  const auto found = plan_->results_.find(download);
  if (found == plan_->results_.end() || !found->second.is_only_use) return false;
  if (const Tensor* tensor = at(found->second.position)) return cuda::callers_gpu(*tensor) == gpu;
  // A result with room that no state takes is cut to its length on the host.
  const bool may_have_room = growth != nullptr && growth->appends(found->second.position);
  return gpu == gpu_ && found->second.is_whole_output && !may_have_room;
}

const Tensor* Destinations::look_up(Value value, int64_t bytes, int gpu) const {
  const auto found = plan_->results_.find(value);
  if (found == plan_->results_.end()) return nullptr;
  const Tensor* tensor = at(found->second.position);
  if (tensor == nullptr || tensor->dtype() != value.dtype() || tensor->bytes() != bytes ||
      reinterpret_cast<uintptr_t>(tensor->data()) % byte_width(tensor->dtype()) != 0) {
    return nullptr;
  }
  const int home = cuda::callers_gpu(*tensor);
  // Any other user expects the value on the host.
  return home < 0 || (home == gpu && found->second.is_only_use) ? tensor : nullptr;
}

}  // namespace brz
