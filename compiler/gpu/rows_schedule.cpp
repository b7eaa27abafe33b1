#include <algorithm>
#include <bit>
#include <deque>

#include "compiler/gpu/schedules.h"
#include "compiler/gpu/split_work.h"
#include "compiler/gpu/teams.h"
#include "compiler/gpu/threads.h"
#include "compiler/gpu/transposing_map.h"
#include "compiler/kernel/row_passes.h"

namespace brz::gpu {
namespace {

using kir::Scalar;

/// A team is sized so that each thread has about this many trips.
constexpr int64_t kTripsPerThread = 4;
/// A row of up to this many trips for each thread is loaded once, and stays in the registers.
constexpr int64_t kMostKeptTrips = 8;

int power_of_two_for(int64_t count, int most) {
  return static_cast<int>(
      std::bit_ceil(static_cast<uint64_t>(std::clamp<int64_t>(count, 1, most))));
}

/// How a kernel shares out the rows.
struct RowsPlan {
  int team = 1;
  /// With more than one part, each block takes a part of its rows, and each pass is a kernel of its
  /// own, which leaves its totals in scratch memory.
  Size parts = 1;
  size_t pass = 0;
};

class RowsSchedule final : RowPasses {
 public:
  explicit RowsSchedule(const Node& fusion)
      : RowPasses(fusion, nullptr), builder_(frame_.builder()) {
    // Neighbouring threads must touch neighbouring memory: along a row, or else across the rows.
    teams_.are_interleaved = !nest_.row.empty() && !nest_.outer.empty() &&
                             is_more_contiguous(nest_.outer.back(), nest_.row.back(), survey_);
    std::vector<Loop>& loops =
        nest_.row.empty() || teams_.are_interleaved ? nest_.outer : nest_.row;
    if (!loops.empty()) lanes_ = loops.back().lanes = vector_lanes(loops.back(), survey_);
  }

  std::optional<TransposingMap> transposing() const { return TransposingMap::find(nest_, survey_); }
  int lanes() const { return lanes_; }
  /// A smaller team would use only a part of each 32-byte sector of memory that it loads.
  int smallest_team() const {
    constexpr int kElements = 16;
    return is_along_vectors() ? power_of_two_for(estimate(row_trips()), kElements / lanes_) : 1;
  }
  size_t pass_count() const { return passes_.size(); }
  Size row_count() const { return element_count(trips_of(nest_.outer)); }
  Size row_trips() const { return element_count(trips_of(nest_.row)); }
  int largest_team() const {
    if (!teams_.are_interleaved) return kBlockThreads;
    const int widest = lanes_ > 1 ? kWarp / 4 : kWarp;
    return kBlockThreads / power_of_two_for(estimate(nest_.outer.back().trips()), widest);
  }
  const Size& scratch_bytes() const { return scratch_bytes_; }

  Kernel emit(const RowsPlan& plan) {
    plan_ = plan;
    teams_.size = plan.team;
    Site outermost(frame_);
    nest_.define_variables(outermost);
    Site site = Site::inside(outermost);
    thread_ = bound_index(site, kBlockThreads, frame_.thread());
    member_ = site.value(teams_.member(thread_));
    has_row_ = is_writer_ = builder_.integer(Scalar::i1, 1);
    if (const std::optional<TransposingMap> map = transposing()) {
      return map->emit(site, thread_, [&](Site& at) { emit_row(at); });
    }

    group_ = convert(frame_.block(), Scalar::i32);
    part_ = take_digit(site, group_, plan.parts);
    const kir::Value group = is_split() ? unsigned_convert(group_, Scalar::i64) : frame_.block();
    row_ = (group * teams_.per_block()) + site.value(teams_.team(thread_));
    if (mod(row_count(), teams_.per_block()) != 0) has_row_ = row_ < site.value(row_count());
    if (teams_.size == 1 && !is_split()) {
      builder_.when(std::exchange(has_row_, is_writer_), [&] {
        enter_trips(site, nest_.outer, row_);
        emit_row(site);
      });
    } else {
      // Threads past the last row still meet the barriers, but store nothing.
      enter_trips(site, nest_.outer, select(has_row_, row_, 0));
      if (is_split() && plan.pass + 1 < passes_.size()) {
        emit_passes(site, plan.pass + 1);
      } else {
        emit_row(site);
      }
    }
    kept_trips_.clear();
    return frame_.finish_grid(groups() * plan.parts, kBlockThreads);
  }

 private:
  bool is_split() const { return plan_.parts != 1; }
  Size groups() const { return ceil_div(row_count(), teams_.per_block()); }
  bool is_along_vectors() const { return !nest_.row.empty() && !teams_.are_interleaved; }

  void once_per_row(Site& /*site*/, const std::function<void()>& body) override {
    builder_.when(has_row_ & is_writer_ & equal(member_, 0), body);
  }

  kir::Values run_pass(Site& site, size_t number) override {
    if (nest_.row.empty()) return visit_element(site, number, identities(number, site.lanes()));
    if (is_split() && number < plan_.pass) {
      kir::Values totals = identities(number, site.lanes());
      for (kir::Value& total : totals) total = load_total(site, reserve(total), total, 0);
      return totals;
    }
    kir::Values totals = walk_row(site, number);
    is_writer_ = equal(part_, 0);
    for (size_t i = 0; i < totals.size(); ++i) totals[i] = join_team(site, number, i, totals[i]);
    return is_split() && !totals.empty() ? join_parts(site, number, totals) : totals;
  }

  /// This thread's share of the pass.
  kir::Values walk_row(const Site& site, size_t number) {
    const kir::Values start = identities(number, lanes_);
    const Size trips_each = ceil_div(row_trips(), teams_.size);
    if (!is_split() && trips_each.is_constant() && trips_each.constant() <= kMostKeptTrips) {
      if (kept_trips_.empty() && provably_le(1, row_trips()))
        enter_several(kept_trips_, site, member_, site.value(row_trips()), trips_each.constant());
      return visit_several(kept_trips_, number, start);
    }
    const int at_once = trips_in_flight(survey_);
    const auto run_trips = [&](kir::Value first, kir::Value stop) {
      return builder_.for_loop(first, stop, int64_t{at_once} * teams_.size, start,
                               [&](kir::Value trip, const kir::Values& totals) {
                                 std::deque<Trip> trips;
                                 enter_several(trips, site, trip, stop, at_once);
                                 return visit_several(trips, number, totals);
                               });
    };
    kir::Value first = member_;
    kir::Value end = site.value(row_trips());
    if (is_split()) {
      const kir::Value length = frame_.number(ceil_div(trips_each, plan_.parts) * teams_.size);
      const kir::Value offset = unsigned_convert(part_, Scalar::i64) * length;
      first = first + offset;
      end = min(end, offset + length);
    }
    end = select(has_row_, end, 0);
    if (!sums_in_blocks(number, trips_each)) return run_trips(first, end);
    const int64_t span = trips_per_block() * teams_.size;
    return builder_.for_loop(
        first, end, span, start, [&](kir::Value from, const kir::Values& so_far) {
          return combine_all(number, so_far, run_trips(from, min(from + span, end)));
        });
  }

  void enter_several(std::deque<Trip>& trips, const Site& site, kir::Value first, kir::Value end,
                     int64_t count) {
    const std::optional<int64_t> known_end = builder_.known(end);
    for (int64_t i = 0; i < count; ++i) {
      Trip& trip = trips.emplace_back(site);
      const kir::Value position = first + (i * teams_.size);
      const bool is_certain =
          &trips == &kept_trips_ ? (i + 1) * teams_.size <= known_end.value_or(0) : i == 0;
      if (!is_certain) trip.is_real = position < end;
      enter_trips(trip.site, nest_.row, select(trip.is_real, position, end - 1));
    }
  }

  kir::Values visit_several(std::deque<Trip>& trips, size_t number, kir::Values totals) {
    for (Trip& trip : trips) {
      totals = accumulate(trip.site, number, std::move(totals), trip.is_real);
      for (const size_t result : passes_[number].results) {
        const Value value = region_.results[result];
        elements_.compute(trip.site, value, index_of(*value.node));
      }
    }
    if (passes_[number].results.empty()) return totals;
    for (Trip& trip : trips)
      builder_.when(trip.is_real & has_row_, [&] { store_results(trip.site, number); });
    return totals;
  }

  kir::Value join_team(const Site& site, size_t number, size_t which, kir::Value total) {
    const auto both = [&](kir::Value a, kir::Value b) {
      return combine(*passes_[number].reductions[which], a, b);
    };
    return teams_.join(site, thread_, is_along_vectors() ? combine_lanes(total, both) : total,
                       both);
  }

  // In scratch memory, each reduction has a slot for the totals of the whole rows (0), and then one
  // for each part. A slot holds a total for each row.
  static int64_t bytes_of(kir::Value total) {
    return bit_width(storable(total.scalar())) / 8 * total.lanes();
  }

  Size reserve(kir::Value total) {
    const Size bytes = groups() * teams_.per_block() * (plan_.parts + 1) * bytes_of(total);
    return std::exchange(scratch_bytes_, scratch_bytes_ + round_up(bytes, kVectorBytes));
  }

  kir::Value place_of(const Site& site, const Size& start, kir::Value total, kir::Operand slot) {
    const kir::Value rows = site.value(groups() * teams_.per_block());
    const kir::Value memory = frame_.parameter(DeviceParameter::scratch);
    return offset(start == 0 ? memory : offset(memory, frame_.number(start), 1),
                  (slot * rows) + row_, bytes_of(total));
  }

  kir::Value load_total(const Site& site, const Size& start, kir::Value like, kir::Operand slot) {
    return convert(
        builder_.load({storable(like.scalar()), like.lanes()}, place_of(site, start, like, slot),
                      kir::Motion::none, {}, std::min(bytes_of(like), kVectorBytes)),
        like.scalar());
  }

  /// The block that finishes last gets the totals of the whole rows.
  kir::Values join_parts(const Site& site, size_t number, kir::Values totals) {
    Shape starts;
    for (const kir::Value total : totals) starts.push_back(reserve(total));
    const auto store_all = [&](kir::Value condition, kir::Operand slot) {
      builder_.when(condition & equal(member_, 0), [&] {
        for (size_t i = 0; i < totals.size(); ++i) {
          builder_.store(place_of(site, starts[i], totals[i], slot),
                         convert(totals[i], storable(totals[i].scalar())), {},
                         std::min(bytes_of(totals[i]), kVectorBytes));
        }
      });
    };
    store_all(builder_.integer(Scalar::i1, 1), unsigned_convert(part_, Scalar::i64) + 1);
    const kir::Value parts = host_number(site, plan_.parts);
    is_writer_ = arrives_last(frame_, group_, parts);
    const kir::Value end = convert(select(is_writer_, parts, 0), Scalar::i64);
    const kir::Values neutral = identities(number, site.lanes());
    totals = builder_.for_loop(
        member_, end, kTripsPerThread * teams_.size, neutral,
        [&](kir::Value first, kir::Values so_far) {
          for (int64_t later = 0; later < kTripsPerThread; ++later) {
            const kir::Value part = first + (later * teams_.size);
            kir::Values more = neutral;
            for (size_t i = 0; i < more.size(); ++i) {
              more[i] = select(part < end, load_total(site, starts[i], more[i], min(part + 1, end)),
                               more[i]);
            }
            so_far = combine_all(number, std::move(so_far), more);
          }
          return so_far;
        });
    for (size_t i = 0; i < totals.size(); ++i) totals[i] = join_team(site, number, i, totals[i]);
    if (number + 1 < passes_.size()) store_all(is_writer_, 0);
    return totals;
  }

  kir::Builder& builder_;
  int lanes_ = 1;
  Teams teams_;
  RowsPlan plan_;
  Size scratch_bytes_;

  Size thread_;
  kir::Value member_;
  kir::Value group_;  // the number of this block's group of rows
  kir::Value part_;
  kir::Value row_;
  kir::Value has_row_;
  kir::Value is_writer_;  // whether this block stores the results that have one element per row
  std::deque<Trip> kept_trips_;
};

Variant split_among_blocks(const Node& fusion, RowsPlan plan, size_t passes) {
  Variant variant;
  for (; plan.pass < passes; ++plan.pass) {
    RowsSchedule schedule(fusion);
    variant.steps.push_back({schedule.emit(plan)});
    variant.scratch_bytes = schedule.scratch_bytes();
  }
  return variant;
}

}  // namespace

int lanes_in_rows(const Node& fusion) {
  const RowsSchedule schedule(fusion);
  const std::optional<TransposingMap> map = schedule.transposing();
  return map ? map->lanes() : schedule.lanes();
}

Variants schedule_rows(const Node& fusion, const Target& target) {
  const RowsSchedule rows(fusion);
  const Size trips = rows.row_trips();
  const int largest = rows.largest_team();
  const auto with_team = [&](int team) {
    return [&fusion, team = std::max(team, rows.smallest_team())] {
      return one_launch(RowsSchedule(fusion).emit({team}));
    };
  };
  const int64_t least_part = largest * kTripsPerThread;
  // Several kernels cost more than one block's walk through a row of moderate length.
  const int64_t least_split = least_part * (rows.pass_count() > 1 ? 16 : 4);
  const Size groups = ceil_div(rows.row_count(), kBlockThreads / largest);
  const Size parts =
      min(ceil_div(2 * target.processors, max(groups, 1)), max(floor_div(trips, least_part), 1));

  Variants variants;
  variants.add({trips - least_split, target.processors - groups - 1},
               [&] { return split_among_blocks(fusion, {largest, parts}, rows.pass_count()); });
  if (trips.is_constant()) {
    variants.add({},
                 with_team(power_of_two_for(ceil_div(trips, kTripsPerThread).constant(), largest)));
    return variants;
  }
  const int usual = std::min(power_of_two_for(estimate(trips) / kTripsPerThread, kWarp), largest);
  if (usual < largest) variants.add({trips - 2 * largest}, with_team(largest));
  variants.add({}, with_team(usual));
  return variants;
}

}  // namespace brz::gpu
