// ai.onnx.ml's TreeEnsemble. Every row goes down every tree in one loop, a level per iteration.
#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include "formulas/formulas.h"
#include "formulas/lookup.h"
#include "importers/onnx/rules.h"

namespace brz::onnx {
namespace {

// How a feature compares with a split. A node takes its true branch for a set of these.
constexpr int kLess = 1;
constexpr int kEqual = 2;
constexpr int kGreater = 4;
constexpr int kMissing = 8;

constexpr int64_t kMembership = 6;
constexpr std::array<int64_t, kMembership + 1> kOutcomesOfMode = {
    kLess | kEqual, kLess, kGreater | kEqual, kGreater, kEqual, kLess | kGreater | kMissing,
    kEqual};

Ints checked_list(Ints values, std::string_view name, int64_t length, int64_t limit) {
  if (std::ssize(values) != length) {
    fail_invalid("'{}' has {} entries, not {}", name, values.size(), length);
  }
  for (const int64_t value : values) {
    if (value < 0 || value >= limit) fail_invalid("{} is out of range in '{}'", value, name);
  }
  return values;
}

/// A row's place in a tree is a node's position, or a leaf's plus the number of nodes.
class Forest {
 public:
  Forest(const OnnxNode& node, int64_t leaves)
      : splits_(node.tensor("nodes_splits")), count_(splits_.count()) {
    const auto list = [&](const std::string& name, int64_t limit) {
      return checked_list(node.integers(name), name, count_, limit);
    };
    features_ = list("nodes_featureids", kMaxSymbolValue);
    for (const std::string side : {"nodes_false", "nodes_true"}) {
      const Ints is_leaf = list(side + "leafs", 2);
      const Ints children = list(side + "nodeids", std::max(count_, leaves));
      for (int64_t i = 0; i < count_; ++i) {
        checked_list({children[i]}, side + "nodeids", 1, is_leaf[i] != 0 ? leaves : count_);
        children_.push_back(children[i] + (is_leaf[i] * count_));
      }
    }
    modes_ =
        checked_list(node.tensor("nodes_modes").to_ints(), "nodes_modes", count_, kMembership + 1);
    const std::string missing = "nodes_missing_value_tracks_true";
    const Ints tracks = node.has(missing) ? list(missing, 2) : Ints(count_, 0);
    for (int64_t i = 0; i < count_; ++i) {
      outcomes_.push_back(kOutcomesOfMode[modes_[i]] | (tracks[i] * kMissing));
    }
    if (std::ranges::count(modes_, kMembership) > 0) members_ = node.tensor("membership_values");
    roots_ = node.integers("tree_roots");
    checked_list(roots_, "tree_roots", std::max<int64_t>(std::ssize(roots_), 1), count_);
    refuse_cycles();
  }

  /// The leaf that each row of x[rows, features] reaches in each tree.
  Value leaves_of(Value x) const {
    Graph& graph = x.graph();
    const Value trees = iota(graph, {DType::i64, {x.dim(0), std::ssize(roots_)}}, 1);
    return loop(scalar(graph, DType::boolean, 1), {look_up(roots_, trees)},
                [&](const Values& state) -> Values {
                  const Value next = descend(x, state[0]);
                  return {reduce(next < count_, Op::bit_or, {0, 1}), next};
                })[0] -
           count_;
  }

 private:
  Value descend(Value x, Value places) const {
    const Value nodes = minimum(places, count_ - 1);
    const Value feature = gather(x, {index_along(places, 0), look_up(features_, nodes)}, 0, false);
    const Value splits = cast(constant(x.graph(), splits_.reshaped({count_})), x.dtype());
    const Value split = gather(splits, {nodes}, 0, false);
    Value outcome =
        select(feature < split, kLess,
               select(feature > split, kGreater, scalar(x.graph(), DType::i64, kEqual)));
    if (members_) {
      outcome = select(equal(look_up(modes_, nodes), kMembership),
                       cast(is_member(feature, nodes), DType::i64) * kEqual, outcome);
    }
    outcome = select(is_nan(feature), kMissing, outcome);
    const Value side = cast(not_equal(outcome & look_up(outcomes_, nodes), 0), DType::i64);
    return select(places < count_, look_up(children_, side * count_ + nodes), places);
  }

  /// The sets are listed in the order of their nodes, each ended by a NaN.
  Value is_member(Value feature, Value nodes) const {
    const Tensor& members = *members_;
    std::map<double, int64_t> last;
    for (int64_t i = 0; i < members.count(); ++i) {
      if (!std::isnan(members.double_at(i))) last[members.double_at(i)] = i;
    }
    const int64_t choices = members.count() + 1;
    Ints pairs;
    for (int64_t node = 0, next = 0; node < count_; ++node) {
      if (modes_[node] != kMembership) continue;
      if (next >= members.count()) fail_invalid("'membership_values' has too few sets");
      for (; next < members.count() && !std::isnan(members.double_at(next)); ++next) {
        pairs.push_back((node * choices) + last[members.double_at(next)]);
      }
      ++next;
    }
    return position_among(Tensor::from_ints(DType::i64, {std::ssize(pairs)}, pairs),
                          nodes * choices + position_among(members, feature)) < pairs.size();
  }

  void refuse_cycles() const {
    Ints parents(count_);
    for (const int64_t child : children_) {
      if (child < count_) ++parents[child];
    }
    Ints order;
    for (int64_t node = 0; node < count_; ++node) {
      if (parents[node] == 0) order.push_back(node);
    }
    for (size_t next = 0; next < order.size(); ++next) {
      for (const int64_t child : {children_[order[next]], children_[count_ + order[next]]}) {
        if (child < count_ && --parents[child] == 0) order.push_back(child);
      }
    }
    if (std::ssize(order) != count_) fail_invalid("its trees have a cycle");
  }

  Tensor splits_;
  int64_t count_;  // of nodes
  Ints features_;
  Ints modes_;
  Ints outcomes_;
  Ints children_;  // the places that the false branches lead to, and then the true ones
  Ints roots_;
  std::optional<Tensor> members_;
};

/// A target that no leaf adds to is 0.
Value aggregate(const OnnxNode& node, Value weights, Value targets, int64_t target_count) {
  const auto combined = [&](Value updates, Op combine, double start) {
    return scatter(full(node.graph(), {updates.dtype(), {weights.dim(0), target_count}}, start),
                   updates, {index_along(targets, 0), targets}, 0, false, combine);
  };
  const auto extreme = [&](Op combine, double start) {
    const Value reached = full(node.graph(), {DType::boolean, targets.shape()}, 1);
    return select(combined(reached, Op::bit_or, 0), combined(weights, combine, start), 0);
  };
  switch (const int64_t function = node.integer("aggregate_function", 1)) {
    case 0: return combined(weights, Op::add, 0) / weights.dim(1).constant();
    case 1: return combined(weights, Op::add, 0);
    case 2: return extreme(Op::min, kInfinity);
    case 3: return extreme(Op::max, -kInfinity);
    default: fail_invalid("{} is no aggregate_function", function);
  }
}

Value transform(const OnnxNode& node, Value scores) {
  switch (const int64_t function = node.integer("post_transform", 0)) {
    case 0: return scores;
    case 1: return softmax(scores, 1);
    case 2: return logistic(scores);
    case 3:
      return select(equal(scores, 0), 0, softmax(select(equal(scores, 0), -kInfinity, scores), 1));
    case 4: fail_unsupported("the post_transform PROBIT is not supported");
    default: fail_invalid("{} is no post_transform", function);
  }
}

Value tree_ensemble(const OnnxNode& node) {
  const Value x = widen(node.input_of_rank(0, 2));
  if (!is_float(x.dtype())) fail_invalid("its input is {}, but must hold floats", x.type());
  const Tensor listed = node.tensor("leaf_weights");
  const int64_t target_count = node.integer("n_targets");
  const Ints targets =
      checked_list(node.integers("leaf_targetids"), "leaf_targetids", listed.count(), target_count);
  const Value leaves = Forest(node, listed.count()).leaves_of(x);
  const Value weights = cast(constant(node.graph(), listed.reshaped({listed.count()})), x.dtype());
  const Value scores =
      aggregate(node, gather(weights, {leaves}, 0, false), look_up(targets, leaves), target_count);
  return cast(transform(node, scores), node.input(0).dtype());
}

}  // namespace

Rules tree_rules() { return {{"ai.onnx.ml.TreeEnsemble", tree_ensemble}}; }

}  // namespace brz::onnx
