#include "passes/partition/placement.h"

#include <algorithm>
#include <map>
#include <unordered_map>
#include <unordered_set>

#include "ir/analysis/queries.h"
#include "passes/cloning.h"

namespace brz {
namespace {

/// The longest list of integers that counts as a shape.
constexpr int64_t kMaxShapeLength = 16;

/// Whether a request names one device, as `cuda` without a number does not.
bool is_settled(Device device) { return device.kind == Device::Kind::cpu || device.index >= 0; }

bool looks_like_shape(const Type& type) {
  return !is_float(type.dtype) && type.rank() <= 1 &&
         provably_le(element_count(type.shape), kMaxShapeLength);
}

Device home_device(const PlacementOptions& options) {
  const Device preferred = options.prefers_cpu ? Device::cpu() : Device::cuda(0);
  const Device home =
      available_device(options.home == Device{} ? preferred : options.home, options.gpu_count);
  return is_settled(home) ? home : Device::cuda(0);
}

/// How many bytes would stay where they are, for each choice of device.
class Votes {
 public:
  void add(Device device, Value value) {
    bytes_[device.index] += static_cast<double>(estimate(value.type().bytes())) + 1;
  }

  std::optional<Device> winner(bool gpus_only) const {
    const auto first = gpus_only ? bytes_.lower_bound(0) : bytes_.begin();
    const auto best =
        std::ranges::max_element(first, bytes_.end(), {}, &std::pair<const int, double>::second);
    if (best == bytes_.end()) return std::nullopt;
    return best->first < 0 ? Device::cpu() : Device::cuda(best->first);
  }

 private:
  std::map<int, double> bytes_;  // by the GPU's index; -1 is the CPU
};

class Placer {
 public:
  Placer(Graph& graph, const PlacementOptions& options)
      : graph_(graph), why_there_(options.why_there), home_(home_device(options)) {}

  bool run() {
    bool wants_gpu = home_.is_gpu();
    for_each_node(graph_.body,
                  [&](const Node& node) { wants_gpu = wants_gpu || node.origin.device.is_gpu(); });
    if (!wants_gpu) return false;
    for (const auto& input : graph_.body.parameters) {
      input->origin.device = Device::cpu();
      if (looks_like_shape(input->type())) bookkeeping_.insert(input.get());
    }
    place_by_operands(graph_.body);
    place_by_users(graph_.body);
    place_loop_parameters(graph_.body);
    return true;
  }

 private:
  void explain(const Node& node, std::string_view reason) const {
    if (why_there_) why_there_(node, reason);
  }

  void settle(Node& node, Device device, std::string_view reason) {
    explain(node, reason);
    if (!node.origin.group.empty())
      device = groups_.try_emplace(node.origin.group, device).first->second;
    node.origin.device = device;
  }

  /// Whether the node works on shapes or loop counters alone, which the host needs anyway.
  bool is_bookkeeping(const Node& node) const {
    return std::ranges::all_of(node.types, looks_like_shape) &&
           std::ranges::all_of(node.operands,
                               [&](Value operand) { return bookkeeping_.contains(operand.node); });
  }

  void place_by_operands(Region& region) {
    for (const auto& node : region.nodes) {
      if (is_bookkeeping(*node)) bookkeeping_.insert(node.get());
      for (Region& inner : node->regions) {
        for (const auto& parameter : inner.parameters) {
          if (looks_like_shape(parameter->type())) bookkeeping_.insert(parameter.get());
        }
        place_by_operands(inner);
      }
      if (node->op == Op::constant) {
        node->origin.device = {};
      } else {
        place_node(*node);
      }
      if (has_trait(node->op, Trait::composite)) {
        for_each_node(node->regions.front(),
                      [&](Node& part) { part.origin.device = node->origin.device; });
      }
      if (node->origin.device.is_gpu()) bookkeeping_.erase(node.get());
    }
  }

  void place_node(Node& node) {
    const Device request = node.origin.device;
    if (has_trait(node.op, Trait::host)) {
      node.origin.device = Device::cpu();
    } else if (const auto group = groups_.find(node.origin.group); group != groups_.end()) {
      settle(node, group->second, "the rest of its colocation group is there");
    } else if (is_settled(request)) {
      settle(node, request, "it asks for that device");
    } else if (request.is_gpu() ||
               (is_free(node) && node.origin.group.empty() && !bookkeeping_.contains(&node))) {
      Votes votes;
      for (const Value operand : node.operands) {
        const bool computed = !operand.node->operands.empty() && operand.node->regions.empty();
        if (computed && is_settled(operand.node->origin.device))
          votes.add(operand.node->origin.device, operand);
      }
      if (const std::optional<Device> device = votes.winner(request.is_gpu()))
        settle(node, *device, "most of the bytes of its operands are there");
    } else if (bookkeeping_.contains(&node) && node.origin.group.empty()) {
      settle(node, Device::cpu(), "it computes sizes or counters, which the host needs");
    } else {
      settle(node, home_, "it asks for no device, and that is the home device");
    }
  }

  void place_by_users(Region& region) {
    for (size_t i = region.nodes.size(); i-- > 0;) {
      Node& node = *region.nodes[i];
      for (Region& inner : node.regions) place_by_users(inner);
      if (node.op == Op::constant) continue;
      if (const Device request = node.origin.device; !is_settled(request)) {
        const Device usual = request.is_gpu() && !home_.is_gpu() ? Device::cuda(0) : home_;
        settle(node, user_votes_[&node].winner(request.is_gpu()).value_or(usual),
               "it is used there");
      }
      if (!node.regions.empty()) continue;
      for (const Value operand : node.operands)
        user_votes_[operand.node].add(node.origin.device, operand);
    }
  }

  /// A carried value lives where its next value is computed.
  static void place_loop_parameters(Region& region) {
    for (const auto& node : region.nodes) {
      if (node->op != Op::loop) {
        for (Region& inner : node->regions) place_loop_parameters(inner);
        continue;
      }
      Region& body = node->regions.front();
      for (size_t i = 0; i < body.parameters.size(); ++i) {
        body.parameters[i]->origin.device = device_of(node->operands[i + 1]);
      }
      place_loop_parameters(body);
      for (size_t i = 0; i < body.parameters.size(); ++i) {
        const Value next = body.results[i + 1];
        if (next.op() != Op::constant) body.parameters[i]->origin.device = device_of(next);
      }
    }
  }

  Graph& graph_;
  const Remark& why_there_;
  Device home_;
  std::unordered_map<std::string, Device> groups_;
  std::unordered_set<const Node*> bookkeeping_;
  std::unordered_map<const Node*, Votes> user_votes_;
};

}  // namespace

bool goes_to_gpu(const Node& node, const PlacementOptions& options) {
  return (node.origin.device == Device{} ? home_device(options) : node.origin.device).is_gpu();
}

bool place(Graph& graph, const PlacementOptions& options) { return Placer(graph, options).run(); }

}  // namespace brz
