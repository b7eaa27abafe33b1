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
  bool may_hide_keys() const { return mask_ != Mask::none; }
  /// A number above the magnitudes of all products, from the largest ones in the queries and keys.
  kir::Value product_bound(kir::Value largest_query, kir::Value largest_key) const;
  /// Whether the weight at `site` is exactly 0, whatever the mask is made of. The product's
  /// magnitude is not above `bound`, and the row's largest score is not below `largest`.
  kir::Value has_no_weight(const Site& site, kir::Value bound, kir::Value largest);

  const Attention attention;
  // The loop variables.
  const Size batch;
  const Size query;
  const Size key;

 private:
  /// At which bounds of the product a masked score can have its highest value, or be NaN.
  enum class Mask : uint8_t { none, upper_bound, either_bound };
  static Mask find_mask(const Attention& attention);

  Elements elements_;
  Mask mask_;
};

}  // namespace brz
