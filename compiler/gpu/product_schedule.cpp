// While a block multiplies one pair of tiles, each thread already holds its part of the next pair
// in registers. The sums then pass through shared memory, so that the epilogue is one small loop
// whose stores are coalesced, whichever threads the sums were in.
#include <algorithm>

#include "compiler/gpu/schedules.h"
#include "compiler/gpu/threads.h"
#include "compiler/gpu/tile_arithmetic.h"
#include "compiler/kernel/product.h"
#include "compiler/kernel/scalar_ops.h"

namespace brz::gpu {
namespace {

/// Taller tiles pay only where they still give each of a large GPU's processors two blocks.
constexpr int64_t kPlentyOfBlocks = 256;
/// Keeps neighbouring rows of sums out of each other's banks.
constexpr int64_t kSumsPadding = 4;

std::unique_ptr<TileArithmetic> choose_arithmetic(const Node& product, bool use_tensor_cores) {
  const ProductShape shape(product);
  const DType dtype = product.type().dtype;
  const Size tall_blocks =
      element_count(shape.batch) * floor_div(shape.row_count(), 128) * ceil_div(shape.columns, 64);
  // A convolution keeps the coordinates of its rows in registers, so it gets fewer of them.
  const bool tall =
      product.op == Op::dot && byte_width(dtype) <= 4 && estimate(tall_blocks) >= kPlentyOfBlocks;
  if (use_tensor_cores) return tensor_core_arithmetic(dtype, tall ? 128 : 64);
  if (estimate(shape.row_count()) <= 32) return per_thread_arithmetic(dtype, 16);
  return per_thread_arithmetic(dtype, tall ? 128 : 64);
}

class ProductSchedule {
 public:
  ProductSchedule(const Node& fusion, const Node& product, bool use_tensor_cores)
      : frame_(fusion, Processor::gpu),
        builder_(frame_.builder()),
        product_(product),
        shape_(product),
        arithmetic_(choose_arithmetic(product, use_tensor_cores)),
        tile_(arithmetic_->tile()),
        sum_dtype_(accumulator_dtype(product.type().dtype)),
        batch_(frame_.fresh_index(element_count(shape_.batch))),
        row_(frame_.fresh_index(shape_.row_count())),
        column_(frame_.fresh_index(shape_.columns)),
        depth_(frame_.fresh_index(shape_.depth())),
        indices_(product, point()) {}

  Kernel emit() {
    Site site(frame_);
    const Shape counts = {extent_of(batch_), ceil_div(shape_.row_count(), tile_.rows),
                          ceil_div(shape_.columns, tile_.columns)};
    const Index place =
        delinearize(bound_index(site, element_count(counts), frame_.block()), counts);
    thread_ = bound_index(site, kBlockThreads, frame_.thread());
    site.bind(batch_, site.value(place[0]));
    first_row_ = bound_index(site, counts[1], site.value(place[1])) * tile_.rows;
    first_column_ = bound_index(site, counts[2], site.value(place[2])) * tile_.columns;
    const int64_t sums_bytes = tile_.rows * sums_pitch() * byte_width(sum_dtype_);
    shared_ = builder_.shared(std::max(arithmetic_->staging_bytes(), sums_bytes));
    describe_side(Side::left);
    describe_side(Side::right);

    const kir::Values sums = run_through_depth(site);
    arithmetic_->visit_sums(
        thread_, sums, [&](const Size& row, const Size& column, kir::Value values) {
          builder_.store(site.address(shared_, sum_dtype_, row * sums_pitch() + column), values, {},
                         std::min(values.lanes() * byte_width(sum_dtype_), kVectorBytes));
        });
    barrier(builder_);
    emit_epilogue(site);
    return frame_.finish_grid(element_count(counts), kBlockThreads);
  }

 private:
  /// One element of a tile that this thread brings from global to shared memory.
  struct Errand {
    Side side;
    Location source;
    Size across;  // in the tile
    Size depth;
  };

  ProductPoint point() const {
    Shape depth_shape = shape_.taps;
    depth_shape.push_back(shape_.channels);
    Index tap = delinearize(depth_, depth_shape);
    const Size channel = tap.back();
    tap.pop_back();
    return {batch_, row_, tap, channel, column_};
  }

  int64_t sums_pitch() const { return tile_.columns + kSumsPadding; }

  /// Shares a tile between the threads, so that neighbours read neighbouring memory.
  void describe_side(Side side) {
    const bool is_left = side == Side::left;
    const Location source = is_left ? locate(product_.operands[0], indices_.left.index)
                                    : locate(product_.operands[1], indices_.right);
    const Size& variable = is_left ? row_ : column_;
    const int extent = is_left ? tile_.rows : tile_.columns;
    const bool across_is_contiguous =
        !variable.is_constant() && lane_stride(source.position, {variable}, 2) == Size(1);
    for (int64_t first = 0; first < int64_t{extent} * tile_.depth; first += kBlockThreads) {
      const Index place =
          delinearize(thread_ + first, across_is_contiguous ? Shape{tile_.depth, extent}
                                                            : Shape{extent, tile_.depth});
      errands_.push_back(
          {side, source, place[across_is_contiguous ? 1 : 0], place[across_is_contiguous ? 0 : 1]});
    }
  }

  /// This thread's elements of the tiles that start at `first_depth`; 0 outside the operands.
  kir::Values fetch(const Site& site, const Size& first_depth) {
    const DType dtype = arithmetic_->read_dtype();
    const kir::Value zero = like(kir::identity(builder_, Op::add, dtype), 0);
    kir::Values elements;
    for (const Errand& errand : errands_) {
      const bool is_left = errand.side == Side::left;
      const Size& variable = is_left ? row_ : column_;
      const Size across = (is_left ? first_row_ : first_column_) + errand.across;
      const Size depth = first_depth + errand.depth;
      Site at = Site::inside(site);
      at.define(variable, across);
      at.define(depth_, depth);
      Shape conditions = {extent_of(variable) - 1 - across, extent_of(depth_) - 1 - depth};
      if (is_left)
        conditions.insert(conditions.end(), indices_.left.conditions.begin(),
                          indices_.left.conditions.end());
      elements.push_back(builder_
                             .branch(
                                 at.holds(conditions),
                                 [&] {
                                   return kir::Values{
                                       may_be_immediate(errand.source.parameter.type())
                                           ? Elements(frame_.region())
                                                 .compute(at, errand.source.parameter,
                                                          Index(errand.source.parameter.rank(), 0))
                                           : at.load(frame_.operand(errand.source.parameter), dtype,
                                                     errand.source.position, kir::Motion::reuse)};
                                 },
                                 [&] { return kir::Values{zero}; })
                             .front());
    }
    return elements;
  }

  kir::Values run_through_depth(const Site& site) {
    const Size steps = ceil_div(shape_.depth(), tile_.depth);
    kir::Values state = arithmetic_->zeros(builder_);
    const auto sum_count = std::ssize(state);
    std::ranges::copy(fetch(site, 0), std::back_inserter(state));
    state = builder_.for_loop(
        builder_.index(0), site.value(steps), 1, state,
        [&](kir::Value step, const kir::Values& carried) {
          Site at = Site::inside(site);
          for (size_t i = 0; i < errands_.size(); ++i) {
            const Errand& errand = errands_[i];
            builder_.store(
                at.address(shared_, DType::u8,
                           arithmetic_->staging_offset(errand.side, errand.across, errand.depth)),
                arithmetic_->staged(carried[sum_count + i]));
          }
          barrier(builder_);
          // The step after the last finds nothing inside the operands, and loads nothing.
          const kir::Values next = fetch(at, bound_index(at, steps + 1, step + 1) * tile_.depth);
          kir::Values result = arithmetic_->multiply(
              at, thread_, shared_, {carried.begin(), carried.begin() + sum_count});
          barrier(builder_);
          result.insert(result.end(), next.begin(), next.end());
          return result;
        });
    state.resize(sum_count);
    return state;
  }

  void emit_epilogue(const Site& site) {
    const Region& region = frame_.region();
    const Survey survey =
        Elements::survey(frame_.fusion(), root_index(region, product_, indices_.result),
                         {batch_, row_, column_}, {});
    std::vector<Loop> columns = {{column_}};
    if (!column_.is_constant()) vectorize_last(columns, survey, region);
    const int lanes = columns.front().lanes;
    const int threads_across = tile_.columns / lanes;
    const int rows_at_once = kBlockThreads / threads_across;
    const Size column = mod(thread_, threads_across) * lanes;
    Elements elements(region);
    builder_.for_each(
        builder_.index(0), builder_.index(tile_.rows / rows_at_once), [&](kir::Value number) {
          Site at = Site::inside(site);
          const Size row = bound_index(at, tile_.rows / rows_at_once, number) * rows_at_once +
                           floor_div(thread_, threads_across);
          builder_.when(at.holds({shape_.row_count() - 1 - first_row_ - row,
                                  shape_.columns - 1 - first_column_ - column}),
                        [&] {
                          at.define(row_, first_row_ + row);
                          at.spread(column_, first_column_ + column, lanes);
                          at.remember(product_.result(), std::nullopt,
                                      kir::rounded(product_.type().dtype,
                                                   at.load(shared_, sum_dtype_,
                                                           row * sums_pitch() + column + at.lane(),
                                                           kir::Motion::none)));
                          for (size_t i = 0; i < region.results.size(); ++i)
                            elements.store_result(at, i,
                                                  survey.visits.at(region.results[i].node).index);
                        });
        });
  }

  KernelFrame frame_;
  kir::Builder& builder_;
  const Node& product_;
  ProductShape shape_;
  std::unique_ptr<TileArithmetic> arithmetic_;
  BlockTile tile_;
  DType sum_dtype_;

  // The loop variables.
  Size batch_;
  Size row_;
  Size column_;
  Size depth_;
  ProductIndices indices_;

  Size thread_;
  Size first_row_;
  Size first_column_;
  kir::Value shared_;
  std::vector<Errand> errands_;
};

}  // namespace

Kernel schedule_product(const Node& fusion, const Node& product, bool use_tensor_cores) {
  return ProductSchedule(fusion, product, use_tensor_cores).emit();
}

}  // namespace brz::gpu
