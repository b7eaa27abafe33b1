// How a block multiplies the tiles that it has staged in shared memory.
#pragma once

#include <functional>
#include <memory>

#include "compiler/kernel/site.h"

namespace brz::gpu {

struct BlockTile {
  int rows;
  int columns;
  int depth;
};

enum class Side : uint8_t { left, right };

class TileArithmetic {
 public:
  virtual ~TileArithmetic() = default;

  const BlockTile& tile() const { return tile_; }

  /// The type as which the operands are read from global memory, and what is staged for one.
  virtual DType read_dtype() const = 0;
  virtual kir::Value staged(kir::Value element) const = 0;
  /// Of shared memory for both staged tiles, in bytes.
  virtual int64_t staging_bytes() const = 0;
  /// Where an element is staged, in bytes. `across` is its row on the left, or column on the right.
  virtual Size staging_offset(Side side, const Size& across, const Size& depth) const = 0;

  /// This thread's sums, at 0.
  virtual kir::Values zeros(kir::Builder& builder) const = 0;
  /// Adds the product of the staged tiles to them.
  virtual kir::Values multiply(const Site& site, const Size& thread, kir::Value staging,
                               kir::Values sums) const = 0;
  /// Gives each of the sums with its row and its first column in the tile.
  using SumVisitor = std::function<void(const Size& row, const Size& column, kir::Value sums)>;
  virtual void visit_sums(const Size& thread, const kir::Values& sums,
                          const SumVisitor& visit) const = 0;

 protected:
  explicit TileArithmetic(BlockTile tile) : tile_(tile) {}

 private:
  BlockTile tile_;
};

/// Each thread multiplies a small tile of its own, in any type. `rows` is 16, 64 or 128.
std::unique_ptr<TileArithmetic> per_thread_arithmetic(DType dtype, int rows);

/// Each warp uses `mma.sync`, on f16, bf16, or f32 rounded to tf32. `rows` is 64 or 128.
std::unique_ptr<TileArithmetic> tensor_core_arithmetic(DType dtype, int rows);

}  // namespace brz::gpu
