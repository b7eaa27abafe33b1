// Ensembles of decision trees, as a composite.
#pragma once

#include <utility>
#include <vector>

#include "ir/builder.h"

namespace brz {

enum class TreeTest : uint8_t { at_most, below, at_least, above, among, not_among, none };

struct TreeNode {
  TreeTest test = TreeTest::none;  // as a leaf has
  int64_t feature = 0;
  double threshold = 0;
  std::vector<double> members;   // for `among` and `not_among`
  bool missing_is_true = false;  // whether a NaN passes the test
  // Positions among the forest's nodes. Several nodes may share a child.
  int64_t if_true = 0;
  int64_t if_false = 0;
  std::vector<std::pair<int64_t, double>> weights;  // of a leaf, each after its target
};

struct Forest {
  std::vector<TreeNode> nodes;
  Ints roots;
  int64_t targets = 0;
};

/// Takes each row of `x[rows, features]`, which is f32 or f64, down each tree, and combines the
/// leaves' weights as `[rows, targets]`. A target that no leaf has is 0. Throws if there is a
/// cycle.
Value evaluate_forest(Value x, const Forest& forest, Op combine);

}  // namespace brz
