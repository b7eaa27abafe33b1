// The ops of the domain ai.onnx.ml that prepare features.
#include "formulas/formulas.h"
#include "formulas/lookup.h"
#include "formulas/reductions.h"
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

Value encode_labels(const OnnxNode& node) {
  const auto [keys, values] = keys_and_values(node);
  if (keys.count() != values.count()) {
    fail_invalid("it has {} keys, but {} values", keys.count(), values.count());
  }
  const Value labels = concat({constant(node.graph(), values.reshaped({values.count()})),
                               constant(node.graph(), default_label(node, values.dtype()))},
                              0);
  return gather(labels, {position_among(keys, node.input(0))}, 0, false);
}

}  // namespace

Rules feature_rules() {
  return {
      {"ai.onnx.ml.ArrayFeatureExtractor", extract_features},
      {"ai.onnx.ml.Binarizer", binarize},
      {"ai.onnx.ml.LabelEncoder", encode_labels},
  };
}

}  // namespace brz::onnx
