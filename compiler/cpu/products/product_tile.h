// The register tile at the heart of every kind of product.
#pragma once

#include <functional>
#include <optional>

#include "compiler/kernel/loop_builder.h"
#include "compiler/target.h"
#include "ir/graph.h"

namespace brz {

/// The sums that stay in registers while the depth is run through.
struct Tile {
  int rows;
  int vectors;
  int lanes;
  /// Whether each vector is one column, whose lanes are neighbours in depth and add up at the end.
  bool is_along_depth = false;

  int64_t columns() const { return int64_t{vectors} * (is_along_depth ? 1 : lanes); }
  /// The tile of the finished sums.
  Tile of_totals() const { return is_along_depth ? Tile{rows, vectors, 1} : *this; }
  /// The cycles of one step in depth.
  double step_cost() const;
  /// The most rows that take no longer than one does, as the latency of a sum hides them.
  int free_rows() const;

  /// Sums of 0, row by row.
  kir::Values zeros(kir::Builder& builder, kir::Scalar scalar) const;
  using Load = std::function<kir::Value(int)>;
  using MultiplyAdd = std::function<kir::Value(kir::Value, kir::Value, kir::Value)>;
  /// One step in depth: adds the product of each row's element and each vector to `sums`.
  kir::Values step(kir::Values sums, const Load& left, const Load& right,
                   const MultiplyAdd& multiply_add = kir::mul_add) const;
  /// Stores sums in rows that lie `row_length` elements apart.
  void store(const kir::Values& sums, kir::Value address, kir::Operand row_length) const;
};

/// What becomes of the rows that do not fill a tile.
enum class LastRows : uint8_t { own_tile, padded };

Tile choose_tile(const Size& rows, const Size& columns, DType dtype, const HostTarget& target,
                 LastRows last_rows);
Tile choose_tile(const Node& product, const HostTarget& target);

/// For all products of packed weights, whatever their sizes.
Tile packed_tile(const HostTarget& target);

/// For a convolution with so few outputs that they would leave half of each vector idle.
std::optional<Tile> tile_along_depth(const Node& product, const HostTarget& target);

/// Part `number` of `parts` even parts of `count`: where it begins and ends.
inline std::pair<Size, Size> even_part(const Size& number, const Size& parts, const Size& count) {
  return {floor_div(number * count, parts), floor_div((number + 1) * count, parts)};
}

}  // namespace brz
