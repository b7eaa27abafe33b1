// Ops that parse serialized `Example` and `SequenceExample` messages.
#include <algorithm>
#include <array>

#include "formulas/formulas.h"
#include "formulas/ragged/rows.h"
#include "formulas/reductions.h"
#include "importers/tensorflow/rules.h"
#include "importers/tensorflow/tensors.h"
#include "ir/string_ops.h"
#include "ir/text/names.h"

namespace brz::tf {
namespace {

using Keys = std::vector<std::string>;

/// One feature of all examples.
struct Column {
  std::string name;
  FeatureValues found;

  /// The values by example, or by step.
  Rows rows() const { return Rows::of_lengths(maximum(found.counts, 0), found.values.dim(0)); }
  Rows steps() const { return Rows::of_lengths(maximum(found.steps, 0), found.counts.dim(0)); }

  /// Fails the run unless it holds for each example.
  void require(Value holds, const std::string& fault) const {
    const Value culprit = arg_reduce(cast(holds, DType::i32), Op::min, 0);
    check_showing({all_of(holds)},
                  {"example ", culprit, fmt::format(": the feature {} {}", quote(name), fault)});
  }
};

using Columns = std::vector<Column>;

/// The names of the attributes that describe the features of a parser.
struct Schema {
  std::string sparse_types;
  std::string dense_types;
  std::string ragged_types;
  std::string split_types;
  std::string shapes;
};

/// Reads the sparse, dense and ragged features in one pass, and writes their outputs in that order.
class Parser {
 public:
  Parser(const TfNode& node, Schema schema, const std::array<Keys, 3>& keys, bool has_steps = false)
      : node_(node), schema_(std::move(schema)), is_single_(node.input(0).rank() == 0) {
    const Value examples = is_single_ ? unsqueeze(node.input(0), {0}) : node.input_of_rank(0, 1);
    std::vector<Feature> features;
    const std::array types = {schema_.sparse_types, schema_.dense_types, schema_.ragged_types};
    for (size_t form = 0; form < keys.size(); ++form) {
      const Ints listed = node.integers(types[form], {});
      if (listed.size() != keys[form].size())
        fail_invalid("it has {} keys, but {} in '{}'", keys[form].size(), listed.size(),
                     types[form]);
      for (size_t i = 0; i < listed.size(); ++i)
        features.push_back({keys[form][i], to_dtype(listed[i])});
    }
    const std::vector<FeatureValues> found = string_features(examples, features, has_steps);
    auto next = found.begin();
    for (size_t form = 0; form < keys.size(); ++form) {
      for (const std::string& key : keys[form]) columns_[form].push_back({key, *next++});
    }
  }

  /// The defaults of the dense features start at this input.
  Values outputs(int64_t first_default) const {
    Values all = sparse_outputs();
    for (size_t i = 0; i < dense().size(); ++i) {
      const Value fallback = node_.input(first_default + static_cast<int64_t>(i));
      const Shape shape = dense_shape(i);
      const bool varies = !shape.empty() && shape.front() == -1;
      all.push_back(unbatched(varies ? padded_values(dense()[i], shape, fallback)
                                     : fixed_values(dense()[i], shape, fallback)));
    }
    for (const Column& column : ragged()) all.push_back(column.found.values);
    for (size_t i = 0; i < ragged().size(); ++i) all.push_back(as_splits(ragged()[i].rows(), i));
    return all;
  }

  /// `may_lack` has a bool for each dense feature.
  Values outputs_with_steps(Value may_lack) const {
    Values all = sparse_outputs();
    for (size_t i = 0; i < dense().size(); ++i) {
      const Column& column = dense()[i];
      column.require((column.found.steps >= 0) | take(may_lack, 0, static_cast<int64_t>(i)),
                     "is required, but missing");
      all.push_back(unbatched(padded_steps(column, dense_shape(i))));
    }
    for (const Column& column : dense()) all.push_back(unbatched(column.steps().lengths()));
    for (const Column& column : ragged()) all.push_back(column.found.values);
    for (size_t i = 0; i < ragged().size(); ++i) all.push_back(as_splits(ragged()[i].steps(), i));
    for (size_t i = 0; i < ragged().size(); ++i) all.push_back(as_splits(ragged()[i].rows(), i));
    return all;
  }

 private:
  const Columns& dense() const { return columns_[1]; }
  const Columns& ragged() const { return columns_[2]; }
  Value unbatched(Value x) const { return is_single_ ? squeeze(x, {0}) : x; }

  Value as_splits(const Rows& rows, size_t feature) const {
    const Ints types = node_.integers(schema_.split_types);
    if (feature >= types.size()) fail_invalid("'{}' has too few types", schema_.split_types);
    return cast(rows.splits, to_dtype(types[feature]));
  }

  Shape dense_shape(size_t feature) const {
    const AttrDef* listed = node_.find_attribute(schema_.shapes);
    if (listed == nullptr || feature >= listed->shapes.size() || !listed->shapes[feature])
      fail_invalid("the feature {} has no shape", quote(dense()[feature].name));
    return to_shape(*listed->shapes[feature]);
  }

  /// All indices, then all values, then all shapes.
  Values sparse_outputs() const {
    const size_t count = columns_[0].size();
    Values all(3 * count);
    for (size_t i = 0; i < count; ++i) {
      const Column& column = columns_[0][i];
      const Rows rows = column.rows();
      Values indices = {rows.row_of_each(), rows.column_of_each()};
      Values sizes = {size_value(node_.graph(), rows.count()), rows.longest()};
      if (column.found.steps) {
        const Rows steps = column.steps();
        indices = {rows.spread(steps.row_of_each()), rows.spread(steps.column_of_each()),
                   indices[1]};
        sizes = {size_value(node_.graph(), steps.count()), steps.longest(), sizes[1]};
      }
      for (Value& size : sizes) size = unsqueeze(size, {0});
      all[i] = side_by_side({indices.begin() + (is_single_ ? 1 : 0), indices.end()});
      all[count + i] = column.found.values;
      all[2 * count + i] = concat({sizes.begin() + (is_single_ ? 1 : 0), sizes.end()}, 0);
    }
    return all;
  }

  /// Rows of this shape. Where one ends, the elements of `fillers` at the same places follow.
  static Value filled_rows(Value values, const Rows& rows, const Shape& shape, Value fillers) {
    Graph& graph = values.graph();
    const Value columns = count_to(graph, element_count(shape));
    const Value positions = unsqueeze(rows.starts(), {1}) + columns;
    const Value beyond =
        size_value(graph, rows.total) + minimum(columns, size_value(graph, fillers.dim(0) - 1));
    const Value picked = pick(concat({values, fillers}, 0), 0,
                              select(positions < unsqueeze(rows.ends(), {1}), positions, beyond));
    return reshape(picked, joined({rows.count()}, shape));
  }

  static Value fixed_values(const Column& column, const Shape& shape, Value fallback) {
    const Value counts = column.found.counts;
    const Size size = element_count(shape);
    const bool is_required = element_count(fallback.shape()) == 0;
    if (is_required) column.require(counts >= 0, "is required, but missing");
    column.require((counts < 0) | equal(counts, size.constant()),
                   fmt::format("must have {} values", size));
    if (is_required) return reshape(column.found.values, joined(counts.shape(), shape));
    return filled_rows(column.found.values, column.rows(), shape, reshape(fallback, {size}));
  }

  static Value padded_values(const Column& column, Shape shape, Value fill) {
    const int64_t stride = element_count(sub_shape(shape, 1, std::ssize(shape))).constant();
    const Rows rows = column.rows();
    column.require(equal(apply(Op::rem, rows.lengths(), stride), 0),
                   fmt::format("must have a multiple of {} values", stride));
    shape.front() = to_size(rows.longest() / stride, "longest");
    return filled_rows(column.found.values, rows, shape, reshape(fill, {1}));
  }

  static Value padded_steps(const Column& column, const Shape& shape) {
    const Value values = column.found.values;
    const int64_t size = element_count(shape).constant();
    const Rows steps = column.steps();
    const Rows misfits = {steps.splits_after(not_equal(column.found.counts, size)), 0};
    column.require(equal(misfits.lengths(), 0),
                   fmt::format("must have {} values in each step", size));
    return filled_rows(values, {steps.splits * size, values.dim(0)},
                       joined({to_size(steps.longest(), "steps")}, shape),
                       full(values.graph(), {values.dtype(), {1}}, 0));
  }

  const TfNode& node_;
  Schema schema_;
  bool is_single_;
  std::array<Columns, 3> columns_;
};

Schema example_schema() {
  return {"sparse_types", "Tdense", "ragged_value_types", "ragged_split_types", "dense_shapes"};
}

std::array<Keys, 3> keys_from(const TfNode& node, int64_t first) {
  return {node.constant_texts(first), node.constant_texts(first + 1),
          node.constant_texts(first + 2)};
}

Values parse_examples(const TfNode& node) {
  return Parser(node, example_schema(), keys_from(node, 2)).outputs(5);
}

/// Each key is an input of its own.
Values parse_examples_v1(const TfNode& node) {
  std::array<Keys, 3> keys;
  int64_t input = 2;
  for (int64_t i = 0; i < node.integer("Nsparse"); ++i)
    keys[0].push_back(node.constant_text(input++));
  for (int64_t i = 0; i < node.integer("Ndense"); ++i)
    keys[1].push_back(node.constant_text(input++));
  return Parser(node, example_schema(), keys).outputs(input);
}

Values parse_single_example(const TfNode& node) {
  const auto listed = [&](std::string_view name) {
    const AttrDef* keys = node.find_attribute(name);
    return keys != nullptr ? Keys(keys->texts.begin(), keys->texts.end()) : Keys();
  };
  return Parser(node, example_schema(), {listed("sparse_keys"), listed("dense_keys")}).outputs(1);
}

Values parse_sequence_examples(const TfNode& node) {
  const auto schema = [](const std::string& part, std::string dense_types) -> Schema {
    return {part + "_sparse_types", std::move(dense_types), part + "_ragged_value_types",
            part + "_ragged_split_types", part + "_dense_shapes"};
  };
  Values all = Parser(node, schema("context", "Tcontext_dense"), keys_from(node, 2)).outputs(9);
  const Parser lists(node, schema("feature_list", "feature_list_dense_types"), keys_from(node, 5),
                     /*has_steps=*/true);
  std::ranges::copy(lists.outputs_with_steps(flattened(node.input(8))), std::back_inserter(all));
  return all;
}

}  // namespace

Rules example_rules() {
  constexpr std::string_view kOutputs =
      "sparse_indices#sparse_types sparse_values#sparse_types sparse_shapes#sparse_types "
      "dense_values#Tdense ragged_values#ragged_value_types ragged_row_splits";
  constexpr std::string_view kSequenceOutputs =
      "context_sparse_indices*Ncontext_sparse context_sparse_values*Ncontext_sparse "
      "context_sparse_shapes*Ncontext_sparse context_dense_values#Tcontext_dense "
      "context_ragged_values#context_ragged_value_types "
      "context_ragged_row_splits#context_ragged_value_types "
      "feature_list_sparse_indices*Nfeature_list_sparse "
      "feature_list_sparse_values*Nfeature_list_sparse "
      "feature_list_sparse_shapes*Nfeature_list_sparse "
      "feature_list_dense_values*Nfeature_list_dense "
      "feature_list_dense_lengths*Nfeature_list_dense "
      "feature_list_ragged_values#feature_list_ragged_value_types "
      "feature_list_ragged_outer_splits#feature_list_ragged_value_types "
      "feature_list_ragged_inner_splits";
  return {
      {"ParseExample", parse_examples_v1, kOutputs},
      {"ParseExampleV2", parse_examples, kOutputs},
      {"ParseSequenceExampleV2", parse_sequence_examples, kSequenceOutputs},
      {"ParseSingleExample", parse_single_example, kOutputs},
  };
}

}  // namespace brz::tf
