// Turns the tests of trees into comparisons of integers: see ir/tree_tables.h.
#pragma once

#include <map>

#include "formulas/trees.h"

namespace brz {

/// Holds where `(key & mask) > threshold`.
struct KeyTest {
  int64_t column;  // see `TreeKeys::position_of`
  uint64_t mask;
  uint64_t threshold;
};

/// A row goes to `if_any` if one of the tests holds.
struct KeySplit {
  std::vector<KeyTest> tests;
  int64_t if_any;
  int64_t if_none;
};

class TreeKeys {
 public:
  /// `features` is their type: f32 or f64.
  explicit TreeKeys(DType features) : features_(features) {}

  DType dtype() const { return features_ == DType::f32 ? DType::u32 : DType::u64; }
  uint64_t largest() const { return features_ == DType::f32 ? UINT32_MAX : UINT64_MAX; }
  bool has_sets() const { return !set_features_.empty(); }

  /// Adds the columns that the node needs.
  KeySplit split_of(const TreeNode& node);

  // These are for when all splits have been made.
  int64_t position_of(int64_t column) const;
  Value keys_of(Value x) const;

 private:
  uint64_t key_of(double number) const;
  int64_t ordered_column(int64_t feature, bool missing_is_high);
  KeySplit comparison(const TreeNode& node);
  KeySplit membership(const TreeNode& node);
  Value ordered_keys(Value x) const;
  Value set_keys(Value x) const;

  DType features_;

  // The columns whose keys are in the order of a feature, with NaN at one end. They count from 0.
  std::map<std::pair<int64_t, bool>, int64_t> ordered_;
  // The columns that have a bit for each of up to 32 values of a feature. They count from -1 down.
  Ints set_features_;
  std::vector<std::vector<double>> set_members_;
  std::map<int64_t, int64_t> open_sets_;  // by feature, the column that new values go to
  std::map<std::pair<int64_t, uint64_t>, KeyTest> bits_;  // by feature and a value's key
};

}  // namespace brz
