// Which tiles a product gets. Large tiles move the fewest bytes for each sum, and small ones give
// all processors work.
#include "compiler/gpu/products/product_schedule.h"
#include "compiler/kernel/product.h"

namespace brz::gpu {
namespace {

struct TileSet {
  ProductTile large;
  ProductTile narrow;  // in place of the large one, for few columns
  ProductTile medium;
  ProductTile small;
  ProductTile thin;  // for a few rows, where only the reading of the right operand counts
};

constexpr TileSet kForTensorCores = {.large = {128, 128, 128, 128, 2, 3, 2},
                                     .narrow = {128, 64, 128, 128, 2, 3, 2},
                                     .medium = {64, 64, 128, 128, 2, 4, 3},
                                     .small = {32, 32, 128, 128, 2, 4, 4},
                                     .thin = {16, 64, 128, 128, 4, 4, 4}};
constexpr TileSet kPerThread = {.large = {128, 64, 64, 128, 8, 3, 3},
                                .narrow = {128, 64, 64, 128, 8, 3, 3},
                                .medium = {64, 64, 64, 128, 16, 3, 3},
                                .small = {32, 32, 128, 128, 16, 3, 4},
                                .thin = {8, 64, 128, 128, 32, 4, 4}};

}  // namespace

Variants schedule_product(const Node& fusion, const Node& product, const Target& target) {
  const DType dtype = product.operands[0].dtype();
  const ProductShape shape(geometry_of(product));
  // Such a short f32 product gains nothing from tf32. It is often one of positions and frequencies,
  // or of coordinates, which need all their bits.
  const bool is_short = dtype == DType::f32 && provably_lt(shape.depth(), 16);
  const bool uses_tensor_cores = target.uses_tensor_cores(dtype) && !is_short;
  const TileSet& tiles = uses_tensor_cores ? kForTensorCores : kPerThread;
  const int64_t load_bytes = narrowest_load(product);
  const Size enough = floor_div(target.processors * 25, 32);

  Variants variants;
  for (const int rows : product.op == Op::packed_product ? std::vector{1, 4} : std::vector<int>()) {
    variants.add({shape.row_count() - 1, rows - shape.row_count()},
                 [&] { return schedule_packed_rows(fusion, product, rows); });
  }
  const auto add = [&](ProductTile tile, const Shape& conditions, const Size& wanted_blocks) {
    // Narrow loads are many, and narrow elements make long code for each byte.
    if (load_bytes < 8) tile.depth_bytes = 64;
    if (!uses_tensor_cores && byte_width(dtype) < 4) tile.depth_bytes = 32;
    variants.add(conditions, [&] {
      return schedule_tiles(fusion, product, {tile, uses_tensor_cores, wanted_blocks}, target);
    });
  };
  const auto fills_gpu = [&](const ProductTile& tile) {
    const Size count = element_count(shape.batch) * ceil_div(shape.row_count(), tile.rows) *
                       ceil_div(shape.columns, tile.columns);
    return Shape{count - enough, shape.row_count() - 1 - tile.rows / 2,
                 shape.columns - 1 - tile.columns / 2};
  };
  // Other types would not fit the registers, and narrow loads would be too many.
  const bool is_usual =
      is_float(dtype) && dtype != DType::f64 && load_bytes >= (uses_tensor_cores ? 8 : 4);
  if (is_usual) {
    // Before sm_80, the sums of a large tile would not fit a block's shared memory.
    const bool is_narrow = provably_le(shape.columns, 64) || !target.ptx.has_tensor_cores();
    const ProductTile& tile = is_narrow ? tiles.narrow : tiles.large;
    add(tile, fills_gpu(tile), 0);
  }
  add(tiles.medium, fills_gpu(tiles.medium), 0);
  if (is_usual && geometry_of(product).op == Op::dot) {
    // With two blocks on each processor, enough bytes are under way to keep the memory busy.
    add(tiles.thin, {tiles.thin.rows - shape.row_count(), shape.columns - tiles.thin.columns},
        2 * target.processors);
  }
  add(tiles.small, {}, enough);
  return variants;
}

}  // namespace brz::gpu
