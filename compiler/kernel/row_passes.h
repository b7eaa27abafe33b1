// The part of a map's or a reduction's schedule that is the same on every target.
#pragma once

#include <unordered_map>
#include <vector>

#include "compiler/kernel/loop_nest.h"

namespace brz {

/// Sorts a fusion's work into passes over a row: one for each reduction that needs an earlier one's
/// result, as those of a softmax or a layer norm do. A map has rows of one element and no pass.
class RowPasses {
 public:
  RowPasses(const RowPasses&) = delete;
  RowPasses& operator=(const RowPasses&) = delete;
  virtual ~RowPasses() = default;

 protected:
  struct Pass {
    std::vector<const Node*> reductions;
    std::vector<size_t> results;  // those with one element per element of the row
  };

  RowPasses(const Node& fusion, const HostTarget* cpu);  // null for a GPU

  /// Writes all the work of the row that `site` is at.
  void emit_row(Site& site);
  /// Writes only the work of the row's first `count` passes.
  void emit_passes(Site& site, size_t count);

  /// Calls `visit_element` on each element of the row, and gives the reductions' totals.
  virtual kir::Values run_pass(Site& site, size_t number) = 0;
  /// Runs `body` once for the row, however many threads work on it.
  virtual void once_per_row(Site& site, const std::function<void()>& body) = 0;

  kir::Values identities(size_t number, int lanes);
  /// Adds the element at `site` to `totals`, but in the lanes that `mask` leaves out, and stores
  /// the pass's results.
  kir::Values visit_element(Site& site, size_t number, kir::Values totals, kir::Value mask = {});
  /// The two halves of `visit_element`.
  kir::Values accumulate(Site& site, size_t number, kir::Values totals, kir::Value mask);
  void store_results(Site& site, size_t number);
  kir::Values combine_all(size_t number, kir::Values totals, const kir::Values& more) const;
  static kir::Value combine(const Node& reduction, kir::Value total, kir::Value more);
  /// Whether the pass should add up its trips in blocks of `trips_per_block`.
  bool sums_in_blocks(size_t number, const Size& trips) const;

  const Index& index_of(const Node& node) const { return survey_.visits.at(&node).index; }
  bool runs_along_row(const Node& node) const;
  Size row_length() const;

  /// In a longer sum, small terms would vanish beside a large total. A GPU's threads each have only
  /// a part of a row.
  int64_t trips_per_block() const { return frame_.on_gpu() ? 1024 : 64; }

  KernelFrame frame_;
  const Region& region_;
  Elements elements_;
  LoopRequest request_;
  Survey survey_;
  LoopNest nest_;
  std::vector<Pass> passes_;

 private:
  Pass& pass(size_t number);

  /// The number of passes that must end before each node can be computed.
  std::unordered_map<const Node*, size_t> stages_;
};

}  // namespace brz
