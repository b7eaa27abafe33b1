// A fusion seen as the maker of a matrix, row by row: its rows are the places on all axes but the
// last.
#pragma once

#include <optional>

#include "compiler/cpu/schedules.h"

namespace brz {

class RowStage {
 public:
  /// Nothing unless the fusion's kernel can make any range of rows.
  static std::optional<RowStage> of(const Node& fusion, const HostTarget& target);

  const Node& fusion() const { return *fusion_; }
  Size rows() const;
  const Size& columns() const { return maker().type().shape.back(); }
  /// The rows of each matrix, for a product with a batch.
  std::optional<Size> matrix_rows() const;
  Size matrices() const;
  /// The number of rows that it makes best at a time.
  int64_t granule() const;
  /// The estimated bytes of the matrix that all rows are multiplied by; 0 if there is none.
  int64_t weight_bytes() const;

  /// The depthwise convolution whose rows also need their neighbours in the operand, or null.
  const Node* window() const { return is_window_ ? product_ : nullptr; }
  /// Whether its one result holds these rows in order.
  bool writes_rows() const;
  /// Whether it reads the operand only by rows of this length, and only those that it needs.
  bool reads_rows(size_t operand, const Size& length) const;

  Kernel schedule(const RowRanges& ranges) const;

 private:
  RowStage(const Node& fusion, const HostTarget& target) : fusion_(&fusion), target_(&target) {}
  const Node& maker() const { return product_ != nullptr ? *product_ : *fusion_; }

  const Node* fusion_;
  const HostTarget* target_;
  const Node* product_ = nullptr;
  bool is_window_ = false;
};

}  // namespace brz
