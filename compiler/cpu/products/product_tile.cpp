#include "compiler/cpu/products/product_tile.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "compiler/kernel/product.h"

namespace brz {
namespace {

/// Each row of a tile may need a general register for its address.
constexpr int kMaxRows = 8;
constexpr int kMaxVectors = 8;
/// A core starts two multiply-adds and two loads a cycle, and takes four cycles for each.
constexpr int kPerCycle = 2;
constexpr int kLatency = 4;

}  // namespace

double Tile::step_cost() const {
  if (rows == 0) return 0;
  const double arithmetic = static_cast<double>(rows * vectors) / kPerCycle;
  const double loads = static_cast<double>(rows + vectors) / kPerCycle;
  const double streaming = 2.0 * vectors;  // from the second-level cache
  // The last term favours the tile with fewer loads and loop overhead where the others tie.
  // A tile that only just hides the latency loses time at every hiccup.
  return std::max({arithmetic, loads, kLatency * 1.1, streaming}) + (0.1 * (loads + vectors));
}

int Tile::free_rows() const { return std::clamp(kPerCycle * kLatency / vectors, 1, rows); }

kir::Values Tile::zeros(kir::Builder& builder, kir::Scalar scalar) const {
  kir::Values sums(static_cast<size_t>(rows) * vectors, builder.zero({scalar, lanes}));
  return sums;
}

kir::Values Tile::step(kir::Values sums, const Load& left, const Load& right,
                       const MultiplyAdd& multiply_add) const {
  kir::Values rights;
  for (int vector = 0; vector < vectors; ++vector) rights.push_back(right(vector));
  auto sum = sums.begin();
  for (int row = 0; row < rows; ++row) {
    const kir::Value element = left(row);
    for (int vector = 0; vector < vectors; ++vector, ++sum)
      *sum = multiply_add(element, rights[vector], *sum);
  }
  return sums;
}

void Tile::store(const kir::Values& sums, kir::Value address, kir::Operand row_length) const {
  const int64_t width = bit_width(sums[0].scalar()) / 8;
  for (size_t i = 0; i < sums.size(); ++i) {
    if (i > 0 && i % vectors == 0) address = offset(address, row_length, width);
    address.builder->store(offset(address, i % vectors, lanes * width), sums[i]);
  }
}

Tile choose_tile(const Size& rows, const Size& columns, DType dtype, const HostTarget& target,
                 LastRows last_rows) {
  // No guess may lower the tile: on few rows a tall one waits for memory as a low one does.
  int64_t row_count = rows.is_constant() ? std::max<int64_t>(rows.constant(), 1) : kMaxRows;
  while (row_count > 1 && provably_lt(rows, row_count)) --row_count;
  const int64_t column_count = std::max<int64_t>(estimate(columns), 1);
  const int64_t widest = target.vector_bytes / std::max<int64_t>(byte_width(dtype), 4);
  const auto lanes = static_cast<int>(
      std::bit_ceil(static_cast<uint64_t>(std::clamp<int64_t>(column_count, 2, widest))));
  const auto panel_cost = [&](const Tile& tile) {
    if (!rows.is_constant()) return tile.step_cost() / tile.rows;
    const int64_t whole = row_count / tile.rows;
    Tile last = tile;
    last.rows = static_cast<int>(row_count % tile.rows);
    if (last.rows != 0 && last_rows == LastRows::padded) last = tile;
    return (static_cast<double>(whole) * tile.step_cost()) + last.step_cost();
  };
  const auto panel_count = [&](const Tile& tile) {
    const double exact = static_cast<double>(column_count) / static_cast<double>(tile.columns());
    // Columns of unknown number leave half a panel empty on average.
    return columns.is_constant() ? std::ceil(exact) : exact + 0.5;
  };
  // Without one instruction for it, a product of integers needs a register for itself, and one of
  // bytes another for the ones that widen it.
  const int spare = dtype == DType::i32 && !target.has_byte_products ? 2 : 0;
  Tile best{};
  double least = INFINITY;
  for (int vectors = 1; vectors <= kMaxVectors; ++vectors) {
    // One register holds the left element, and a tile of several rows holds a row of the right.
    const int fitting = std::max((target.vector_registers - 1 - spare - vectors) / vectors, 1);
    for (int height = 1; height <= std::min<int64_t>({fitting, kMaxRows, row_count}); ++height) {
      const Tile tile{height, vectors, lanes};
      const double cost = panel_cost(tile) * panel_count(tile);
      if (cost >= least) continue;
      least = cost;
      best = tile;
    }
  }
  return best;
}

Tile packed_tile(const HostTarget& target) {
  return {std::min((target.vector_registers - 3) / 2, kMaxRows), 2,
          target.vector_bytes / static_cast<int>(sizeof(float))};
}

std::optional<Tile> tile_along_depth(const Node& product, const HostTarget& target) {
  const ProductShape shape(product);
  if (product.op != Op::conv || product.type().dtype != DType::f32 || !shape.columns.is_constant())
    return std::nullopt;
  const int64_t columns = shape.columns.constant();
  int lanes = target.vector_bytes / static_cast<int>(sizeof(float));
  while (lanes > 1 && mod(shape.channels, lanes) != 0) lanes /= 2;
  if (columns < 1 || columns > kMaxVectors / 2 || lanes < std::max<int64_t>(2 * columns, 4))
    return std::nullopt;
  const auto vectors = static_cast<int>(columns);
  return Tile{std::min((target.vector_registers - 1 - vectors) / vectors, kMaxRows), vectors, lanes,
              true};
}

Tile choose_tile(const Node& product, const HostTarget& target) {
  const Node& geometry = geometry_of(product);
  // Only such a product has its weights in the order that this tile reads.
  if (product.op == Op::interleaved_product) {
    if (const std::optional<Tile> tile = tile_along_depth(geometry, target)) return *tile;
  }
  const ProductShape shape(geometry);
  return choose_tile(shape.row_count(), shape.columns, geometry.type().dtype, target,
                     LastRows::own_tile);
}

}  // namespace brz
