#include "compiler/cpu/schedules.h"

#include "compiler/cpu/chains.h"
#include "compiler/cpu/winograd.h"
#include "compiler/kernel/product.h"

namespace brz {

Kernel schedule_kernel(const Node& fusion, const HostTarget& target) {
  if (fusion.integer("block") != 0) return schedule_chain(fusion, target);
  if (fusion.integer("appends") != 0) return schedule_update(fusion, target);
  for (const auto& node : fusion.regions.front().nodes) {
    if (node->op == Op::scan) return schedule_scan(fusion, target);
    if (node->op == Op::scatter) return schedule_update(fusion, target);
    if (node->op == Op::composite) {
      return node->text("name") == kWinograd ? schedule_winograd(fusion, *node, target)
                                             : schedule_product(fusion, *node, target);
    }
    if (suits_depthwise_schedule(*node, target)) return schedule_depthwise(fusion, *node, target);
  }
  const Node* product = tiled_product(fusion);
  return product != nullptr ? schedule_product(fusion, *product, target)
                            : schedule_rows(fusion, target);
}

}  // namespace brz
