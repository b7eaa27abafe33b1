// Crosses of features: for each example, every way to take one value from each feature.
#include <limits>

#include "formulas/formulas.h"
#include "formulas/ragged/rows.h"
#include "importers/tensorflow/rules.h"
#include "ir/string_ops.h"

namespace brz::tf {
namespace {

struct CrossedFeature {
  Value values;
  Rows rows;
};

/// The indices, values and shapes of the sparse ones come first, and then the dense ones.
std::vector<CrossedFeature> features_of(const TfNode& node) {
  Graph& graph = node.graph();
  const int64_t sparse = node.output_count("N", 0);
  const int64_t dense = std::ssize(node.integers("dense_types", {}));
  const Size batch = dense > 0 ? node.input_of_rank(3 * sparse, 2).dim(0)
                               : to_size(take(node.input_of_rank(2 * sparse, 1), 0, 0));
  std::vector<CrossedFeature> features;
  for (int64_t i = 0; i < sparse; ++i) {
    const Value values = node.input_of_rank(sparse + i, 1);
    check(equal(take(node.input_of_rank(2 * sparse + i, 1), 0, 0), size_value(graph, batch)),
          "the features have different batch sizes");
    features.push_back(
        {values,
         Rows::of_numbers(take(with_shape(node.input(i), {values.dim(0), 2}), 1, 0), batch)});
  }
  for (int64_t i = 0; i < dense; ++i) {
    const Size width = node.input_of_rank(3 * sparse + i, 2).dim(1);
    const Value values = flattened(with_shape(node.input(3 * sparse + i), {batch, width}));
    features.push_back(
        {values, {count_to(graph, batch + 1) * size_value(graph, width), values.dim(0)}});
  }
  return features;
}

Value word(Graph& graph, uint64_t bits) {
  return constant(graph, Tensor::from_ints(DType::u64, {}, {static_cast<int64_t>(bits)}));
}

/// TensorFlow's FingerprintCat64.
Value chained_hash(Value earlier, Value next) {
  const Value factor = word(next.graph(), 0xC6A4A7935BD1E995);
  const auto folded = [](Value x) { return x ^ shift_right(x, 47); };
  return folded(folded((earlier ^ factor ^ (folded(next * factor) * factor)) * factor) * factor);
}

Value hash_of(const TfNode& node, const Values& parts) {
  Value hash = word(node.graph(), node.integer("hash_key"));
  for (const Value part : parts) hash = chained_hash(hash, part);
  const int64_t buckets = node.integer("num_buckets");
  return bitcast(
      apply(Op::rem, hash,
            word(node.graph(), buckets > 0 ? buckets : std::numeric_limits<int64_t>::max())),
      DType::i64);
}

Values cross(const TfNode& node) {
  const std::vector<CrossedFeature> features = features_of(node);
  const bool hashes = node.flag("hashed_output");
  Value counts = size_value(node.graph(), 1);
  for (const CrossedFeature& feature : features) counts = counts * feature.rows.lengths();
  const Rows crosses = Rows::of_lengths(counts);
  // The last feature varies fastest.
  Values parts(features.size());
  Value rest = crosses.column_of_each();
  for (size_t i = features.size(); i-- > 0;) {
    Value values = features[i].values;
    if (hashes) {
      values = values.dtype() == DType::string ? farm_hash(values) : bitcast(values, DType::u64);
    } else if (values.dtype() != DType::string) {
      values = string_cast(values, DType::string);
    }
    const Value length = crosses.spread(features[i].rows.lengths());
    parts[i] =
        pick(values, 0, crosses.spread(features[i].rows.splits) + apply(Op::rem, rest, length));
    rest = rest / length;
  }
  const Value values =
      hashes ? hash_of(node, parts)
             : string_join(side_by_side(parts),
                           full(node.graph(), {DType::i64, {crosses.total}},
                                static_cast<double>(parts.size())),
                           node.op() == "SparseCrossV2" ? node.constant_text(node.input_count() - 1)
                                                        : "_X_");
  return {
      side_by_side({crosses.row_of_each(), crosses.column_of_each()}), values,
      concat({shape_value(node.graph(), {crosses.count()}), unsqueeze(crosses.longest(), {0})}, 0)};
}

}  // namespace

Rules sparse_cross_rules() {
  constexpr std::string_view kOutputs = "output_indices output_values output_shape";
  return {{"SparseCross", cross, kOutputs}, {"SparseCrossV2", cross, kOutputs}};
}

}  // namespace brz::tf
