#include "compiler/cpu/products/left_rows.h"

#include "compiler/cpu/products/address_table.h"
#include "runtime/cpu/abi.h"

namespace brz {

using kir::Scalar;

bool LeftRows::vary_by_segment() const {
  return !in_.segment.is_constant() &&
         (!in_.left_conditions.empty() || uses_symbol(in_.left_start, *in_.segment.as_symbol()));
}

void LeftRows::reserve(int64_t rows) {
  if (in_.rows_lie_evenly) return;
  tabled_block_ = frame_.memo();
  if (!in_.left_conditions.empty())
    zeros_ = frame_.zeros(extent_of(in_.step) * in_.per_step * byte_width(in_.left.source.dtype()));
  table_stride_ = round_up(rows, kTableLanes).constant() + kTableLanes;
  table_ = frame_.scratch(tabled_segments() * table_stride_ * kWord);
}

void LeftRows::enter_block(const Site& site, kir::Value first_row, kir::Value end_row, int height) {
  first_row_ = first_row;
  end_row_ = end_row;
  if (in_.rows_lie_evenly) return;
  kir::Builder& builder = site.builder();
  const kir::Value number = site.value(in_.batch * in_.shape.row_count() + 1) + first_row;
  builder.when(not_equal(builder.load({Scalar::i64}, tabled_block_), number), [&] {
    const kir::Value length = site.value(in_.shape.rows.back());
    builder.for_each(first_row / length, ((end_row - 1) / length) + 1,
                     [&](kir::Value line) { fill_line(site, line, height); });
    builder.store(tabled_block_, number);
  });
}

kir::Value LeftRows::entry(const Site& site, kir::Value row) const {
  const Size segment = vary_by_segment() ? in_.segment : 0;
  return offset(site.address(table_, DType::i64, segment * table_stride_), row - first_row_, kWord);
}

void LeftRows::fill_line(const Site& site, kir::Value line, int height) const {
  const Shape& rows = in_.shape.rows;
  const PixelLine pixels(site, rows.back(), line, first_row_, end_row_);
  Site in_line = Site::inside(site);
  const Size outer = in_line.bind_fresh(element_count(Shape(rows.begin(), rows.end() - 1)), line);
  in_line.for_each(vary_by_segment() ? in_.segment : 0, [&](const Site& in_segment) {
    const kir::Value stop =
        select(equal(pixels.end, end_row_), pixels.end + (height - 1), pixels.end);
    list_addresses(frame_, in_segment, pixels, stop, entry(in_segment, pixels.begin), zeros_,
                   [&](Site& at, const Size& position) {
                     at.define(in_.row, outer * rows.back() + position);
                     return PixelPlace{{in_.left.source, in_.left_start}, in_.left_conditions};
                   });
  });
}

kir::Value LeftRows::any_inside(const kir::Values& starts) const {
  kir::Value differences = frame_.builder().index(0);
  for (const kir::Value start : starts)
    differences = differences | (bitcast(start, Scalar::i64) ^ bitcast(zeros_, Scalar::i64));
  return not_equal(differences, 0);
}

kir::Value LeftRows::start(const Site& site, kir::Value row, int below, bool may_overhang) const {
  if (!in_.rows_lie_evenly)
    return site.builder().load({Scalar::ptr}, offset(entry(site, row), below, kWord));
  // Unless a row may be past the end, one address and fixed distances serve them all.
  Site at = Site::inside(site);
  at.bind(in_.row, may_overhang ? min(row + below, end_row_ - 1) : row);
  return at.address(frame_.operand(in_.left.source), in_.left.source.dtype(),
                    with(in_.left_start, in_.row, in_.row + (may_overhang ? 0 : below)));
}

}  // namespace brz
