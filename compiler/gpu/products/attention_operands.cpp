#include "compiler/gpu/products/attention_operands.h"

#include <algorithm>
#include <bit>

#include "compiler/gpu/teams.h"
#include "compiler/gpu/threads.h"
#include "compiler/kernel/product.h"
#include "compiler/kernel/scalar_ops.h"

namespace brz::gpu {
namespace {

using kir::Scalar;

TileSource right_operand(const Attention& attention, const Node& product, const Size& batch,
                         const Size& across, const Size& depth) {
  return {attention.outside(product.operands[1]),
          ProductIndices(product, {batch, 0, {}, depth, across}).right, across, depth};
}

}  // namespace

int padded_head(const Size& size) {
  return static_cast<int>(std::max<uint64_t>(std::bit_ceil<uint64_t>(size.constant()), 16));
}

KeysAndValues::KeysAndValues(KernelFrame& frame, const AttentionScores& scores, int keys_in_step)
    : step_keys(keys_in_step),
      channel(frame.fresh_index(scores.attention.queries.dim(-1))),
      column(frame.fresh_index(scores.attention.node.type().shape.back())),
      keys(right_operand(scores.attention, *scores.attention.first_product, scores.batch,
                         scores.key, channel)),
      values(right_operand(scores.attention, *scores.attention.last_product, scores.batch, column,
                           scores.key)),
      key_tile{keys.parameter.dtype(), step_keys, padded_head(extent_of(channel)),
               keys.is_along_depth},
      value_tile{values.parameter.dtype(), padded_head(extent_of(column)), step_keys,
                 values.is_along_depth} {}

TileCorner KeysAndValues::corner(const TileSource& source, const Size& step,
                                 kir::Value is_real) const {
  TileCorner place = {step * step_keys, 0, step, is_real};
  if (&source == &values) std::swap(place.across, place.depth);
  return place;
}

kir::Value largest_in_block(const Site& site, const Size& thread, DType dtype,
                            const kir::Values& pieces) {
  // Without its sign, a float's bits are in the order of its magnitudes. Of two 16-bit floats in a
  // word, the upper one decides that order, so the lower ones are compared apart.
  const bool has_pairs = byte_width(dtype) == 2;
  kir::Value upper = site.builder().integer(Scalar::i32, 0);
  kir::Value lower = upper;
  for (const kir::Value piece : pieces) {
    for (const kir::Value bits : scalars_of(piece)) {
      const kir::Value word = unsigned_convert(bits, Scalar::i32);
      upper = max(upper, word & 0x7FFF'FFFF);
      if (has_pairs) lower = max(lower, word & 0x7FFF);
    }
  }
  const Teams block = {static_cast<int>(extent_of(thread).constant())};
  const kir::Value largest = block.join(site, thread, has_pairs ? max(upper >> 16, lower) : upper,
                                        [](kir::Value a, kir::Value b) { return max(a, b); });
  return has_pairs ? kir::from_memory(dtype, convert(largest, Scalar::i16))
                   : bitcast(largest, Scalar::f32);
}

Kernel key_bounds_kernel(const Node& fusion, const Node& composite, int keys_in_step,
                         const Size& is_wanted) {
  constexpr int kThreads = 4 * kWarp;
  KernelFrame frame(fusion, Processor::gpu);
  kir::Builder& builder = frame.builder();
  Site site(frame);
  const AttentionScores scores(frame, composite);
  const KeysAndValues operands(frame, scores, keys_in_step);
  const Size thread = bound_index(site, kThreads, frame.thread());
  const Shape counts = {extent_of(scores.batch), ceil_div(extent_of(scores.key), keys_in_step)};
  const Index place = grid_index(site, convert(frame.block(), Scalar::i32), counts);
  site.define(scores.batch, place[0]);

  const auto load = [&](const TileSource& source, const SharedTile& tile) {
    return TileLoad(source, tile, thread, false)
        .begin(site, operands.corner(source, place[1], builder.integer(Scalar::i1, 1)), {});
  };
  const kir::Values keys = load(operands.keys, operands.key_tile);
  const kir::Values values = load(operands.values, operands.value_tile);
  const kir::Value largest_key = largest_in_block(site, thread, operands.key_tile.dtype, keys);
  const kir::Value bound =
      largest_key + (largest_in_block(site, thread, operands.value_tile.dtype, values) * 0);
  builder.when(equal(frame.thread(), 0), [&] {
    builder.store(offset(frame.parameter(DeviceParameter::scratch), frame.block(), sizeof(float)),
                  bound);
  });
  return frame.finish_grid(element_count(counts) * is_wanted, kThreads);
}

}  // namespace brz::gpu
