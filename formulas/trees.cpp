#include "formulas/trees.h"

#include <algorithm>
#include <array>

#include "formulas/formulas.h"
#include "formulas/tree_keys.h"
#include "ir/tree_tables.h"

namespace brz {
namespace {

double neutral_of(Op combine) {
  if (combine == Op::add) return 0;
  return combine == Op::min ? kInfinity : -kInfinity;
}

/// Lays a forest out as ir/tree_tables.h says.
class Tables {
 public:
  Tables(const Forest& forest, DType dtype, Op combine)
      : keys(dtype),
        forest_(forest),
        dtype_(dtype),
        combine_(combine),
        visits_(forest.nodes.size()) {
    for (const int64_t root : forest.roots) add_tree(root);
  }

  int64_t targets() const { return forest_.targets * spacing(); }

  /// All operands but the keys.
  Values constants(Graph& graph) {
    const int64_t count = std::ssize(leaves_);
    if (count > INT32_MAX) fail_unsupported("its trees have more than {} nodes", INT32_MAX);
    Ints fields;
    for (int64_t& column : fields_[trees::kColumn]) column = keys.position_of(column);
    for (const Ints& field : fields_) fields.insert(fields.end(), field.begin(), field.end());
    for (int64_t& start : starts_) start = std::min(start, targets() - width_);
    return {constant(graph, Tensor::from_ints(keys.dtype(), {trees::kFieldCount, count}, fields)),
            constant_vector(graph, DType::i32, roots_), constant(graph, weights()),
            constant_vector(graph, DType::i32, starts_)};
  }

  TreeKeys keys;

 private:
  struct Visit {
    size_t tree = 0;  // counted from 1: the last that reached the node
    bool is_open = false;
    KeySplit split;
    int64_t children = 0;  // where the pair of its first test lies
  };

  /// For a minimum or maximum, each target is followed by one that is 0 if any leaf had it.
  int64_t spacing() const { return combine_ == Op::add ? 1 : 2; }
  bool is_leaf(int64_t node) const { return forest_.nodes[node].test == TreeTest::none; }

  /// Converters write a set as a chain of tests that lead to one node.
  TreeNode with_whole_set(int64_t position) const {
    TreeNode node = forest_.nodes[position];
    for (size_t links = 0; node.test == TreeTest::among; ++links) {
      const TreeNode& next = forest_.nodes[node.if_false];
      if (next.test != node.test || next.feature != node.feature || next.if_true != node.if_true)
        break;
      if (links == forest_.nodes.size()) fail_invalid("its trees have a cycle");
      node.members.insert(node.members.end(), next.members.begin(), next.members.end());
      node.missing_is_true = node.missing_is_true || next.missing_is_true;
      node.if_false = next.if_false;
    }
    return node;
  }

  /// The tree's inner nodes, each before its children.
  Ints inner_nodes(int64_t root) {
    Ints order;
    std::vector<std::pair<int64_t, bool>> stack = {{root, false}};  // true for the way back
    while (!stack.empty()) {
      const auto [node, is_done] = stack.back();
      stack.pop_back();
      if (is_leaf(node)) continue;
      Visit& visit = visits_[node];
      if (is_done) {
        visit.is_open = false;
        order.push_back(node);
      } else if (visit.is_open) {
        fail_invalid("its trees have a cycle");
      } else if (visit.tree != roots_.size()) {
        visit = {roots_.size(), true, keys.split_of(with_whole_set(node))};
        stack.insert(stack.end(),
                     {{node, true}, {visit.split.if_none, false}, {visit.split.if_any, false}});
      }
    }
    std::ranges::reverse(order);
    return order;
  }

  void add_tree(int64_t root) {
    roots_.push_back(std::ssize(leaves_));
    const Ints order = inner_nodes(root);
    int64_t next = roots_.back() + 1;
    for (const int64_t node : order)
      visits_[node].children =
          std::exchange(next, next + (2 * std::ssize(visits_[node].split.tests)));
    add_record(root, 0);
    for (const int64_t node : order) {
      const KeySplit& split = visits_[node].split;
      for (size_t test = 1; test < split.tests.size(); ++test) {
        add_record(node, test);
        add_record(split.if_any, 0);
      }
      add_record(split.if_none, 0);
      add_record(split.if_any, 0);
    }

    int64_t lowest = forest_.targets - 1;
    int64_t highest = 0;
    for (const TreeNode* leaf : std::span(leaves_).subspan(roots_.back())) {
      if (leaf == nullptr) continue;
      for (const auto& [target, weight] : leaf->weights) {
        lowest = std::min(lowest, target);
        highest = std::max(highest, target);
      }
    }
    starts_.push_back(lowest * spacing());
    width_ = std::max(width_, (highest + 1 - lowest) * spacing());
  }

  void add_record(int64_t node, size_t number) {
    KeyTest test = {0, keys.largest(), keys.largest()};
    int64_t next = std::ssize(leaves_);
    if (!is_leaf(node)) {
      test = visits_[node].split.tests[number];
      next = visits_[node].children + (2 * static_cast<int64_t>(number));
    }
    fields_[trees::kColumn].push_back(test.column);
    fields_[trees::kMask].push_back(static_cast<int64_t>(test.mask));
    fields_[trees::kThreshold].push_back(static_cast<int64_t>(test.threshold));
    fields_[trees::kNext].push_back(next);
    leaves_.push_back(is_leaf(node) ? &forest_.nodes[node] : nullptr);
  }

  template <class Real>
  void fill(const Tensor& table) const {
    std::fill_n(table.elements<Real>(), table.count(), static_cast<Real>(neutral_of(combine_)));
    size_t tree = 0;
    for (int64_t record = 0; record < std::ssize(leaves_); ++record) {
      if (tree + 1 < roots_.size() && record == roots_[tree + 1]) ++tree;
      if (leaves_[record] == nullptr) continue;
      for (const auto& [target, given] : leaves_[record]->weights) {
        Real* place =
            table.elements<Real>() + (record * width_) + (target * spacing()) - starts_[tree];
        const auto weight = static_cast<Real>(given);
        if (combine_ != Op::add) {
          place[0] = combine_ == Op::min ? std::min(*place, weight) : std::max(*place, weight);
          place[1] = 0;
        } else {
          *place += weight;
        }
      }
    }
  }

  Tensor weights() const {
    Tensor table = Tensor::allocate(dtype_, {std::ssize(leaves_), width_});
    if (dtype_ == DType::f32) {
      fill<float>(table);
    } else {
      fill<double>(table);
    }
    return table;
  }

  const Forest& forest_;
  DType dtype_;
  Op combine_;
  std::vector<Visit> visits_;
  std::array<Ints, trees::kFieldCount> fields_;
  std::vector<const TreeNode*> leaves_;  // by record; null for a test
  Ints roots_;
  Ints starts_;
  int64_t width_ = 1;
};

/// Every row goes down every tree in one loop, a level in each trip.
Value descend(const Values& in, int64_t targets, Op combine) {
  Graph& graph = in[trees::kKeys].graph();
  const Shape grid = {in[trees::kKeys].dim(0), in[trees::kRoots].dim(0)};
  const auto step = [&](const Values& state) -> Values {
    const auto field = [&](trees::Field which) {
      return gather(take(in[trees::kNodes], 0, int64_t{which}), {state[0]}, 0, false);
    };
    const Value key =
        gather(in[trees::kKeys], {index_along(state[0], 0), field(trees::kColumn)}, 0, false);
    const Value is_high = (key & field(trees::kMask)) > field(trees::kThreshold);
    const Value next = cast(field(trees::kNext), DType::i32) + cast(is_high, DType::i32);
    return {reduce(next > state[0], Op::bit_or, {0, 1}), next};
  };
  const Value leaves =
      loop(scalar(graph, DType::boolean, 1), {broadcast_to(in[trees::kRoots], grid)}, step)[0];
  const Value weights = gather(in[trees::kWeights], {leaves}, 0, false);
  const Value target =
      unsqueeze(cast(in[trees::kStarts], DType::i64), {1}) + index_along(weights, 2);
  return scatter(full(graph, {weights.dtype(), {grid[0], targets}}, neutral_of(combine)), weights,
                 {index_along(weights, 0), target}, 0, false, combine);
}

}  // namespace

Value evaluate_forest(Value x, const Forest& forest, Op combine) {
  if (forest.roots.empty() || forest.targets == 0)
    return full(x.graph(), {x.dtype(), {x.dim(0), forest.targets}}, 0);
  Tables tables(forest, x.dtype(), combine);
  Values operands = tables.constants(x.graph());
  operands.insert(operands.begin(), stored(tables.keys.keys_of(x)));
  const Attributes attributes =
      with_flag({{"combine", combine}}, "has_masks", tables.keys.has_sets());
  const Value totals = composite(Op::tree_ensemble, attributes, operands, [&](const Values& in) {
    return Values{descend(in, tables.targets(), combine)};
  })[0];
  if (combine == Op::add) return totals;
  const auto every_other = [&](int64_t first) {
    return slice_axis(totals, 1, first, forest.targets, 2);
  };
  return select(equal(every_other(1), 0), every_other(0), 0);
}

}  // namespace brz
