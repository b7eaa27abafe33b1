// The order of the passes.
#include <algorithm>

#include "compiler/compiler.h"
#include "compiler/cpu/chains.h"
#include "compiler/cpu/concat_in_place.h"
#include "compiler/cpu/schedules.h"
#include "compiler/fuse_attention.h"
#include "compiler/pack_operands.h"
#include "compiler/planted_faults.h"
#include "ir/checks/verifier.h"
#include "passes/cleanup/dead_code.h"
#include "passes/cleanup/merge_equal.h"
#include "passes/partition/cluster.h"
#include "passes/partition/fusion.h"
#include "passes/partition/transfers.h"
#include "passes/partition/update_in_place.h"
#include "passes/restructure/grow_in_place.h"
#include "passes/restructure/keep_quantized.h"
#include "passes/restructure/name_sizes.h"
#include "passes/restructure/region_motion.h"
#include "passes/restructure/sibling_products.h"
#include "support/spelling.h"

namespace brz {
namespace {

PlacementOptions placement_of(const CompileOptions& options) {
  PlacementOptions placement = options.placement;
  placement.gpu_count = static_cast<int>(options.gpus.size());
  return placement;
}

}  // namespace

std::vector<Pass> lowering_passes(const CompileOptions& options) {
  const HostTarget target = options.host;
  const PlacementOptions placement = placement_of(options);
  const auto is_on_cpu = [placement](const Node& node) { return !goes_to_gpu(node, placement); };
  std::vector<Pass> passes = restructuring_passes([is_on_cpu, target](const Node& composite) {
    // Both targets have a kernel for it.
    if (composite.op == Op::append) return composite.type().dtype != DType::string;
    return is_on_cpu(composite) && has_cpu_kernel(composite, target);
  });
  passes.insert(passes.begin(), {"keep-quantized", [is_on_cpu](Graph& graph) {
                                   return keep_quantized(graph, is_on_cpu);
                                 }});
  if (!options.is_for_object_file) passes.push_back({"name-sizes", name_long_sizes});
  passes.push_back({"place", [placement](Graph& graph) { return place(graph, placement); }});
  if (!options.is_for_object_file) passes.push_back({"grow-in-place", grow_in_place});
  const auto check_placement = [](const Graph& graph) {
    verify_placement(graph);
    return false;
  };
  passes.insert(
      passes.end(),
      {{"merge-siblings", merge_sibling_products},
       {"attention", fuse_attention},
       {"pack", [target](Graph& graph) { return pack_operands(graph, target); }},
       {"merge", merge_equal_nodes},
       {"region-motion", move_across_regions},
       {"dead-code", remove_dead_code},
       {"transfers", insert_transfers},
       {"dead-code", remove_dead_code},
       {"update-in-place", update_in_place},
       {"cluster", form_clusters},
       {"fuse", [remark = options.why_not_fused](Graph& graph) { return fuse(graph, remark); }},
       {"chain", [target](Graph& graph) { return chain_kernels(graph, target); }},
       {"concat-in-place", write_concats_in_place},
       {"check-placement", check_placement}});
  return passes;
}

std::vector<Pass> all_passes(const CompileOptions& options) {
  std::vector<Pass> passes = neutral_passes();
  // Right after `dissolve`, before any node that ties others together is removed.
  passes.insert(passes.begin() + 1, {"colocate",
                                     [placement = placement_of(options)](Graph& graph) {
                                       return colocate(graph, placement);
                                     },
                                     true});
  // This early one spares the other passes. The later one sees the trees of wide concats.
  if (!options.is_for_object_file)
    passes.insert(passes.begin() + 2, {"name-sizes", name_long_sizes});
  if (options.fault.stage == InjectedFault::Stage::pass) {
    passes.push_back({"fault", [](Graph&) -> bool { fail_internal("injected fault"); }});
  }
  if (options.fault.stage == InjectedFault::Stage::rewrite)
    passes.push_back({"fault", plant_wrong_rewrite});
  std::ranges::move(lowering_passes(options), std::back_inserter(passes));
  return passes;
}

std::vector<Pass> passes_named(const std::vector<std::string>& names,
                               const CompileOptions& options) {
  std::vector<Pass> known;
  for (const Pass& pass : all_passes(options)) {
    if (std::ranges::find(known, pass.name, &Pass::name) == known.end()) known.push_back(pass);
  }
  std::vector<Pass> chosen;
  for (const std::string& name : names) {
    const auto found = std::ranges::find(known, name, &Pass::name);
    if (found == known.end()) {
      std::vector<std::string_view> spelt;
      spelt.reserve(known.size());
      for (const Pass& pass : known) spelt.push_back(pass.name);
      fail_invalid("there is no pass '{}'{}\n  the passes are {}", name, spelling_hint(name, spelt),
                   join(spelt));
    }
    chosen.push_back(*found);
  }
  return chosen;
}

}  // namespace brz
