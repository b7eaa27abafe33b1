// The ops of ai.onnx.ml that take or give maps.
#include "formulas/formulas.h"
#include "formulas/lookup.h"
#include "importers/onnx/ops/classical/scores.h"
#include "importers/onnx/rules.h"
#include "ir/string_ops.h"

namespace brz::onnx {
namespace {

Structures zip_map(const OnnxNode& node) {
  const Tensor labels = texts_or_integers(node, "classlabels_", "int64s");
  const Value rows = feature_rows(node);
  return {Map{constant(node.graph(), labels), with_shape(rows, {rows.dim(0), labels.count()})}};
}

/// `[1, count]`, with each value at its position, but those at `count`, and `fill` elsewhere.
Value placed(Value values, Value positions, int64_t count, Value fill) {
  const Value row = scatter(broadcast_to(fill, {Size(count) + 1}), values, {positions}, 0, false);
  return unsqueeze(slice_axis(row, 0, 0, count), {0});
}

Value vectorize_map(const OnnxNode& node) {
  const auto [keys, values] = node.structure(0).map(node.input_role(0));
  const Tensor words = keys.dtype() == DType::string
                           ? node.listed_tensor("string_vocabulary", DType::string)
                           : node.listed_tensor("int64_vocabulary", DType::i64);
  if (words.count() == 0) fail_invalid("it has no vocabulary for keys of {}", keys.dtype());
  return placed(values, position_among(words, keys), words.count(),
                scalar(node.graph(), values.dtype(), 0));
}

Value cast_map(const OnnxNode& node) {
  const auto [keys, given] = node.structure(0).map(node.input_role(0));
  if (keys.dtype() != DType::i64) fail_invalid("its keys are {}, but must be i64", keys.dtype());
  const std::string_view to = node.choice("cast_to", {"TO_FLOAT", "TO_STRING", "TO_INT64"});
  DType dtype = to == "TO_FLOAT" ? DType::f32 : DType::i64;
  if (to == "TO_STRING") dtype = DType::string;
  const auto converted = [&](Value x) {
    return (x.dtype() == DType::string) != (dtype == DType::string) ? string_cast(x, dtype)
                                                                    : cast(x, dtype);
  };
  if (node.choice("map_form", {"DENSE", "SPARSE"}) == "DENSE")
    return unsqueeze(gather(converted(given), {top_k(keys, 0, keys.dim(0), true)[1]}, 0, false),
                     {0});
  const int64_t count = node.integer("max_map", 1);
  if (count < 1) fail_invalid("'max_map' cannot be {}", count);
  return placed(converted(given), minimum(keys, count), count,
                converted(scalar(node.graph(), DType::f32, 0)));
}

}  // namespace

Rules map_rules() {
  return {
      {"ai.onnx.ml.CastMap", cast_map},
      {"ai.onnx.ml.DictVectorizer", vectorize_map},
      {"ai.onnx.ml.ZipMap", zip_map},
  };
}

}  // namespace brz::onnx
