#include "compiler/cpu/products/panel_copy.h"

#include "compiler/cpu/transposed_loads.h"
#include "support/machine/cache_line.h"

namespace brz {

PanelCopy::PanelCopy(KernelFrame& frame, const ProductOperands& in, const Tile& tile, Size panel,
                     int64_t most_steps)
    : frame_(frame),
      in_(in),
      tile_(tile),
      panel_(std::move(panel)),
      width_(byte_width(in.right.source.dtype())),
      // A kernel has one memo, and a table of the left rows needs it more.
      held_(in.rows_lie_evenly ? frame.memo() : kir::Value()) {
  const Size steps = extent_of(in.step);
  Size most = steps.is_constant() ? min(steps, most_steps) : most_steps;
  if (!in.segment.is_constant()) most = min(steps * extent_of(in.segment), max(steps, most_steps));
  rows_ = frame.scratch((most + tile.lanes) * tile.columns() * width_);
}

kir::Value PanelCopy::address_of(const Site& site, kir::Value step) const {
  return offset(rows_, (site.value(in_.segment * extent_of(in_.step)) - begin_) + step,
                tile_.columns() * width_);
}

kir::Value PanelCopy::address_at(const Site& site) const {
  return address_of(site, site.value(in_.step));
}

kir::Value PanelCopy::load(const Site& site) const {
  const Value weights = in_.right.source;
  return site.load(frame_.operand(weights), weights.dtype(), in_.right.position, kir::Motion::none);
}

void PanelCopy::hold(const Site& site, kir::Value begin, kir::Value end) {
  kir::Builder& builder = frame_.builder();
  const kir::Value steps = site.value(extent_of(in_.step));
  const bool has_segments = !in_.segment.is_constant();
  begin_ = has_segments ? begin * steps : begin;
  end_ = has_segments ? end * steps : end;
  const auto copy_steps = lies_by_rows() ? &PanelCopy::copy_rows : &PanelCopy::copy_columns;
  const auto copy = [&] {
    if (!has_segments) return (this->*copy_steps)(site, begin, end);
    builder.for_each(begin, end, [&](kir::Value segment) {
      Site at = Site::inside(site);
      at.bind(in_.segment, segment);
      (this->*copy_steps)(at, builder.index(0), steps);
    });
  };
  if (!held_) {
    copy();
    return;
  }
  const Size panel = (in_.batch * extent_of(panel_)) + panel_;
  const kir::Value number =
      site.value((panel * extent_of(in_.segment) * extent_of(in_.step)) + 1) + begin_;
  builder.when(not_equal(builder.load({kir::Scalar::i64}, held_), number), copy);
  builder.store(held_, number);
}

void PanelCopy::fetch_next(const Site& site, kir::Value part, kir::Value parts) const {
  if (!lies_by_rows()) return;
  kir::Builder& builder = frame_.builder();
  const kir::Value share = binary(kir::Opcode::unsigned_div, end_ - begin_, parts) + 1;
  const kir::Value first = begin_ + (part * share);
  const Shape counts = {extent_of(in_.segment), extent_of(in_.step)};
  builder.for_each(first, min(first + share, end_), [&](kir::Value number) {
    Site at = Site::inside(site);
    const Index place = delinearize(at.bind_fresh(element_count(counts), number), counts);
    // The last element's line, as the first may be one of this panel's.
    const Size last = with(in_.right.position, in_.column, ((panel_ + 2) * tile_.columns()) - 1);
    const kir::Value end = at.address(frame_.operand(in_.right.source), in_.right.source.dtype(),
                                      with(with(last, in_.segment, place[0]), in_.step, place[1]));
    for (int64_t line = 0; line < tile_.columns() * width_; line += kCacheLine)
      builder.prefetch(offset(end, -line, 1));
  });
}

void PanelCopy::copy_rows(const Site& site, kir::Value begin, kir::Value end) const {
  frame_.builder().for_each(begin, end, [&](kir::Value step) {
    for (int64_t column = 0; column < tile_.columns(); column += tile_.lanes) {
      const Size first = (panel_ * tile_.columns()) + column;
      const bool is_whole = provably_le(first + tile_.lanes, in_.shape.columns);
      Site at = Site::inside(site);
      at.bind(in_.step, step);
      at.spread(in_.column, first, tile_.lanes,
                is_whole ? kir::Value() : site.value(in_.shape.columns - first));
      frame_.builder().store(offset(address_of(site, step), column, width_), load(at));
    }
  });
}

void PanelCopy::copy_columns(const Site& site, kir::Value begin, kir::Value end) const {
  kir::Builder& builder = frame_.builder();
  const kir::Value whole_end = begin + ((end - begin) & -tile_.lanes);
  builder.for_steps(
      builder.index(0), builder.index(tile_.columns()), tile_.lanes, [&](kir::Value column) {
        builder.for_steps(begin, whole_end, tile_.lanes,
                          [&](kir::Value step) { copy_square(site, column, step, {}); });
        builder.when(whole_end < end,
                     [&] { copy_square(site, column, whole_end, end - whole_end); });
      });
}

/// With a `count`, only that many steps exist.
void PanelCopy::copy_square(const Site& site, kir::Value first_column, kir::Value step,
                            kir::Value count) const {
  const kir::Value base = frame_.operand(in_.right.source);
  const DType dtype = in_.right.source.dtype();
  // Few rows leave no arithmetic to hide the next panel's way from memory behind.
  const kir::Value ahead = select(site.holds({in_.shape.row_count() - (2 * tile_.rows)}), 0,
                                  site.value(extent_of(in_.step) * tile_.columns() * width_));
  kir::Values square;
  for (int i = 0; i < tile_.lanes; ++i) {
    Site at = Site::inside(site);
    // The columns that fill up the last panel repeat a real one.
    at.bind(in_.column, min(site.value((panel_ * tile_.columns()) + i) + first_column,
                            site.value(in_.shape.columns - 1)));
    const Size first = at.bind_fresh(extent_of(in_.step), step);
    frame_.builder().prefetch(
        offset(at.address(base, dtype, with(in_.right.position, in_.step, first)), ahead, 1));
    at.spread(in_.step, first, tile_.lanes, count);
    square.push_back(load(at));
  }
  transpose(square);
  for (int i = 0; i < tile_.lanes; ++i)
    frame_.builder().store(offset(address_of(site, step + i), first_column, width_), square[i]);
}

}  // namespace brz
