#include "compiler/gpu/products/tile_load.h"

#include <algorithm>

#include "compiler/gpu/threads.h"
#include "compiler/kernel/product.h"
#include "compiler/kernel/scalar_ops.h"
#include "ir/analysis/views.h"

namespace brz::gpu {
namespace {

using kir::Scalar;

constexpr int64_t kSmallestAsynchronousPiece = 4;
/// In a mask of taps, this bit says that the row exists, and the next one is never set.
constexpr int64_t kRowBit = 30;

bool uses(const Size& size, const Size& variable) {
  return variable.as_symbol() != nullptr && uses_symbol(size, *variable.as_symbol());
}

Size replaced(const Size& size, const Size& variable, const Size& value) {
  return variable.as_symbol() != nullptr ? substitute(size, *variable.as_symbol(), value) : size;
}

Size all_replaced(Size size, const Index& variables, const Index& values) {
  for (size_t i = 0; i < variables.size(); ++i) size = replaced(size, variables[i], values[i]);
  return size;
}

/// The most elements along `variable` that always lie in one aligned vector; 0 if it is not the
/// contiguous axis.
int contiguous_lanes(const Size& position, const Size& variable, int64_t width) {
  if (variable.is_constant()) return 0;
  for (auto lanes = static_cast<int>(kVectorBytes / width); lanes > 1; lanes /= 2) {
    if (is_aligned_run(position, {variable}, lanes)) return lanes;
  }
  return lane_stride(position, {variable}, 2) == Size(1) ? 1 : 0;
}

kir::Type piece_type(int64_t bytes) {
  if (bytes >= 4) return {Scalar::i32, static_cast<int>(bytes / 4)};
  return {bytes == 2 ? Scalar::i16 : Scalar::i8};
}

}  // namespace

TileSource::TileSource(Value operand, const Index& index, Size across_variable, Size depth_variable)
    : across(std::move(across_variable)), depth(std::move(depth_variable)) {
  const Location location = locate(operand, index);
  parameter = location.source;
  position = location.position;
  const int64_t width = byte_width(parameter.dtype());
  const int along_depth = contiguous_lanes(position, depth, width);
  const int along_across = contiguous_lanes(position, across, width);
  is_along_depth = along_depth >= along_across;
  lanes = std::max({along_depth, along_across, 1});
}

TileSource TileSource::decoded(const Node& product, Size across_variable, Size depth_variable) {
  const Value weights = under_views(geometry_of(product).operands[1]);
  const Index index = {across_variable, depth_variable};
  TileSource source(weights, index, std::move(across_variable), std::move(depth_variable));
  source.packed = &product;
  return source;
}

void TileSource::pad_with_zeros(Shape conditions, Index variables, Index values) {
  slacks = std::move(conditions);
  taps = std::move(variables);
  taps_at_depth = std::move(values);
  // A piece must lie wholly inside or outside.
  const auto cuts_pieces = [&](const Size& slack) {
    return lane_stride(all_replaced(slack, taps, taps_at_depth), {is_along_depth ? depth : across},
                       lanes) != Size(0);
  };
  while (lanes > 1 && std::ranges::any_of(slacks, cuts_pieces)) lanes /= 2;
}

TileLoad::TileLoad(TileSource source, const SharedTile& tile, Size thread, bool is_asynchronous)
    : source_(std::move(source)), tile_(tile), thread_(std::move(thread)) {
  if (tile.is_along_depth != source_.is_along_depth) source_.lanes = 1;
  source_.lanes = std::min(source_.lanes, tile.line_length());
  is_asynchronous_ = is_asynchronous && source_.packed == nullptr &&
                     source_.piece_bytes() >= kSmallestAsynchronousPiece;
  const int64_t count = int64_t{tile.across} * tile.depth / source_.lanes;
  const int64_t per_line = tile.line_length() / source_.lanes;
  busy_threads_ = std::min(count, extent_of(thread_).constant());
  for (int64_t first = 0; first < count; first += busy_threads_) {
    const Size line = floor_div(thread_ + first, per_line);
    const Size along = mod(thread_ + first, per_line) * source_.lanes;
    pieces_.push_back(tile.is_along_depth ? Piece{line, along} : Piece{along, line});
  }
}

Size TileLoad::at_piece(const Size& size, const TileCorner& corner, const Piece& piece) const {
  return replaced(replaced(size, source_.across, corner.across + piece.across), source_.depth,
                  corner.depth + piece.depth);
}

kir::Value TileLoad::is_inside(const Site& site, const TileCorner& corner,
                               const Piece& piece) const {
  kir::Builder& builder = site.builder();
  // What is left of the axis is the same for all pieces, so each needs only a test in 32 bits.
  const auto is_before_end = [&](const Size& variable, const Size& first, const Size& own,
                                 int span) {
    const Size extent = extent_of(variable);
    if (mod(extent, span) == 0 && mod(first, span) == 0) return builder.integer(Scalar::i1, 1);
    const kir::Value left = convert(min(site.value(extent - first), span), Scalar::i32);
    return left - convert(site.value(own - own.offset()), Scalar::i32) > own.offset();
  };
  const kir::Value has_row =
      is_before_end(source_.across, corner.across, piece.across, tile_.across);
  const kir::Value has_depth =
      corner.is_real & is_before_end(source_.depth, corner.depth, piece.depth, tile_.depth);
  const auto holds = [&](Shape slacks, const Index& taps, const Index& values) {
    for (Size& slack : slacks) slack = at_piece(all_replaced(slack, taps, values), corner, piece);
    return site.holds(slacks);
  };
  Size bits = 0;
  for (const Size& tap : source_.taps) bits += extent_of(tap);
  if (source_.slacks.empty() || !provably_le(bits, kRowBit) || !bits.is_constant())
    return has_row & has_depth & holds(source_.slacks, source_.taps, source_.taps_at_depth);

  // Ahead of the loop, each row gets a mask with a bit for each place on each axis of the window.
  const kir::Value zero = builder.integer(Scalar::i32, 0);
  kir::Value mask = like(zero, int64_t{1} << kRowBit);
  kir::Value needed = select(has_depth, mask, int64_t{2} << kRowBit);
  Shape others = source_.slacks;
  int64_t first_bit = 0;
  for (size_t axis = 0; axis < source_.taps.size(); ++axis) {
    const Size& tap = source_.taps[axis];
    const auto on_axis =
        std::ranges::partition(others, [&](const Size& slack) { return !uses(slack, tap); });
    const Shape slacks(on_axis.begin(), on_axis.end());
    others.erase(on_axis.begin(), on_axis.end());
    if (slacks.empty()) continue;
    const kir::Value now = site.value(at_piece(source_.taps_at_depth[axis], corner, piece));
    needed = needed | (like(zero, int64_t{1} << first_bit) << (convert(now, Scalar::i32) & 31));
    for (int64_t place = 0; place < extent_of(tap).constant(); ++place)
      mask = mask | select(holds(slacks, {tap}, {place}), int64_t{1} << first_bit++, zero);
  }
  mask = select(has_row & holds(others, {}, {}), mask, 0);
  return equal(needed & ~mask, 0);
}

kir::Value TileLoad::source_address(const Site& site, const TileCorner& corner,
                                    const Piece& piece) const {
  // What moves with the steps is the same for many pieces, so it is summed by itself.
  const Size position = at_piece(source_.position, corner, piece);
  Size moving = 0;
  for (const Term& term : position.terms()) {
    const Size part = Size::from_terms({term}, 0);
    if (uses(part, corner.step)) moving += part;
  }
  const kir::Value start =
      site.address(site.frame().operand(source_.parameter), source_.parameter.dtype(),
                   position - moving - position.offset());
  return offset(offset(start, site.value(moving), tile_.width()), position.offset(), tile_.width());
}

kir::Value TileLoad::decode(const Site& site, const TileCorner& corner, const Piece& piece) const {
  Elements elements(site.frame().region());
  elements.enter(*source_.packed);
  Site at = Site::inside(site);
  const Size column =
      bound_index(at, extent_of(source_.across), site.value(corner.across + piece.across));
  kir::Values weights;
  for (int i = 0; i < source_.lanes; ++i)
    weights.push_back(
        elements.compute(at, source_.parameter, {column, corner.depth + piece.depth + i}));
  const kir::Value stored = kir::to_memory(source_.parameter.dtype(), vector_of(weights));
  return site.builder().pure(kir::Opcode::bitcast, piece_type(source_.piece_bytes()), {stored});
}

kir::Values TileLoad::begin(const Site& site, const TileCorner& corner, const Stage& stage) const {
  kir::Builder& builder = site.builder();
  const int64_t bytes = source_.piece_bytes();
  const kir::Value is_busy = site.holds({busy_threads_ - 1 - thread_});
  kir::Values held;
  for (const Piece& piece : pieces_) {
    const kir::Value inside = is_inside(site, corner, piece);
    const kir::Value from =
        source_.packed == nullptr ? source_address(site, corner, piece) : kir::Value();
    if (!is_asynchronous_) {
      const kir::Type type = piece_type(bytes);
      const auto load = [&] {
        return kir::Values{from ? builder.load(type, from, kir::Motion::reuse, {}, bytes)
                                : decode(site, corner, piece)};
      };
      held.push_back(
          builder.branch(inside & is_busy, load, [&] { return kir::Values{builder.zero(type)}; })
              .front());
      continue;
    }
    builder.when(is_busy, [&] {
      // Of a piece that lies outside, no byte is read, and zeros are written.
      builder.ptx(fmt::format("cp.async.{}.shared.global [$0], [$1], {}, $2",
                              bytes == kVectorBytes ? "cg" : "ca", bytes),
                  {},
                  {shared_address(stage.address(site, tile_, piece.across, piece.depth)), from,
                   select(inside, builder.integer(Scalar::i32, bytes), 0)});
    });
  }
  return held;
}

void TileLoad::finish(const Site& site, const kir::Values& held, const Stage& stage) const {
  for (size_t i = 0; i < held.size(); ++i) {
    site.builder().when(site.holds({busy_threads_ - 1 - thread_}), [&] {
      site.builder().store(stage.address(site, tile_, pieces_[i].across, pieces_[i].depth), held[i],
                           {}, source_.piece_bytes());
    });
  }
}

void commit_copies(kir::Builder& builder) { builder.ptx("cp.async.commit_group", {}, {}); }

void wait_for_copies(kir::Builder& builder, int pending) {
  builder.ptx(fmt::format("cp.async.wait_group {}", pending), {}, {});
}

}  // namespace brz::gpu
