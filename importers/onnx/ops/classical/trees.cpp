// The tree ensembles of ai.onnx.ml.
#include "formulas/trees.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <unordered_map>

#include "formulas/formulas.h"
#include "importers/onnx/ops/classical/scores.h"
#include "importers/onnx/rules.h"

namespace brz::onnx {
namespace {

struct Mode {
  std::string_view name;
  TreeTest test;
};

/// In the order of TreeEnsemble's numbers for them.
constexpr std::array kModes = {
    Mode{"BRANCH_LEQ", TreeTest::at_most},  Mode{"BRANCH_LT", TreeTest::below},
    Mode{"BRANCH_GTE", TreeTest::at_least}, Mode{"BRANCH_GT", TreeTest::above},
    Mode{"BRANCH_EQ", TreeTest::among},     Mode{"BRANCH_NEQ", TreeTest::not_among},
    Mode{"BRANCH_MEMBER", TreeTest::among}, Mode{"LEAF", TreeTest::none}};
constexpr int64_t kMembership = 6;

void check_length(std::string_view name, size_t given, size_t length) {
  if (given != length) fail_invalid("'{}' has {} entries, not {}", name, given, length);
}

int64_t checked(int64_t value, std::string_view name, int64_t limit) {
  if (value < 0 || value >= limit) fail_invalid("{} is out of range in '{}'", value, name);
  return value;
}

Ints list_of(const OnnxNode& node, const std::string& name, size_t length) {
  Ints values = length == 0 ? node.integers(name, {}) : node.integers(name);
  check_length(name, values.size(), length);
  return values;
}

/// What both forms say of a test in the same way.
std::vector<TreeNode> tests_of(const OnnxNode& node, const Ints& modes,
                               const std::vector<double>& thresholds, const Size& features) {
  const std::string missing = "nodes_missing_value_tracks_true";
  const bool has_tracks = !node.integers(missing, {}).empty();
  const Ints tracks = has_tracks ? list_of(node, missing, modes.size()) : Ints(modes.size());
  const Ints read = list_of(node, "nodes_featureids", modes.size());
  std::vector<TreeNode> nodes(modes.size());
  for (size_t i = 0; i < nodes.size(); ++i) {
    TreeNode& each = nodes[i];
    each.test = kModes[modes[i]].test;
    if (each.test == TreeTest::none) continue;
    each.feature = checked(read[i], "nodes_featureids",
                           features.is_constant() ? features.constant() : INT32_MAX);
    each.threshold = thresholds[i];
    each.missing_is_true = tracks[i] != 0;
    if (each.test >= TreeTest::among && modes[i] != kMembership) each.members = {thresholds[i]};
  }
  return nodes;
}

/// The sets are listed in the order of their nodes, each ended by a NaN.
void add_members(const OnnxNode& node, const Ints& modes, std::vector<TreeNode>& nodes) {
  if (std::ranges::count(modes, kMembership) == 0) return;
  const std::vector<double> listed = doubles_of(node.tensor("membership_values"));
  size_t next = 0;
  for (size_t i = 0; i < modes.size(); ++i) {
    if (modes[i] != kMembership) continue;
    if (next >= listed.size()) fail_invalid("'membership_values' has too few sets");
    while (next < listed.size() && !std::isnan(listed[next]))
      nodes[i].members.push_back(listed[next++]);
    ++next;
  }
}

/// TreeEnsemble lists its tests and its leaves apart, and refers to each by its position.
Forest forest_by_positions(const OnnxNode& node, const Size& features) {
  const std::vector<double> splits = doubles_of(node.tensor("nodes_splits"));
  const std::vector<double> weights = doubles_of(node.tensor("leaf_weights"));
  const Ints modes = node.tensor("nodes_modes").to_ints();
  check_length("nodes_modes", modes.size(), splits.size());
  for (const int64_t mode : modes) checked(mode, "nodes_modes", kMembership + 1);
  Forest forest{tests_of(node, modes, splits, features), node.integers("tree_roots"),
                node.integer("n_targets")};
  add_members(node, modes, forest.nodes);
  if (forest.roots.empty()) fail_invalid("'tree_roots' has 0 entries, not 1");
  for (const int64_t root : forest.roots) checked(root, "tree_roots", std::ssize(splits));
  for (const auto& [side, child] :
       {std::pair<std::string, int64_t TreeNode::*>("nodes_false", &TreeNode::if_false),
        {"nodes_true", &TreeNode::if_true}}) {
    const std::string ids = side + "nodeids";
    const std::string kinds = side + "leafs";
    const Ints is_leaf = list_of(node, kinds, splits.size());
    const Ints children = list_of(node, ids, splits.size());
    for (size_t i = 0; i < splits.size(); ++i) {
      forest.nodes[i].*child =
          checked(is_leaf[i], kinds, 2) != 0
              ? std::ssize(splits) + checked(children[i], ids, std::ssize(weights))
              : checked(children[i], ids, std::ssize(splits));
    }
  }
  const Ints targets = list_of(node, "leaf_targetids", weights.size());
  for (size_t i = 0; i < weights.size(); ++i)
    forest.nodes.push_back(
        {.weights = {{checked(targets[i], "leaf_targetids", forest.targets), weights[i]}}});
  return forest;
}

/// The older ops name each node by its tree's number and its own.
class NodeNames {
 public:
  NodeNames(Ints trees, Ints ids) : trees_(std::move(trees)), ids_(std::move(ids)) {
    for (size_t i = 0; i < ids_.size(); ++i) {
      const auto [tree, is_new] = positions_.try_emplace(trees_[i]);
      if (is_new) roots.push_back(static_cast<int64_t>(i));
      tree->second.emplace_back(ids_[i], i);
    }
    for (const int64_t root : roots) {
      auto& nodes = positions_[trees_[root]];
      std::ranges::sort(nodes);
      const auto twin = std::ranges::adjacent_find(nodes, {}, &Entry::first);
      if (twin != nodes.end())
        fail_invalid("tree {} has the node {} twice", trees_[root], twin->first);
    }
  }

  int64_t tree_of(size_t position) const { return trees_[position]; }

  int64_t find(int64_t tree, int64_t id, std::string_view listed_in) const {
    if (const auto nodes = positions_.find(tree); nodes != positions_.end()) {
      const auto found = std::ranges::lower_bound(nodes->second, id, {}, &Entry::first);
      if (found != nodes->second.end() && found->first == id) return found->second;
    }
    fail_invalid("'{}' names the node {} of tree {}, which is missing", listed_in, id, tree);
  }

  Ints roots;  // the first node of each tree

 private:
  using Entry = std::pair<int64_t, int64_t>;  // a node's number and its position

  Ints trees_;
  Ints ids_;
  std::unordered_map<int64_t, std::vector<Entry>> positions_;  // by tree
};

Ints named_modes(const OnnxNode& node) {
  Ints modes;
  const AttributeProto* listed = node.find_attribute("nodes_modes");
  if (listed == nullptr) fail_invalid("the attribute 'nodes_modes' is missing");
  for (const std::string_view name : listed->strings) {
    modes.push_back(std::ranges::find(kModes, name, &Mode::name) - kModes.begin());
    if (modes.back() == std::ssize(kModes) || modes.back() == kMembership)
      fail_invalid("'{}' is none of the 'nodes_modes'", name);
  }
  return modes;
}

/// `leaves` is the prefix of the attributes that hold the weights: "class" or "target".
Forest forest_by_names(const OnnxNode& node, const Size& features, const std::string& leaves,
                       int64_t targets) {
  const Ints modes = named_modes(node);
  const std::vector<double> thresholds = numbers_of(node, "nodes_values");
  check_length("nodes_values", thresholds.size(), modes.size());
  const NodeNames names(list_of(node, "nodes_treeids", modes.size()),
                        list_of(node, "nodes_nodeids", modes.size()));
  Forest forest{tests_of(node, modes, thresholds, features), names.roots, targets};
  const Ints if_true = list_of(node, "nodes_truenodeids", modes.size());
  const Ints if_false = list_of(node, "nodes_falsenodeids", modes.size());
  for (size_t i = 0; i < modes.size(); ++i) {
    if (forest.nodes[i].test == TreeTest::none) continue;
    forest.nodes[i].if_true = names.find(names.tree_of(i), if_true[i], "nodes_truenodeids");
    forest.nodes[i].if_false = names.find(names.tree_of(i), if_false[i], "nodes_falsenodeids");
  }
  const std::vector<double> weights = numbers_of(node, leaves + "_weights");
  const std::string ids = leaves + "_ids";
  const std::string node_ids = leaves + "_nodeids";
  const Ints trees = list_of(node, leaves + "_treeids", weights.size());
  const Ints nodes = list_of(node, node_ids, weights.size());
  const Ints columns = list_of(node, ids, weights.size());
  for (size_t i = 0; i < weights.size(); ++i) {
    // Some converters give inner nodes weights too, which are never reached.
    forest.nodes[names.find(trees[i], nodes[i], node_ids)].weights.emplace_back(
        checked(columns[i], ids, targets), weights[i]);
  }
  return forest;
}

/// `function` counts as TreeEnsemble's attribute does: average, sum, minimum, maximum.
Value aggregate(Value x, const Forest& forest, int64_t function) {
  if (function < 0 || function > 3) fail_invalid("{} is no aggregate_function", function);
  if (forest.targets < 0 || forest.targets > INT32_MAX)
    fail_invalid("it cannot have {} targets", forest.targets);
  const Value totals =
      evaluate_forest(x, forest, std::array{Op::add, Op::add, Op::min, Op::max}[function]);
  return function == 0 ? totals / std::max<size_t>(forest.roots.size(), 1) : totals;
}

Value with_base_values(const OnnxNode& node, Value scores) {
  if (numbers_of(node, "base_values").empty()) return scores;
  return scores + table_of(node, "base_values", scores.dtype(), {scores.dim(1).constant()});
}

Value tree_ensemble(const OnnxNode& node) {
  const Value x = widen(node.input_of_rank(0, 2));
  if (!is_float(x.dtype())) fail_invalid("its input is {}, but must hold floats", x.type());
  const int64_t transform = node.integer("post_transform", 0);
  if (transform < 0 || transform > static_cast<int64_t>(PostTransform::probit))
    fail_invalid("{} is no post_transform", transform);
  const Value scores =
      aggregate(x, forest_by_positions(node, x.dim(1)), node.integer("aggregate_function", 1));
  return cast(transformed(scores, static_cast<PostTransform>(transform)), node.input(0).dtype());
}

Value regressor(const OnnxNode& node) {
  const Value x = feature_rows(node, true);
  const std::string_view name = node.choice("aggregate_function", {"SUM", "AVERAGE", "MIN", "MAX"});
  const std::array<std::string_view, 4> functions = {"AVERAGE", "SUM", "MIN", "MAX"};
  const Value scores =
      aggregate(x, forest_by_names(node, x.dim(1), "target", node.integer("n_targets", 1)),
                std::ranges::find(functions, name) - functions.begin());
  return cast(transformed(with_base_values(node, scores), post_transform_of(node)), DType::f32);
}

/// With two labels, converters give weights to one class alone, and mean the second by it.
Values binary_classifier(const OnnxNode& node, Value x, Forest forest, const Tensor& labels) {
  bool is_share = true;
  for (TreeNode& leaf : forest.nodes) {
    for (auto& [target, weight] : leaf.weights) {
      target = 0;
      is_share = is_share && weight >= 0;
    }
  }
  forest.targets = 1;
  Value score = aggregate(x, forest, 1);
  if (const std::vector<double> base = numbers_of(node, "base_values"); !base.empty())
    score = score + base.front();
  const PostTransform transform = post_transform_of(node);
  // Log odds may happen to be all positive.
  is_share = is_share && transform != PostTransform::logistic;
  const Value is_second = take(score, 1, 0) > (is_share ? 0.5 : 0);
  return {labels_at(labels, cast(is_second, DType::i64)),
          cast(both_classes(score, is_share, transform), DType::f32)};
}

Values classifier(const OnnxNode& node) {
  const Value x = feature_rows(node, true);
  const Tensor labels = texts_or_integers(node, "classlabels_", "int64s");
  Forest forest = forest_by_names(node, x.dim(1), "class", labels.count());
  const Ints classes = node.integers("class_ids", {});
  if (labels.count() == 2 &&
      std::ranges::adjacent_find(classes, std::not_equal_to()) == classes.end())
    return binary_classifier(node, x, std::move(forest), labels);
  const Value scores = with_base_values(node, aggregate(x, forest, 1));
  return {labels_at(labels, arg_reduce(scores, Op::max, 1)),
          cast(transformed(scores, post_transform_of(node)), DType::f32)};
}

}  // namespace

Rules tree_rules() {
  return {
      {"ai.onnx.ml.TreeEnsemble", tree_ensemble},
      {"ai.onnx.ml.TreeEnsembleClassifier", classifier},
      {"ai.onnx.ml.TreeEnsembleRegressor", regressor},
  };
}

}  // namespace brz::onnx
