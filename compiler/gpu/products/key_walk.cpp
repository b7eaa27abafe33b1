#include "compiler/gpu/products/key_walk.h"

#include <limits>

#include "compiler/gpu/products/attention_operands.h"
#include "compiler/gpu/threads.h"

namespace brz::gpu {

using kir::Scalar;

KeyWalk::KeyWalk(Site& site, AttentionScores& scores, Block block, Size skips)
    : site_(site),
      builder_(site.builder()),
      scores_(scores),
      block_(std::move(block)),
      skips_(std::move(skips)),
      steps_(ceil_div(extent_of(scores.key), block_.step_keys)) {
  if (skips_ == 0) return;
  // A guess at the key in the first query's place. It is right if the queries are the last keys,
  // or if they are all keys, once for each head.
  const Size keys = max(extent_of(scores_.key), 1);
  const Size past =
      bound_index(site_, keys, site_.frame().number(mod(-extent_of(scores_.query), keys)));
  const Size own_key = mod(block_.first_query + past, keys);
  rotation_ = convert(site_.value(max(floor_div(own_key, block_.step_keys) - 1, 0)), Scalar::i32) *
              host_number(site_, skips_);
}

kir::Value KeyWalk::tile_of(kir::Value step) const {
  if (skips_ == 0) return unsigned_convert(step, Scalar::i64);
  const kir::Value count = host_number(site_, steps_);
  const kir::Value later = step + select(step > 0, rotation_, 0);
  return unsigned_convert(select(later < count, later, later - (count - 1)), Scalar::i64);
}

kir::Value KeyWalk::enter_score(Site& site, const Size& step, const Size& row,
                                const Size& column) const {
  site.bind(scores_.query,
            min(site.value(block_.first_query + row), site.value(extent_of(scores_.query) - 1)));
  const Size first_key = step * block_.step_keys;
  if (mod(extent_of(scores_.key), block_.step_keys) == 0) {
    site.define(scores_.key, first_key + column);
    return builder_.integer(Scalar::i1, 1);
  }
  const kir::Value last =
      convert(min(site.value(extent_of(scores_.key) - first_key), block_.step_keys), Scalar::i32) -
      1;
  const kir::Value own = convert(site.value(column - column.offset()), Scalar::i32);
  const kir::Value inside = unsigned_convert(min(own + column.offset(), last), Scalar::i64);
  site.define(scores_.key, first_key + bound_index(site, block_.step_keys, inside));
  return last - own >= column.offset();
}

Size KeyWalk::enter_step(Site& site, kir::Value step) const {
  return bound_index(site, steps_, tile_of(step));
}

kir::Value KeyWalk::is_hidden(const Site& site, const Size& step, size_t row, size_t column,
                              kir::Value bound, const kir::Values& largest) {
  Site at = Site::inside(site);
  enter_score(at, step, block_.scoring->rows()[row], block_.scoring->columns()[column]);
  return scores_.has_no_weight(at, bound, largest[row]);
}

kir::Value KeyWalk::agree_on_next(kir::Value step, const kir::Values& largest) {
  const kir::Value next = step + 1;
  if (skips_ == 0) {
    barrier(builder_);
    return next;
  }
  // Two scores of each thread, among them the tile's corners, rule out most tiles that are seen.
  const auto probe = [&] {
    Site at = Site::inside(site_);
    const Size variable = enter_step(at, min(next, block_.end_step - 1));
    const kir::Value product = builder_.real(Scalar::f32, 0);
    return kir::Values{
        is_hidden(at, variable, largest.size() - 1, 0, product, largest) &
        is_hidden(at, variable, 0, block_.scoring->columns().size() - 1, product, largest)};
  };
  const kir::Value may_skip = not_equal(host_number(site_, skips_), 0) & (next < block_.end_step);
  const kir::Value looks_hidden =
      builder_.branch(may_skip, probe, [&] { return kir::Values{builder_.integer(Scalar::i1, 0)}; })
          .front();
  return builder_
      .branch(
          holds_in_block(looks_hidden), [&] { return kir::Values{first_seen(next, largest)}; },
          [&] { return kir::Values{next}; })
      .front();
}

kir::Value KeyWalk::first_seen(kir::Value first, const kir::Values& largest) {
  const kir::Value largest_query = find_largest_query();
  const auto look = [&](const kir::Values& step) {
    Site at = Site::inside(site_);
    const Size variable = enter_step(at, step[0]);
    const kir::Value bound = scores_.product_bound(
        largest_query, at.load(site_.frame().parameter(DeviceParameter::scratch), DType::f32,
                               scores_.batch * steps_ + variable, kir::Motion::reuse));
    kir::Value are_hidden = bound < std::numeric_limits<double>::infinity();
    for (size_t column = 0; column < block_.scoring->columns().size(); ++column) {
      for (size_t row = 0; row < largest.size(); ++row)
        are_hidden = are_hidden & is_hidden(at, variable, row, column, bound, largest);
    }
    const kir::Value is_skipped = holds_in_block(are_hidden);
    const kir::Value next = select(is_skipped, step[0] + 1, step[0]);
    return kir::Values{is_skipped & (next < block_.end_step), next};
  };
  return builder_.while_loop(builder_.integer(Scalar::i1, 1), {first}, look).front();
}

kir::Value KeyWalk::find_largest_query() const {
  const int64_t count = block_.queries.bytes() / kVectorBytes;
  kir::Values pieces;
  for (int64_t first = 0; first < count; first += extent_of(block_.thread).constant()) {
    const kir::Value address =
        site_.address(block_.memory, DType::u8,
                      block_.queries.start + mod(block_.thread + first, count) * kVectorBytes);
    pieces.push_back(builder_.load({Scalar::i32, kVectorBytes / sizeof(int32_t)}, address,
                                   kir::Motion::none, {}, kVectorBytes));
  }
  return largest_in_block(site_, block_.thread, block_.queries.dtype, pieces);
}

}  // namespace brz::gpu
