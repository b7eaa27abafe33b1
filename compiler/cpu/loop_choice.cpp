// The cost model behind choose_lanes.
#include <algorithm>
#include <bit>
#include <cmath>

#include "compiler/cpu/loops.h"
#include "compiler/cpu/transposed_loads.h"

namespace brz {
namespace {

/// In cycles, roughly.
constexpr double kOperationCost = 0.4;
constexpr double kGatheredLaneCost = 2;
constexpr double kScatteredLaneCost = 3;
constexpr double kLaneReductionCost = 12;
constexpr double kTransposedLoadCost = 4;
/// Limits on the operations in a loop's body, once it is widened or written out.
constexpr int64_t kMaxWidenedOperations = 320;
constexpr int64_t kMaxUnrolledOperations = 600;
constexpr int64_t kMaxUnrolledTrips = 8;
constexpr int64_t kMaxCountedTaps = 1 << 20;
/// A shorter chain of operations overlaps with that of the next trip by itself.
constexpr int64_t kLongChain = 12;

/// The width of the elements that most of the work is on.
int64_t main_width(const Region& region) {
  int64_t floats = 0;
  int64_t others = 2;
  for (const auto* nodes : {&region.parameters, &region.nodes}) {
    for (const auto& node : *nodes) {
      const DType dtype = accumulator_dtype(node->type().dtype);
      int64_t& widest = is_float(dtype) ? floats : others;
      widest = std::max(widest, byte_width(dtype));
    }
  }
  return floats != 0 ? floats : others;
}

class LaneChooser {
 public:
  LaneChooser(LoopNest& nest, const LoopRequest& request, const Survey& survey)
      : nest_(nest), request_(request), survey_(survey) {}

  void choose(int native_lanes, bool has_masks) {
    Loop* chosen = nullptr;
    Choice best = evaluate(nullptr, 1);
    for (std::vector<Loop>* loops : {&nest_.outer, &nest_.row}) {
      for (Loop& loop : *loops) {
        if (request_.is_sequential(loop.variable)) continue;
        const auto extent =
            static_cast<uint64_t>(std::clamp<int64_t>(estimate(loop.extent()), 1, native_lanes));
        const Choice choice = evaluate(&loop, static_cast<int>(std::bit_ceil(extent)));
        if (choice.lanes == 1 || choice.total_cost > best.total_cost) continue;
        best = choice;
        chosen = &loop;
      }
    }
    if (chosen != nullptr) {
      chosen->lanes = best.lanes;
      chosen->masks_every_vector = has_masks && best.contiguous;
      nest_.across = best.across;
      const int factor = best.contiguous ? widening(*chosen) : 1;
      chosen->lanes *= factor;
      best.body_cost *= factor;
      unroll_short_rows();
    }
    nest_.body_cost =
        static_cast<int64_t>(std::ceil(best.body_cost)) * std::min(survey_.taps, kMaxCountedTaps);
  }

 private:
  struct Choice {
    int lanes;
    double body_cost;
    double total_cost;
    bool contiguous;
    std::optional<size_t> across;
  };

  /// Several vectors at a time hide the latency of a sum, or of a long chain of operations.
  int widening(const Loop& loop) const {
    // The last trip of a ragged loop is masked, and takes as long as several others.
    constexpr int64_t kSomeTrips = 4;
    constexpr int64_t kManyTrips = 64;
    if (request_.reductions == 0 && survey_.taps == 1 && survey_.operations < kLongChain) return 1;
    for (const int factor : {4, 2}) {
      const int lanes = factor * loop.lanes;
      const auto stays_plain = [&](const Survey::Access& access) {
        return access_cost(access, loop, lanes).second;
      };
      if (survey_.operations * factor <= kMaxWidenedOperations &&
          (mod(loop.extent(), lanes) == 0 ||
           estimate(loop.extent()) >= (factor == 2 ? kSomeTrips : kManyTrips) * lanes) &&
          std::ranges::all_of(survey_.accesses, stays_plain)) {
        return factor;
      }
    }
    return 1;
  }

  /// Where each lane has a short row of its own, unrolls the row: its passes then share values.
  void unroll_short_rows() {
    if (nest_.row.size() != 1 || nest_.row[0].lanes != 1 || request_.reductions == 0) return;
    const Size trips = nest_.row[0].trips();
    nest_.row[0].is_unrolled = trips.is_constant() && trips.constant() <= kMaxUnrolledTrips &&
                               trips.constant() * survey_.operations <= kMaxUnrolledOperations;
  }

  std::optional<size_t> find_across(const Loop& vectorized, int lanes) const {
    for (size_t i = nest_.outer.size(); request_.may_transpose && lanes >= 4 && i-- > 0;) {
      const auto is_transposed = [&](const Survey::Access& access) {
        return is_transposed_load(access, vectorized, lanes, nest_.outer[i]);
      };
      if (std::ranges::any_of(survey_.accesses, is_transposed)) return i;
    }
    return std::nullopt;
  }

  /// The cost of one access with `lanes` values of the loop's variable, and whether it is plain.
  static std::pair<double, bool> access_cost(const Survey::Access& access, const Loop& loop,
                                             int lanes) {
    const std::optional<Size> stride = lane_stride(access.position, loop, lanes);
    if (stride && (*stride == 0 || *stride == 1)) return {1, true};
    if (access.is_store) return {kScatteredLaneCost * lanes, false};
    if (stride && provably_le(*stride, kMaxShuffledStride) &&
        provably_le(-kMaxShuffledStride, *stride)) {
      return {1.5 * static_cast<double>(std::max<int64_t>(std::abs(estimate(*stride)), 1)), false};
    }
    return {kGatheredLaneCost * lanes, false};
  }

  Choice evaluate(const Loop* vectorized, int lanes) const {
    const auto count_trips = [&](const std::vector<Loop>& loops) {
      double trips = 1;
      for (const Loop& loop : loops) {
        const auto extent = static_cast<double>(std::max<int64_t>(estimate(loop.extent()), 1));
        trips *= &loop == vectorized ? std::ceil(extent / lanes) : extent;
      }
      return trips;
    };
    Choice choice{lanes, kOperationCost * static_cast<double>(survey_.operations), 0, true};
    const bool along_row =
        std::ranges::any_of(nest_.row, [&](const Loop& loop) { return &loop == vectorized; });
    double row_cost = along_row ? kLaneReductionCost * request_.reductions : 0;
    if (lanes > 1) choice.across = find_across(*vectorized, lanes);
    for (const Survey::Access& access : survey_.accesses) {
      auto [cost, plain] =
          lanes > 1 ? access_cost(access, *vectorized, lanes) : std::pair(1.0, true);
      if (choice.across &&
          is_transposed_load(access, *vectorized, lanes, nest_.outer[*choice.across]))
        cost = kTransposedLoadCost;
      const bool per_element =
          nest_.row.empty() || std::ranges::any_of(nest_.row, [&](const Loop& loop) {
            return uses_symbol(access.position, *loop.variable.as_symbol());
          });
      (per_element ? choice.body_cost : row_cost) += cost;
      choice.contiguous = choice.contiguous && plain;
    }
    choice.total_cost =
        count_trips(nest_.outer) * (row_cost + (count_trips(nest_.row) * choice.body_cost));
    return choice;
  }

  LoopNest& nest_;
  const LoopRequest& request_;
  const Survey& survey_;
};

}  // namespace

void choose_lanes(LoopNest& nest, const LoopRequest& request, const Survey& survey,
                  const Region& region, const HostTarget& target) {
  LaneChooser(nest, request, survey)
      .choose(static_cast<int>(target.vector_bytes / main_width(region)), target.has_masks);
}

}  // namespace brz
