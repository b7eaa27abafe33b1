// The search for the last key to which a query may give a weight.
#pragma once

#include "compiler/kernel/attention_scores.h"

namespace brz {

struct KeyRange {
  kir::Value first;  // a multiple of the lanes
  kir::Value seen;   // the keys before this need no look; such a multiple too
  kir::Value end;
};

/// From where on the keys in the range all have a weight of exactly 0, for the query that `site` is
/// at. No product's magnitude is above `bound`, and `largest` is a score of earlier keys.
kir::Value end_of_seen(AttentionScores& scores, const Site& site, const KeyRange& keys, int lanes,
                       kir::Value bound, kir::Value largest);

}  // namespace brz
