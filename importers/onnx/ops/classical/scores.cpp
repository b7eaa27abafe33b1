#include "importers/onnx/ops/classical/scores.h"

#include <algorithm>

#include "formulas/formulas.h"
#include "formulas/numbers/special_functions.h"

namespace brz::onnx {

Value as_rows(Value x) {
  return x.rank() == 1 ? unsqueeze(x, {0}) : reshape(x, {x.dim(0), element_count(row_shape(x))});
}

Value feature_rows(const OnnxNode& node, bool keeps_f64) {
  const Value x = node.input_of_min_rank(0, 1);
  if (is_storage(x.dtype())) fail_invalid("its input is {}, but must hold numbers", x.type());
  return as_rows(cast(x, keeps_f64 && x.dtype() == DType::f64 ? DType::f64 : DType::f32));
}

std::vector<double> doubles_of(const Tensor& tensor) {
  std::vector<double> numbers(tensor.count());
  for (int64_t i = 0; i < tensor.count(); ++i) numbers[i] = tensor.double_at(i);
  return numbers;
}

std::vector<double> numbers_of(const OnnxNode& node, const std::string& name) {
  if (node.has(name + "_as_tensor")) return doubles_of(node.tensor(name + "_as_tensor"));
  const AttributeProto* listed = node.find_attribute(name);
  return listed != nullptr ? std::vector<double>(listed->floats.begin(), listed->floats.end())
                           : std::vector<double>();
}

Value table_of(const OnnxNode& node, const std::string& name, DType dtype, const Ints& dims) {
  const std::vector<double> numbers = numbers_of(node, name);
  const Size wanted = element_count(to_shape(dims));
  if (wanted != std::ssize(numbers))
    fail_invalid("'{}' has {} entries, not {}", name, numbers.size(), wanted);
  return constant(node.graph(), Tensor::from_doubles(dtype, dims, numbers));
}

Tensor texts_or_integers(const OnnxNode& node, const std::string& prefix,
                         std::string_view integers) {
  Tensor listed = node.listed_tensor(prefix + "strings", DType::string);
  if (listed.count() == 0) listed = node.listed_tensor(prefix + std::string(integers), DType::i64);
  if (listed.count() == 0) fail_invalid("it needs '{0}strings' or '{0}{1}'", prefix, integers);
  return listed;
}

Value labels_at(const Tensor& labels, Value positions) {
  return gather(constant(positions.graph(), labels), {positions}, 0, false);
}

PostTransform post_transform_of(const OnnxNode& node) {
  const std::initializer_list<std::string_view> names = {"NONE", "SOFTMAX", "LOGISTIC",
                                                         "SOFTMAX_ZERO", "PROBIT"};
  return static_cast<PostTransform>(std::ranges::find(names, node.choice("post_transform", names)) -
                                    names.begin());
}

Value transformed(Value scores, PostTransform transform) {
  switch (transform) {
    case PostTransform::softmax: return softmax(scores, 1);
    case PostTransform::logistic: return logistic(scores);
    case PostTransform::softmax_zero:
      return select(equal(scores, 0), 0, softmax(select(equal(scores, 0), -kInfinity, scores), 1));
    case PostTransform::probit: return normal_quantile(scores);
    case PostTransform::none: break;
  }
  return scores;
}

Value both_classes(Value score, bool is_share, PostTransform transform) {
  const Value is_first = equal(count_to(score.graph(), 2), 0);
  const Value both = select(is_first, is_share ? 1 - score : -score, score);
  return transformed(both, transform);
}

}  // namespace brz::onnx
