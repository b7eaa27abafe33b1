// Copies tiles of a product's operand from global to shared memory.
#pragma once

#include "compiler/gpu/products/shared_tile.h"

namespace brz::gpu {

/// An operand as a matrix.
struct TileSource {
  /// `index` uses the two loop variables, and others that are the same for a whole block.
  TileSource(Value operand, const Index& index, Size across_variable, Size depth_variable);

  /// The right operand of a `packed_product`, whose elements are decoded on their way.
  static TileSource decoded(const Node& product, Size across_variable, Size depth_variable);

  /// Makes the elements 0 where a convolution's window lies in the padding. `conditions` are over
  /// `across` and the taps' `variables`, which have these `values` at each depth.
  void pad_with_zeros(Shape conditions, Index variables, Index values);

  /// The bytes that one load takes.
  int64_t piece_bytes() const { return lanes * byte_width(parameter.dtype()); }

  Value parameter;
  Size position;
  Size across;
  Size depth;
  bool is_along_depth = true;  // whether that is the contiguous axis
  int lanes = 1;
  // From `pad_with_zeros`.
  Shape slacks;
  Index taps;
  Index taps_at_depth;
  const Node* packed = nullptr;  // if so, `parameter` is its weights
};

/// Where a block is in its operand.
struct TileCorner {
  Size across;
  Size depth;
  Size step;           // the loop variable that moves the corner, if any
  kir::Value is_real;  // false for a step beyond the last one, whose tile is all zeros
};

/// All threads of a block share the copy. What lies outside the operand becomes 0.
class TileLoad {
 public:
  /// With `is_asynchronous`, which needs sm_80, pieces of 4 bytes or more bypass the registers.
  TileLoad(TileSource source, const SharedTile& tile, Size thread, bool is_asynchronous);

  const SharedTile& tile() const { return tile_; }

  /// Starts the copy. Its result must go to `finish`, best after other work that hides the loads.
  kir::Values begin(const Site& site, const TileCorner& corner, const Stage& stage) const;
  /// After this, `wait_for_copies` and a barrier make the whole tile visible to the block.
  void finish(const Site& site, const kir::Values& held, const Stage& stage) const;

 private:
  /// What one thread copies with one instruction, in the tile.
  struct Piece {
    Size across;
    Size depth;
  };

  kir::Value is_inside(const Site& site, const TileCorner& corner, const Piece& piece) const;
  kir::Value source_address(const Site& site, const TileCorner& corner, const Piece& piece) const;
  kir::Value decode(const Site& site, const TileCorner& corner, const Piece& piece) const;
  Size at_piece(const Size& size, const TileCorner& corner, const Piece& piece) const;

  TileSource source_;
  SharedTile tile_;
  Size thread_;
  bool is_asynchronous_;
  std::vector<Piece> pieces_;
  int64_t busy_threads_;
};

/// Ends a group of asynchronous copies.
void commit_copies(kir::Builder& builder);
/// Waits until no more than the latest `pending` groups of this thread are under way.
void wait_for_copies(kir::Builder& builder, int pending);

}  // namespace brz::gpu
