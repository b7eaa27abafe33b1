#include <algorithm>
#include <unordered_set>

#include "compiler/cpu/loops.h"
#include "compiler/cpu/schedules.h"
#include "compiler/cpu/transposed_loads.h"
#include "compiler/kernel/row_passes.h"

namespace brz {
namespace {

/// A value that takes more than this to compute is kept in scratch memory for later passes.
constexpr int kMaxRecomputedCost = 1;
/// In cycles, to start a row and to finish its reductions.
constexpr int64_t kRowOverhead = 20;

class RowsSchedule final : RowPasses {
 public:
  RowsSchedule(const Node& fusion, const HostTarget& target, bool by_rows)
      : RowPasses(fusion, &target), by_rows_(by_rows), kept_(passes_.size()) {
    for (const Loop& loop : nest_.outer) {
      if (by_rows) request_.sequential.push_back(loop.variable);
    }
    request_.may_transpose = passes_.empty();
    choose_lanes(nest_, request_, survey_, region_, target);
    int64_t bytes_per_element = sizeof(double);
    for (const Loop& loop : nest_.outer) bytes_per_element *= loop.lanes;
    if (estimate(row_length()) <= target.l2_bytes / bytes_per_element &&
        std::ranges::none_of(nest_.row, &Loop::is_unrolled)) {
      choose_kept_values();
    }
  }

  Kernel emit() {
    Site site(frame_);
    nest_.define_variables(site);
    const Size cost = element_count(trips_of(nest_.row)) * nest_.body_cost +
                      (nest_.row.empty() ? 0 : kRowOverhead);
    const auto row = [&](Site& at) { emit_row(at); };
    if (by_rows_) return emit_trips_as_items(site, nest_.outer, cost, row);
    if (!nest_.across) return emit_work_items(site, nest_.outer, cost, row);
    const TransposedLoads loads(nest_, survey_, frame_);
    return emit_work_items(site, nest_.outer,
                           cost * std::ranges::max(nest_.outer, {}, &Loop::lanes).lanes,
                           [&](const Site& block) { loads.emit_block(block, row); });
  }

  std::string description() const {
    const auto lanes_of = [](const std::vector<Loop>& loops) {
      return loops.empty() ? 1 : std::ranges::max(loops, {}, &Loop::lanes).lanes;
    };
    const int across = lanes_of(nest_.outer);
    if (passes_.empty())
      return fmt::format("{} lanes{}", across, nest_.across ? ", transposing" : "");
    return fmt::format("{} pass{}, {} lanes {}", passes_.size(), passes_.size() == 1 ? "" : "es",
                       across * lanes_of(nest_.row), across > 1 ? "across" : "along");
  }

 private:
  /// Finds the costly values that a pass shares with an earlier one.
  void choose_kept_values() {
    std::unordered_map<const Node*, size_t> first_pass;
    std::unordered_map<const Node*, int> costs;
    std::unordered_set<const Node*> seen;
    size_t number = 0;
    const std::function<int(const Node&)> visit = [&](const Node& node) {
      const bool computes = survey_.visits.contains(&node);
      if ((computes && !runs_along_row(node)) || !seen.insert(&node).second) return 0;
      const size_t first = first_pass.try_emplace(&node, number).first->second;
      if (computes && first < number && costs[&node] > kMaxRecomputedCost &&
          !survey_.visits.at(&node).conditional) {
        if (std::ranges::count(kept_[first], &node) == 0) kept_[first].push_back(&node);
        return 0;
      }
      const bool cheap =
          has_trait(node.op, Trait::elementwise) && !has_trait(node.op, Trait::costly);
      int cost = computes ? (cheap ? 1 : kMaxRecomputedCost + 1) : 0;
      for (const Value operand : node.operands) cost += visit(*operand.node);
      costs.try_emplace(&node, cost);
      return cost;
    };
    for (; number < passes_.size(); ++number) {
      seen.clear();
      for (const Node* reduction : passes_[number].reductions) visit(*reduction->operands[0].node);
      for (const size_t result : passes_[number].results) visit(*region_.results[result].node);
    }
  }

  void once_per_row(Site& /*site*/, const std::function<void()>& body) override { body(); }

  kir::Values run_pass(Site& site, size_t number) override {
    const int rows_per_vector = site.lanes();
    int lanes = rows_per_vector;
    for (const Loop& loop : nest_.row) lanes *= loop.lanes;
    kir::Values totals = accumulate(
        site, nest_.row, number, identities(number, lanes), [&](Site& at, const kir::Values& sums) {
          share_kept_values(at, number, rows_per_vector);
          return visit_element(at, number, sums, rows_per_vector == 1 ? at.mask() : kir::Value());
        });
    for (size_t i = 0; i < totals.size() && rows_per_vector == 1; ++i) {
      totals[i] = combine_lanes(totals[i], [&](kir::Value a, kir::Value b) {
        return combine(*passes_[number].reductions[i], a, b);
      });
    }
    return totals;
  }

  /// Runs `loops` from the identities in `start`, and gives the totals.
  kir::Values accumulate(Site& site, const std::vector<Loop>& loops, size_t number,
                         const kir::Values& start, const LoopBody& body) {
    if (!sums_in_blocks(number, element_count(trips_of(loops))))
      return emit_loops(site, loops, start, body);
    const LoopBody inner = [&](Site& at, const kir::Values& totals) {
      if (loops.size() == 1) return body(at, totals);
      return combine_all(number, totals,
                         accumulate(at, {loops.begin() + 1, loops.end()}, number, start, body));
    };
    using Span = std::function<kir::Values(kir::Value first, kir::Value end)>;
    const auto in_blocks = [&](int64_t length, const Span& block) -> Span {
      return [&, length, block](kir::Value begin, kir::Value end) {
        return site.builder().for_loop(
            begin, end, length, start, [&](kir::Value first, const kir::Values& totals) {
              return combine_all(number, totals, block(first, min(first + length, end)));
            });
      };
    };
    Span whole = in_blocks(trips_per_block(), [&](kir::Value first, kir::Value end) {
      return emit_trips(site, loops.front(), first, end, start, inner);
    });
    // The totals of many blocks make a long sum in turn.
    const int64_t large_block = trips_per_block() * trips_per_block();
    if (!provably_le(loops.front().trips(), large_block)) whole = in_blocks(large_block, whole);
    return whole(site.builder().index(0), site.value(loops.front().trips()));
  }

  /// Loads what earlier passes kept of this element, and stores what this one keeps.
  void share_kept_values(Site& site, size_t number, int rows_per_vector) {
    Size place = 0;
    for (const Loop& loop : nest_.row) place = place * loop.extent() + loop.variable;
    if (rows_per_vector > 1) place = place * rows_per_vector + site.lane();
    for (size_t keeper = 0; keeper <= number; ++keeper) {
      for (const Node* node : kept_[keeper]) {
        const DType dtype = accumulator_dtype(node->type().dtype);
        kir::Value& memory = kept_memory_[node];
        if (keeper < number) {
          site.remember(node->result(), std::nullopt,
                        site.load(memory, dtype, place, kir::Motion::none));
          continue;
        }
        if (!memory) memory = frame_.scratch(row_length() * rows_per_vector * byte_width(dtype));
        site.store(memory, dtype, place, elements_.compute(site, node->result(), index_of(*node)));
      }
    }
  }

  bool by_rows_;
  std::vector<std::vector<const Node*>> kept_;  // by the pass that computes them
  std::unordered_map<const Node*, kir::Value> kept_memory_;
};

}  // namespace

Kernel schedule_rows(const Node& fusion, const HostTarget& target,
                     const std::optional<RowRanges>& ranges) {
  RowsSchedule schedule(fusion, target, ranges.has_value());
  return schedule.emit().described(schedule.description());
}

}  // namespace brz
