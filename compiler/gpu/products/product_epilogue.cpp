#include "compiler/gpu/products/product_epilogue.h"

#include <algorithm>
#include <array>
#include <deque>
#include <numeric>

#include "compiler/gpu/threads.h"
#include "compiler/kernel/scalar_ops.h"

namespace brz::gpu {

ProductEpilogue::ProductEpilogue(const Node& product, const ProductPoint& point,
                                 const Index& result, const TileArithmetic& arithmetic, Extent tile,
                                 Size thread)
    : product_(product),
      point_(point),
      result_(result),
      arithmetic_(arithmetic),
      tile_(tile),
      thread_(std::move(thread)),
      dtype_(accumulator_dtype(product.type().dtype)),
      order_(arithmetic.columns().size()) {
  const Shape& columns = arithmetic.columns();
  std::iota(order_.begin(), order_.end(), 0);
  std::ranges::sort(order_, {}, [&](size_t i) { return columns[i].offset(); });
  const auto is_run = [&](int length) {
    return length <= std::ssize(order_) && length * byte_width(dtype_) <= kVectorBytes &&
           columns[order_[length - 1]] - columns[order_[0]] == length - 1 &&
           mod(columns[order_[0]], length) == 0;
  };
  while (is_run(2 * run_)) run_ *= 2;
  const int64_t chunk = kVectorBytes / byte_width(dtype_);
  const std::array pitches = {tile.columns + chunk, tile.columns + (2 * chunk),
                              tile.columns + (4 * chunk)};
  pitch_ = std::ranges::min(pitches, {}, [&](int64_t pitch) { return count_conflicts(pitch); });
}

/// The most threads that meet in one bank, among those whose stores could go out together.
int ProductEpilogue::count_conflicts(int64_t pitch) const {
  constexpr int64_t kBankBytes = 4;
  constexpr int64_t kAllBanksBytes = 128;
  const int64_t width = byte_width(dtype_);
  const Size byte = (arithmetic_.rows().front() * pitch + arithmetic_.columns().front()) * width;
  std::array<int, kAllBanksBytes / kBankBytes> visits{};
  for (int64_t lane = 0; lane < std::min<int64_t>(kAllBanksBytes / (run_ * width), kWarp); ++lane)
    ++visits[substitute(byte, *thread_.as_symbol(), lane).constant() % kAllBanksBytes / kBankBytes];
  return std::ranges::max(visits);
}

void ProductEpilogue::store_sums(const Site& site, kir::Value memory,
                                 const kir::Values& sums) const {
  for (size_t row = 0; row < arithmetic_.rows().size(); ++row) {
    for (size_t first = 0; first < order_.size(); first += run_) {
      kir::Values run;
      for (const size_t column : std::span(order_).subspan(first, run_))
        run.push_back(sums[(row * order_.size()) + column]);
      const Size position = arithmetic_.rows()[row] * pitch_ + arithmetic_.columns()[order_[first]];
      site.builder().store(site.address(memory, dtype_, position), vector_of(run), {},
                           run_ * byte_width(dtype_));
    }
  }
}

void ProductEpilogue::emit(const Site& site, kir::Value memory, const kir::Values& sums,
                           const Size& first_row, const Size& first_column) const {
  kir::Builder& builder = site.builder();
  store_sums(site, memory, sums);
  barrier(builder);

  const Region& region = site.frame().region();
  const Survey survey =
      Elements::survey(site.frame().fusion(), root_index(region, product_, result_),
                       {point_.batch, point_.row, point_.column}, {});
  // Neighbouring threads take neighbouring rows if the result is stored transposed.
  const bool by_rows =
      !point_.row.is_constant() && !point_.column.is_constant() &&
      std::ranges::none_of(survey.accesses, [&](const Survey::Access& access) {
        return access.is_store && lane_stride(access.position, {point_.column}, 2) == Size(1);
      });
  const int lanes = by_rows || point_.column.is_constant()
                        ? 1
                        : vector_lanes({point_.column}, survey, byte_width(dtype_));
  const int64_t threads = extent_of(thread_).constant();
  const int64_t vectors = int64_t{tile_.rows} * tile_.columns / lanes;
  const int64_t trips = std::max<int64_t>(vectors / threads, 1);
  const int64_t at_once = std::gcd(trips, trips_in_flight(survey));

  Elements elements(region);
  builder.for_each(builder.index(0), builder.index(trips / at_once), [&](kir::Value number) {
    Site trip = Site::inside(site);
    const Size first = bound_index(trip, trips / at_once, number) * at_once;
    std::deque<Trip> places;
    for (int64_t i = 0; i < at_once; ++i) {
      const Size vector = (first + i) * threads + thread_;
      const int64_t side = by_rows ? tile_.rows : tile_.columns / lanes;
      Size row = by_rows ? mod(vector, side) : floor_div(vector, side);
      Size column = by_rows ? floor_div(vector, side) : mod(vector, side);
      Site& at = places.emplace_back(trip).site;
      kir::Value& is_inside = places.back().is_real;
      // A thread beyond an edge computes what lies at that edge, and stores nothing.
      const auto keep_inside = [&](Size& own, const Size& extent, const Size& start, int span,
                                   int step) {
        if (mod(extent, span) == 0 && provably_lt(own * step, span)) return;
        const kir::Value last = min(at.value(floor_div(extent - start, step)), span / step) - 1;
        is_inside = is_inside & (at.value(own) <= last);
        own = bound_index(at, span / step, min(at.value(own), last));
      };
      keep_inside(row, extent_of(point_.row), first_row, tile_.rows, 1);
      keep_inside(column, extent_of(point_.column), first_column, tile_.columns, lanes);
      at.define(point_.row, first_row + row);
      at.spread(point_.column, first_column + column * lanes, lanes);
      const Size position = row * pitch_ + column * lanes + at.lane();
      at.remember(product_.result(), std::nullopt,
                  kir::rounded(product_.type().dtype,
                               at.load(memory, dtype_, position, kir::Motion::none)));
      for (const Value result : region.results)
        elements.compute(at, result, survey.visits.at(result.node).index);
    }
    for (Trip& place : places) {
      builder.when(place.is_real, [&] {
        for (size_t i = 0; i < region.results.size(); ++i)
          elements.store_result(place.site, i, survey.visits.at(region.results[i].node).index);
      });
    }
  });
}

}  // namespace brz::gpu
