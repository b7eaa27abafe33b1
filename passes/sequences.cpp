#include "passes/sequences.h"

#include "passes/cleanup/dead_code.h"
#include "passes/cleanup/dissolve.h"
#include "passes/cleanup/fold_constants.h"
#include "passes/cleanup/merge_equal.h"
#include "passes/cleanup/simplify.h"
#include "passes/restructure/attention_gradients.h"
#include "passes/restructure/batch_products.h"
#include "passes/restructure/fold_scales.h"
#include "passes/restructure/hoist_products.h"
#include "passes/restructure/image_norms.h"
#include "passes/restructure/layout.h"
#include "passes/restructure/separate_windows.h"
#include "passes/restructure/share_operands.h"
#include "passes/restructure/split_reductions.h"
#include "passes/restructure/unstack.h"

namespace brz {
namespace {

/// The passes that tidy up after any other.
void append_cleanup(std::vector<Pass>& passes) {
  passes.insert(passes.end(), {{"simplify", simplify},
                               {"fold", fold_constants},
                               {"merge", merge_equal_nodes},
                               {"dead-code", remove_dead_code}});
}

}  // namespace

std::vector<Pass> neutral_passes() {
  std::vector<Pass> passes = {
      {"dissolve", dissolve_lowering}, {"dead-code", remove_dead_code}, {"fold", fold_constants}};
  append_cleanup(passes);
  return passes;
}

std::vector<Pass> restructuring_passes(const HasKernel& has_kernel) {
  const auto expand = [has_kernel](Graph& graph) { return expand_composites(graph, has_kernel); };
  const auto fuse_gradients = [has_kernel](Graph& graph) {
    return fuse_attention_gradients(graph, has_kernel);
  };
  std::vector<Pass> passes = {{"attention-gradients", fuse_gradients},
                              {"image-norms", expand_image_norms},
                              {"expand", expand},
                              {"layout", sink_transposes},
                              {"share-operands", share_right_operands},
                              {"separate-windows", separate_windows},
                              {"split-reductions", split_reductions}};
  append_cleanup(passes);
  passes.insert(passes.end(), {{"unstack", unstack_short_axes},
                               {"fold-scales", fold_scales},
                               {"hoist-products", hoist_products},
                               {"batch-products", batch_summed_products}});
  append_cleanup(passes);
  return passes;
}

}  // namespace brz
