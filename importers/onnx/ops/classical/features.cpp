// The ops of the domain ai.onnx.ml that prepare features.
#include <algorithm>
#include <cmath>

#include "formulas/formulas.h"
#include "formulas/lookup.h"
#include "formulas/reductions.h"
#include "importers/onnx/ops/classical/scores.h"
#include "importers/onnx/rules.h"
#include "ir/strings.h"

namespace brz::onnx {
namespace {

Value binarize(const OnnxNode& node) {
  const Value x = node.input(0);
  return cast(as_float(x) > node.real("threshold", 0), x.dtype());
}

/// A vector counts as one row.
Value extract_features(const OnnxNode& node) {
  const Value x = node.input_of_min_rank(0, 1);
  const Value indices = flattened(node.input(1));
  const Value rows = x.rank() == 1 ? unsqueeze(x, {0}) : x;
  return pick(rows, rows.rank() - 1, indices);
}

/// Whichever form of the keys or the values the node has.
Tensor label_table(const OnnxNode& node, const std::string& role) {
  if (node.has(role + "_tensor")) return node.tensor(role + "_tensor");
  if (node.has(role + "_strings")) return node.listed_tensor(role + "_strings", DType::string);
  if (node.has(role + "_floats")) return node.listed_tensor(role + "_floats", DType::f32);
  if (!node.has(role + "_int64s")) fail_invalid("its {} are missing", role);
  return node.listed_tensor(role + "_int64s", DType::i64);
}

Tensor default_label(const OnnxNode& node, DType dtype) {
  if (node.has("default_tensor")) return node.tensor("default_tensor").reshaped({1});
  if (is_float(dtype)) return Tensor::from_doubles(dtype, {1}, {node.real("default_float", -0.0F)});
  if (is_integer(dtype)) return Tensor::from_ints(dtype, {1}, {node.integer("default_int64", -1)});
  return string_tensor({1}, {std::string(node.text("default_string", "_Unused"))});
}

/// The first version maps classes to their positions, or back.
std::pair<Tensor, Tensor> keys_and_values(const OnnxNode& node) {
  if (!node.has("classes_strings")) return {label_table(node, "keys"), label_table(node, "values")};
  const Tensor classes = node.listed_tensor("classes_strings", DType::string);
  const Tensor positions = Tensor::from_ints(DType::i64, classes.dims(), all_axes(classes.count()));
  return node.input(0).dtype() == DType::string ? std::pair(classes, positions)
                                                : std::pair(positions, classes);
}

Value mapped(const OnnxNode& node, const Tensor& keys, const Tensor& values) {
  if (keys.count() != values.count()) {
    fail_invalid("it has {} keys, but {} values", keys.count(), values.count());
  }
  const Value labels = concat({constant(node.graph(), values.reshaped({values.count()})),
                               constant(node.graph(), default_label(node, values.dtype()))},
                              0);
  return gather(labels, {position_among(keys, node.input(0))}, 0, false);
}

Value encode_labels(const OnnxNode& node) {
  const auto [keys, values] = keys_and_values(node);
  return mapped(node, keys, values);
}

Value map_categories(const OnnxNode& node) {
  const Tensor texts = node.listed_tensor("cats_strings", DType::string);
  const Tensor numbers = node.listed_tensor("cats_int64s", DType::i64);
  return node.input(0).dtype() == DType::string ? mapped(node, texts, numbers)
                                                : mapped(node, numbers, texts);
}

Value encode_one_hot(const OnnxNode& node) {
  const Tensor categories = texts_or_integers(node, "cats_", "int64s");
  const Value x = node.input(0);
  const Value place = position_among(categories, is_float(x.dtype()) ? cast(x, DType::i64) : x);
  if (!node.flag("zeros", true))
    check_all(place < categories.count(), "an input is none of its categories, and 'zeros' is 0");
  return cast(equal(unsqueeze(cast(place, DType::i32), {-1}),
                    cast(count_to(node.graph(), categories.count()), DType::i32)),
              DType::f32);
}

/// A list with one number for all features of `x`, or one for each.
Value per_feature(const OnnxNode& node, Value x, std::string_view name, DType listed) {
  const Value numbers = cast(constant(node.graph(), node.listed_tensor(name, listed)), x.dtype());
  if (numbers.dim(0) == 1) return numbers;
  require_equal(
      node.graph(), x.dim(-1), numbers.dim(0),
      fmt::format("'{}' has {} entries, but needs one for each feature", name, numbers.dim(0)));
  return broadcast_to(numbers, x.shape());
}

Value scale_features(const OnnxNode& node) {
  Value x = node.input_of_min_rank(0, 1);
  if (x.dtype() != DType::f64) x = cast(x, DType::f32);
  if (node.has("offset")) x = x - per_feature(node, x, "offset", DType::f32);
  if (node.has("scale")) x = x * per_feature(node, x, "scale", DType::f32);
  return cast(x, DType::f32);
}

Value impute(const OnnxNode& node) {
  const Value x = node.input_of_min_rank(0, 1);
  if (!is_float(x.dtype())) {
    const Value replaced = size_value(node.graph(), node.integer("replaced_value_int64", 0));
    return select(equal(cast(x, DType::i64), replaced),
                  per_feature(node, x, "imputed_value_int64s", DType::i64), x);
  }
  const float replaced = node.real("replaced_value_float", 0);
  return select(std::isnan(replaced) ? is_nan(x) : equal(x, replaced),
                per_feature(node, x, "imputed_value_floats", DType::f32), x);
}

/// A row whose norm is 0 stays as it is.
Value normalize_rows(const OnnxNode& node) {
  const Value x = cast(node.input_of_min_rank(0, 1), DType::f32);
  const std::string_view kind = node.choice("norm", {"MAX", "L1", "L2"});
  Value norm = kind == "MAX" ? reduce(x, Op::max, {-1}, true)
                             : reduce(kind == "L1" ? abs(x) : square(x), Op::add, {-1}, true);
  if (kind == "L2") norm = sqrt(norm);
  return x / select(equal(norm, 0), 1, norm);
}

/// Each input is cut, or filled up with zeros, to its number of features.
Value join_features(const OnnxNode& node) {
  const Ints widths = node.integers("inputdimensions");
  if (std::ssize(widths) != node.input_count() || widths.empty() || std::ranges::min(widths) < 0)
    fail_invalid("'inputdimensions' is [{}], but it has {} inputs", join(widths),
                 node.input_count());
  Values parts;
  for (int64_t i = 0; i < node.input_count(); ++i) {
    const Value rows = as_rows(cast(node.input_of_min_rank(i, 1), DType::f32));
    parts.push_back(reshape(pad_or_crop(rows, 0, {0, 0}, {0, widths[i] - rows.dim(1)}),
                            {rows.dim(0), widths[i]}));
  }
  return concat(parts, 1);
}

}  // namespace

Rules feature_rules() {
  return {
      {"ai.onnx.ml.ArrayFeatureExtractor", extract_features},
      {"ai.onnx.ml.Binarizer", binarize},
      {"ai.onnx.ml.CategoryMapper", map_categories},
      {"ai.onnx.ml.FeatureVectorizer", join_features},
      {"ai.onnx.ml.Imputer", impute},
      {"ai.onnx.ml.LabelEncoder", encode_labels},
      {"ai.onnx.ml.Normalizer", normalize_rows},
      {"ai.onnx.ml.OneHotEncoder", encode_one_hot},
      {"ai.onnx.ml.Scaler", scale_features},
  };
}

}  // namespace brz::onnx
