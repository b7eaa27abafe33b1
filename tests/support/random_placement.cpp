#include "tests/support/random_placement.h"

#include "ir/analysis/queries.h"
#include "tests/support/tensors.h"

namespace brz::testing {

void scatter_requests(Graph& graph, uint64_t seed) {
  Random random(seed);
  const auto group = [&] { return fmt::format("g{}", random.integer(0, 7)); };
  const double share = random.pick({0.05, 0.2, 0.6});
  for_each_node(graph.body, [&](Node& node) {
    if (random.chance(share))
      node.origin.device =
          random.pick({Device::cpu(), Device::cuda(0), Device::cuda(1), Device::cuda(-1)});
    if (random.chance(share / 2)) node.origin.group = group();
  });
  for (int64_t ties = random.integer(0, 3); ties > 0; --ties) {
    std::string first = group();
    graph.colocations.emplace_back(std::move(first), group());
  }
}

}  // namespace brz::testing
