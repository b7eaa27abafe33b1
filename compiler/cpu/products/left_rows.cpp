#include "compiler/cpu/products/left_rows.h"

#include "runtime/cpu/abi.h"

namespace brz {
namespace {

using kir::Scalar;

constexpr int kTableLanes = 4;

}  // namespace

bool LeftRows::vary_by_segment() const {
  return !in_.segment.is_constant() &&
         (!in_.left_conditions.empty() || uses_symbol(in_.left_start, *in_.segment.as_symbol()));
}

void LeftRows::reserve(int64_t rows) {
  if (in_.rows_lie_evenly) return;
  tabled_block_ = frame_.memo();
  if (!in_.left_conditions.empty())
    zeros_ = frame_.zeros(extent_of(in_.step) * byte_width(in_.geometry.type().dtype));
  table_stride_ = round_up(rows, kTableLanes).constant();
  table_ = frame_.scratch(tabled_segments() * table_stride_ * kWord);
}

void LeftRows::enter_block(const Site& site, kir::Value first_row, kir::Value end_row, int height) {
  first_row_ = first_row;
  end_row_ = end_row;
  if (in_.rows_lie_evenly) return;
  kir::Builder& builder = site.builder();
  const kir::Value number = site.value(in_.batch * in_.shape.row_count() + 1) + first_row;
  builder.when(not_equal(builder.load({Scalar::i64}, tabled_block_), number), [&] {
    builder.for_steps(first_row, end_row + (height - 1), kTableLanes,
                      [&](kir::Value row) { fill_entries(site, row, height); });
    builder.store(tabled_block_, number);
  });
}

kir::Value LeftRows::entry(const Site& site, kir::Value row) const {
  const Size segment = vary_by_segment() ? in_.segment : 0;
  return offset(site.address(table_, DType::i64, segment * table_stride_), row - first_row_, kWord);
}

/// One vectorized loop takes far less code than each row of each tile would.
void LeftRows::fill_entries(const Site& site, kir::Value row, int height) const {
  kir::Builder& builder = site.builder();
  const auto number = [](kir::Value address) { return bitcast(address, Scalar::i64); };
  const Size first = frame_.fresh_index(in_.shape.row_count() + height);
  const Size last = frame_.fresh_index(in_.shape.row_count());
  Site rows = Site::inside(site);
  rows.bind(first, row);
  rows.bind(last, end_row_ - 1);
  rows.spread(frame_.fresh_index(kTableLanes), 0, kTableLanes);
  rows.bind(in_.row, rows.value(min(first + rows.lane(), last)));
  builder.for_each(builder.index(0), site.value(tabled_segments()), [&](kir::Value segment) {
    Site at = Site::inside(rows);
    at.bind(in_.segment, segment);
    kir::Value start =
        number(frame_.operand(in_.left.parameter)) +
        (convert(at.value(in_.left_start), Scalar::i64) * byte_width(in_.left.parameter.dtype()));
    if (zeros_) start = select(at.holds(in_.left_conditions), start, number(zeros_));
    builder.store(entry(at, row), splat(start, kTableLanes));
  });
}

kir::Value LeftRows::start(const Site& site, kir::Value row, int below, bool may_overhang) const {
  if (!in_.rows_lie_evenly)
    return site.builder().load({Scalar::ptr}, offset(entry(site, row), below, kWord));
  // Unless a row may be past the end, one address and fixed distances serve them all.
  Site at = Site::inside(site);
  at.bind(in_.row, may_overhang ? min(row + below, end_row_ - 1) : row);
  return at.address(frame_.operand(in_.left.parameter), in_.left.parameter.dtype(),
                    with(in_.left_start, in_.row, in_.row + (may_overhang ? 0 : below)));
}

}  // namespace brz
