// The way from a product of a query and a key to its score, and which keys that leaves no weight.
#pragma once

#include "compiler/kernel/attention.h"
#include "compiler/kernel/elements.h"

namespace brz {

class AttentionScores {
 public:
  AttentionScores(KernelFrame& frame, const Node& composite);

  /// These are for the batch, the query and the key that `site` is at.
  kir::Value query_at(Site& site, const Size& channel);
  kir::Value at(const Site& site, kir::Value product);
  kir::Value is_filled_at(const Site& site);
  kir::Value sink_at(Site& site);

  /// Whether the scores have something like a mask, and only rise or only fall with the product.
  bool may_hide_keys() const { return may_hide_keys_; }

  struct KeyRange {
    kir::Value first;  // a multiple of the lanes
    kir::Value seen;   // the keys before this need no look; such a multiple too
    kir::Value end;
  };
  /// From where on the query's keys in the range all have a weight of exactly 0, whatever the mask
  /// is made of. No product's magnitude is above `bound`, and `largest` is a score of earlier keys.
  kir::Value end_of_seen(const Site& site, const KeyRange& keys, int lanes, kir::Value bound,
                         kir::Value largest);

  const Attention attention;
  // The loop variables.
  const Size batch;
  const Size query;
  const Size key;

 private:
  Elements elements_;
  bool may_hide_keys_;
};

}  // namespace brz
