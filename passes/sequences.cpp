#include "passes/sequences.h"

#include "passes/dead_code.h"
#include "passes/dissolve.h"
#include "passes/expand.h"
#include "passes/fold_constants.h"
#include "passes/fold_scales.h"
#include "passes/hoist_products.h"
#include "passes/layout.h"
#include "passes/merge_equal.h"
#include "passes/share_operands.h"
#include "passes/simplify.h"
#include "passes/split_reductions.h"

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

std::vector<Pass> restructuring_passes() {
  std::vector<Pass> passes = {{"expand", expand_composites},
                              {"layout", sink_transposes},
                              {"share-operands", share_right_operands},
                              {"split-reductions", split_reductions}};
  append_cleanup(passes);
  passes.insert(passes.end(), {{"fold-scales", fold_scales}, {"hoist-products", hoist_products}});
  append_cleanup(passes);
  return passes;
}

}  // namespace brz
