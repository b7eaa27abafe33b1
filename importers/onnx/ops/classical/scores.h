// What the models of ai.onnx.ml share: their rows, their labels, and what they do to their scores.
#pragma once

#include "importers/onnx/node.h"

namespace brz::onnx {

/// As `[rows, features]`. A vector is one row.
Value as_rows(Value x);
/// The first input in that form, in f32, or with `keeps_f64` in f64 if it has that type.
Value feature_rows(const OnnxNode& node, bool keeps_f64 = false);

std::vector<double> doubles_of(const Tensor& tensor);
/// A list of numbers, which may come as the tensor `name_as_tensor`. It is empty if it is absent.
std::vector<double> numbers_of(const OnnxNode& node, const std::string& name);
/// The same as a constant. Throws unless they fill `dims`.
Value table_of(const OnnxNode& node, const std::string& name, DType dtype, const Ints& dims);

/// The attribute `prefix` + `strings`, or else `prefix` + `integers`. Throws if both are empty.
Tensor texts_or_integers(const OnnxNode& node, const std::string& prefix,
                         std::string_view integers);
/// `labels[positions]`.
Value labels_at(const Tensor& labels, Value positions);

enum class PostTransform : uint8_t { none, softmax, logistic, softmax_zero, probit };

/// From the attribute's name for it.
PostTransform post_transform_of(const OnnxNode& node);
Value transformed(Value scores, PostTransform transform);
/// The two columns of a binary model that has one score. The first is `1 - score` if the score is a
/// share, and `-score` otherwise.
Value both_classes(Value score, bool is_share, PostTransform transform);

}  // namespace brz::onnx
