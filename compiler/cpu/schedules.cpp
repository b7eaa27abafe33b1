#include "compiler/cpu/schedules.h"

#include <algorithm>
#include <array>

#include "compiler/cpu/chains.h"
#include "compiler/cpu/concat_in_place.h"
#include "compiler/cpu/gradients/weight_gradients.h"
#include "compiler/cpu/products/winograd.h"
#include "compiler/kernel/attention.h"
#include "compiler/kernel/product.h"

namespace brz {
namespace {

struct CompositeKernel {
  Op kind;
  /// Whether a node of the model stays whole. Null for the kinds that `pack` makes.
  bool (*suits)(const Node& composite, const HostTarget& target);
  Kernel (*schedule)(const Node& fusion, const Node& composite, const HostTarget& target);
};

Kernel schedule_whole_product(const Node& fusion, const Node& product, const HostTarget& target) {
  return schedule_product(fusion, product, target);
}

constexpr std::array kCompositeKernels = {
    CompositeKernel{Op::tree_ensemble, suits_tree_schedule, schedule_trees},
    CompositeKernel{Op::weight_gradient, suits_gradient_schedule, schedule_weight_gradient},
    CompositeKernel{Op::attention_gradient, suits_attention_gradient_schedule,
                    schedule_attention_gradient},
    CompositeKernel{Op::winograd, nullptr, schedule_winograd},
    CompositeKernel{Op::interleaved_product, nullptr, schedule_whole_product},
};

const CompositeKernel* kernel_of(const Node& composite) {
  const auto* found = std::ranges::find(kCompositeKernels, composite.op, &CompositeKernel::kind);
  return found != kCompositeKernels.end() ? found : nullptr;
}

Kernel schedule_general_kernel(const Node& fusion, const HostTarget& target) {
  if (fusion.integer("block") != 0) return schedule_chain(fusion, target);
  if (fusion.integer("appends") != 0) return schedule_update(fusion, target).described("in order");
  for (const auto& node : fusion.regions.front().nodes) {
    if (node->op == Op::scan) return schedule_scan(fusion, target).described("in order");
    if (node->op == Op::scatter) return schedule_update(fusion, target).described("in order");
    if (const CompositeKernel* kernel = kernel_of(*node))
      return kernel->schedule(fusion, *node, target);
    if (suits_depthwise_schedule(*node, target)) return schedule_depthwise(fusion, *node, target);
  }
  const Node* product = tiled_product(fusion);
  return product != nullptr ? schedule_product(fusion, *product, target)
                            : schedule_rows(fusion, target);
}

}  // namespace

bool has_cpu_kernel(const Node& composite, const HostTarget& target) {
  const CompositeKernel* kernel = kernel_of(composite);
  return kernel != nullptr && kernel->suits != nullptr && kernel->suits(composite, target);
}

Kernels schedule_kernels(const Node& fusion, const HostTarget& target) {
  if (!fusion.integers("embeds").empty()) return schedule_kernels(*without_padding(fusion), target);
  if (!fusion.integers("placed").empty())
    return {schedule_other_parts(fusion, target).described("parts in place")};
  if (const Node* attention = attention_in(fusion))
    return schedule_attention(fusion, *attention, target);
  Kernels kernels;
  for (const auto& node : fusion.regions.front().nodes) {
    if (node->op == Op::append) return schedule_append(fusion, *node, target);
    if (node->op == Op::packed_product) return schedule_packed_product(fusion, *node, target);
    if (node->op != Op::winograd) continue;
    if (const std::optional<Size> advantage = advantage_of_direct_way(*node)) {
      kernels.push_back(schedule_product(fusion, *node, target));
      kernels.back().call.conditions = {*advantage};
    }
  }
  kernels.push_back(schedule_general_kernel(fusion, target));
  return kernels;
}

}  // namespace brz
