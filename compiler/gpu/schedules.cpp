#include "compiler/gpu/schedules.h"

#include "compiler/kernel/product.h"

namespace brz::gpu {

Kernel schedule_kernel(const Node& fusion, const PtxTarget& target, bool allow_tf32) {
  const Op root = fusion.regions.front().results.front().op();
  if (root == Op::scan) return schedule_scan(fusion);
  if (root == Op::scatter) return schedule_scatter(fusion);
  const Node* product = tiled_product(fusion);
  if (product == nullptr) return schedule_rows(fusion);
  const DType dtype = product->type().dtype;
  const bool suits_tensor_cores =
      dtype == DType::f16 || dtype == DType::bf16 || (dtype == DType::f32 && allow_tf32);
  return schedule_product(fusion, *product, suits_tensor_cores && target.has_tensor_cores());
}

}  // namespace brz::gpu
