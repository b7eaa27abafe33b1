#include <algorithm>
#include <bit>

#include "compiler/gpu/schedules.h"
#include "compiler/gpu/threads.h"
#include "compiler/kernel/row_passes.h"

namespace brz::gpu {
namespace {

/// A team is sized so that each thread has about this many trips.
constexpr int64_t kTripsPerThread = 4;
constexpr int64_t kSquare = 16;
static_assert(kSquare * kSquare == kBlockThreads);

int power_of_two_for(int64_t count, int most) {
  return static_cast<int>(
      std::bit_ceil(static_cast<uint64_t>(std::clamp<int64_t>(count, 1, most))));
}

class RowsSchedule final : RowPasses {
 public:
  explicit RowsSchedule(const Node& fusion)
      : RowPasses(fusion, Processor::gpu), builder_(frame_.builder()) {
    if (nest_.row.empty()) {
      vectorize_last(nest_.outer, survey_, region_);
      return;
    }
    // Neighbouring threads must touch neighbouring memory: along a row, or else across the rows.
    const bool by_columns =
        !nest_.outer.empty() && is_more_contiguous(nest_.outer.back(), nest_.row.back(), survey_);
    if (!by_columns) vectorize_last(nest_.row, survey_, region_);
    const int columns =
        by_columns ? power_of_two_for(estimate(nest_.outer.back().extent()), kWarp) : 1;
    team_ = power_of_two_for(estimate(row_trips()) / kTripsPerThread, kBlockThreads / columns);
    member_stride_ = by_columns ? rows_per_block() : 1;
  }

  Kernel emit() {
    Site outermost(frame_);
    nest_.define_variables(outermost);
    Site site = Site::inside(outermost);
    const Size thread = bound_index(site, kBlockThreads, frame_.thread());
    if (const std::optional<size_t> across = transposed_loop())
      return emit_squares(site, thread, *across);
    member_ = site.value(mod(floor_div(thread, member_stride_), team_));
    slot_ =
        site.value(member_stride_ == 1 ? floor_div(thread, team_) : mod(thread, member_stride_));
    const Size rows = element_count(trips_of(nest_.outer));
    const kir::Value row = (frame_.block() * rows_per_block()) + slot_;
    has_row_ = mod(rows, rows_per_block()) == 0 ? builder_.integer(kir::Scalar::i1, 1)
                                                : row < site.value(rows);
    if (team_ == 1) {
      builder_.when(std::exchange(has_row_, builder_.integer(kir::Scalar::i1, 1)), [&] {
        enter_trips(site, nest_.outer, row);
        emit_row(site);
      });
    } else {
      // Threads past the last row still meet the barriers, but make no trip and store nothing.
      enter_trips(site, nest_.outer, select(has_row_, row, 0));
      emit_row(site);
    }
    return frame_.finish_grid(ceil_div(rows, rows_per_block()), kBlockThreads);
  }

 private:
  int rows_per_block() const { return kBlockThreads / team_; }
  Size row_trips() const { return element_count(trips_of(nest_.row)); }

  /// In a map, the loop along which an operand is contiguous, if that is not the result's.
  std::optional<size_t> transposed_loop() const {
    const std::vector<Loop>& loops = nest_.outer;
    const auto is_long = [](const Loop& loop) { return estimate(loop.extent()) >= kSquare / 2; };
    if (!nest_.row.empty() || loops.empty() || !is_long(loops.back())) return std::nullopt;
    for (const Survey::Access& access : survey_.accesses) {
      const std::optional<Size> stride = lane_stride(access.position, loops.back(), 2);
      if (!stride || *stride == 0 || *stride == 1) continue;
      for (size_t i = 0; i + 1 < loops.size(); ++i) {
        if (is_long(loops[i]) && lane_stride(access.position, loops[i], 2) == Size(1)) return i;
      }
    }
    return std::nullopt;
  }

  /// A block takes a square of elements, so both its loads and its stores use whole sectors.
  Kernel emit_squares(Site& site, const Size& thread, size_t across) {
    Shape counts = trips_of(nest_.outer);
    for (Size* count : {&counts[across], &counts.back()}) *count = ceil_div(*count, kSquare);
    Index trips = delinearize(bound_index(site, element_count(counts), frame_.block()), counts);
    trips[across] = trips[across] * kSquare + floor_div(thread, kSquare);
    trips.back() = trips.back() * kSquare + mod(thread, kSquare);
    member_ = builder_.index(0);
    has_row_ = builder_.integer(kir::Scalar::i1, 1);
    builder_.when(site.holds({nest_.outer[across].trips() - 1 - trips[across],
                              nest_.outer.back().trips() - 1 - trips.back()}),
                  [&] {
                    for (size_t i = 0; i < trips.size(); ++i)
                      enter_trip(site, nest_.outer[i], site.value(trips[i]), false);
                    emit_row(site);
                  });
    return frame_.finish_grid(element_count(counts), kBlockThreads);
  }

  void once_per_row(Site& /*site*/, const std::function<void()>& body) override {
    builder_.when(has_row_ & equal(member_, 0), body);
  }

  kir::Values run_pass(Site& site, size_t number) override {
    const kir::Values start =
        identities(number, nest_.row.empty() ? site.lanes() : nest_.row.back().lanes);
    const kir::Value end = select(has_row_, site.value(row_trips()), 0);
    const auto run_trips = [&](kir::Value first, kir::Value stop) {
      return builder_.for_loop(first, stop, team_, start,
                               [&](kir::Value trip, const kir::Values& totals) {
                                 Site at = Site::inside(site);
                                 enter_trips(at, nest_.row, trip);
                                 return visit_element(at, number, totals);
                               });
    };
    const int64_t span = kTripsPerBlock * team_;
    kir::Values totals =
        !sums_in_blocks(number, ceil_div(row_trips(), team_))
            ? run_trips(member_, end)
            : builder_.for_loop(
                  member_, end, span, start, [&](kir::Value first, const kir::Values& so_far) {
                    return combine_all(number, so_far, run_trips(first, min(first + span, end)));
                  });
    for (size_t i = 0; i < totals.size() && !nest_.row.empty(); ++i)
      totals[i] = join_team(*passes_[number].reductions[i], totals[i]);
    return totals;
  }

  /// Gives each member the total of all.
  kir::Value join_team(const Node& reduction, kir::Value total) {
    const auto both = [&](kir::Value a, kir::Value b) { return combine(reduction, a, b); };
    total = combine_lanes(total, both);
    const int in_warp = std::clamp(kWarp / member_stride_, 1, team_);
    for (int distance = in_warp / 2; distance > 0; distance /= 2) {
      total = both(total, exchange(total, Exchange::butterfly, distance * member_stride_));
    }
    const int warps = team_ / in_warp;
    if (warps == 1) return total;

    const kir::Scalar stored = total.scalar() == kir::Scalar::i1 ? kir::Scalar::i8 : total.scalar();
    const int64_t width = bit_width(stored) / 8;
    const kir::Value partials =
        offset(builder_.shared(width * warps * rows_per_block()), slot_, width);
    const int64_t spacing = width * rows_per_block();
    builder_.when(equal(member_ & (in_warp - 1), 0), [&] {
      builder_.store(
          offset(partials, member_ >> std::countr_zero(static_cast<unsigned>(in_warp)), spacing),
          convert(total, stored));
    });
    barrier(builder_);
    const auto partial = [&](int warp) {
      return convert(builder_.load({stored}, offset(partials, warp, spacing)), total.scalar());
    };
    total = partial(0);
    for (int warp = 1; warp < warps; ++warp) total = both(total, partial(warp));
    return total;
  }

  kir::Builder& builder_;
  int team_ = 1;           // threads per row
  int member_stride_ = 1;  // between the numbers of a team's threads
  kir::Value member_;
  kir::Value slot_;  // of the row in its block
  kir::Value has_row_;
};

}  // namespace

Kernel schedule_rows(const Node& fusion) { return RowsSchedule(fusion).emit(); }

}  // namespace brz::gpu
