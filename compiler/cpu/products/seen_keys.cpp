#include "compiler/cpu/products/seen_keys.h"

namespace brz {

kir::Value end_of_seen(AttentionScores& scores, const Site& site, const KeyRange& keys, int lanes,
                       kir::Value bound, kir::Value largest) {
  const Size& key = scores.key;
  // The row's largest score is at least the least that its first key can have.
  Site at_first = Site::inside(site);
  at_first.bind(key, keys.first);
  const kir::Value floor =
      max(largest, min(scores.at(at_first, bound), scores.at(at_first, -bound)));

  const auto step_back = [&](const kir::Values& end) {
    const kir::Value start = (end[0] - 1) & -lanes;
    Site here = Site::inside(site);
    here.spread(key, here.bind_fresh(ceil_div(extent_of(key), lanes), start / lanes) * lanes, lanes,
                mod(extent_of(key), lanes) == 0 ? kir::Value() : end[0] - start);
    const kir::Value counts = splat(~scores.has_no_weight(here, bound, floor), lanes);
    const kir::Value is_seen = any(here.mask() ? here.mask() & counts : counts);
    return kir::Values{~is_seen & (start > keys.seen), select(is_seen, end[0], start)};
  };
  return site.builder().while_loop(keys.end > keys.seen, {keys.end}, step_back).front();
}

}  // namespace brz
