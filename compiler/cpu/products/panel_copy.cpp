#include "compiler/cpu/products/panel_copy.h"

#include "compiler/cpu/transposed_loads.h"

namespace brz {

bool PanelCopy::is_needed(const ProductOperands& in) {
  return in.geometry.op == Op::dot && in.per_step == 1 && in.geometry.operands[1].rank() == 2 &&
         !in.step.is_constant() && stride_along(in.right.position, in.step) == 1 &&
         stride_along(in.right.position, in.column) != 1;
}

PanelCopy::PanelCopy(KernelFrame& frame, const ProductOperands& in, const Tile& tile, Size panel,
                     int64_t most_steps)
    : frame_(frame),
      in_(in),
      tile_(tile),
      panel_(std::move(panel)),
      width_(byte_width(in.right.parameter.dtype())),
      // A kernel has one memo, and a table of the left rows needs it more.
      held_(in.rows_lie_evenly ? frame.memo() : kir::Value()) {
  const Size steps = extent_of(in.step);
  rows_ = frame.scratch(((steps.is_constant() ? min(steps, most_steps) : most_steps) + tile.lanes) *
                        tile.columns() * width_);
}

kir::Value PanelCopy::address_of(kir::Value step) const {
  return offset(rows_, step - begin_, tile_.columns() * width_);
}

void PanelCopy::hold(const Site& site, kir::Value begin, kir::Value end) {
  kir::Builder& builder = frame_.builder();
  begin_ = begin;
  const auto copy = [&] {
    const kir::Value whole_end = begin + ((end - begin) & -tile_.lanes);
    builder.for_steps(
        builder.index(0), builder.index(tile_.columns()), tile_.lanes, [&](kir::Value column) {
          builder.for_steps(begin, whole_end, tile_.lanes,
                            [&](kir::Value step) { copy_square(site, column, step, {}); });
          builder.when(whole_end < end,
                       [&] { copy_square(site, column, whole_end, end - whole_end); });
        });
  };
  if (!held_) {
    copy();
    return;
  }
  const kir::Value number = site.value((panel_ * extent_of(in_.step)) + 1) + begin;
  builder.when(not_equal(builder.load({kir::Scalar::i64}, held_), number), copy);
  builder.store(held_, number);
}

/// With a `count`, only that many steps exist.
void PanelCopy::copy_square(const Site& site, kir::Value first_column, kir::Value step,
                            kir::Value count) const {
  const kir::Value base = frame_.operand(in_.right.parameter);
  const DType dtype = in_.right.parameter.dtype();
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
    square.push_back(at.load(base, dtype, in_.right.position, kir::Motion::none));
  }
  transpose(square);
  for (int i = 0; i < tile_.lanes; ++i)
    frame_.builder().store(offset(address_of(step + i), first_column, width_), square[i]);
}

}  // namespace brz
