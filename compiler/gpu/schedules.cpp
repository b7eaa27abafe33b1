#include "compiler/gpu/schedules.h"

#include "compiler/gpu/aligned_sizes.h"
#include "compiler/gpu/products/widened_products.h"
#include "compiler/kernel/attention.h"

namespace brz::gpu {
namespace {

/// With these bounds, most choices for fixed sizes are made when compiling, even for any GPU.
constexpr int kFewestProcessors = 16;
constexpr int kMostProcessors = 256;

/// Grows with the width of the fusion's loads.
int64_t vector_merit(const Node& fusion) {
  const Node* product = product_in(fusion);
  return product != nullptr ? narrowest_load(*product) : lanes_in_rows(fusion);
}

Variants schedule_loops(const Node& fusion, const Target& target) {
  const Node* product = product_in(fusion);
  return product != nullptr ? schedule_product(fusion, *product, target)
                            : schedule_rows(fusion, target);
}

}  // namespace

Target::Target(const GpuTarget& gpu, bool may_round_to_tf32)
    : ptx(choose_ptx_target(gpu)), allow_tf32(may_round_to_tf32) {
  const Size count =
      gpu.processors > 0 ? Size(gpu.processors) : Size::symbol(std::string(kProcessorsSymbol));
  processors = min(max(count, kFewestProcessors), kMostProcessors);
}

bool Target::uses_tensor_cores(DType dtype) const {
  return ptx.has_tensor_cores() &&
         (dtype == DType::f16 || dtype == DType::bf16 || (dtype == DType::f32 && allow_tf32));
}

Variants schedule_fusion(const Node& fusion, const Target& target) {
  const Node& last = *fusion.regions.front().results.front().node;
  const Op root = last.op;
  if (root == Op::append) return schedule_append(fusion, last, target);
  if (root == Op::scan) return schedule_scan(fusion, target);
  if (root == Op::scatter || fusion.integer("appends") != 0) return schedule_update(fusion);
  if (const Node* attention = attention_in(fusion))
    return schedule_attention(fusion, *attention, target);
  Variants variants;
  if (const AlignedFusion aligned(fusion);
      aligned.fusion && vector_merit(*aligned.fusion) > vector_merit(fusion)) {
    variants.add_all(aligned.conditions, [&] { return schedule_loops(*aligned.fusion, target); });
  }
  variants.add_all({}, [&] { return schedule_loops(fusion, target); });
  return variants;
}

}  // namespace brz::gpu
