#include "compiler/gpu/schedules.h"

#include "compiler/kernel/product.h"

namespace brz::gpu {
namespace {

/// With these bounds, most choices for fixed sizes are made when compiling, even for any GPU.
constexpr int kFewestProcessors = 16;
constexpr int kMostProcessors = 256;

}  // namespace

Target::Target(const GpuTarget& gpu, bool may_round_to_tf32)
    : ptx(choose_ptx_target(gpu)), allow_tf32(may_round_to_tf32) {
  const Size count =
      gpu.processors > 0 ? Size(gpu.processors) : Size::symbol(std::string(kProcessorsSymbol));
  processors = min(max(count, kFewestProcessors), kMostProcessors);
}

Variants schedule_fusion(const Node& fusion, const Target& target) {
  Variants variants;
  variants.add({}, [&] {
    const Op root = fusion.regions.front().results.front().op();
    if (root == Op::scan) return one_launch(schedule_scan(fusion));
    if (root == Op::scatter) return one_launch(schedule_scatter(fusion));
    const Node* product = tiled_product(fusion);
    if (product == nullptr) return one_launch(schedule_rows(fusion));
    const DType dtype = product->type().dtype;
    const bool suits_tensor_cores =
        dtype == DType::f16 || dtype == DType::bf16 || (dtype == DType::f32 && target.allow_tf32);
    return one_launch(
        schedule_product(fusion, *product, suits_tensor_cores && target.ptx.has_tensor_cores()));
  });
  return variants;
}

}  // namespace brz::gpu
