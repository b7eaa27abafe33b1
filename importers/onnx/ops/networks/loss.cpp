// Classification losses.
#include "formulas/formulas.h"
#include "importers/onnx/rules.h"

namespace brz::onnx {
namespace {

Value negative_log_likelihood(const OnnxNode& node, Value log_probabilities) {
  const Value scores = widen(log_probabilities);
  Shape samples = scores.shape();
  samples.erase(samples.begin() + 1);
  Value labels = with_shape(cast(node.input(1), DType::i64), samples);
  Value counts = full(node.graph(), {DType::boolean, samples}, 1);
  if (node.has("ignore_index")) {
    counts = not_equal(labels, size_value(node.graph(), node.integer("ignore_index")));
    labels = select(counts, labels, 0);
  }
  Values positions;
  for (int64_t axis = 0; axis < labels.rank(); ++axis)
    positions.push_back(index_along(labels, axis));
  positions.insert(positions.begin() + 1, labels);

  const Value weights = node.has_input(2)
                            ? gather(widen(node.input_of_rank(2, 1)), {labels}, 0, false)
                            : scalar(node.graph(), scores.dtype(), 1);
  const Value losses = select(counts, -gather(scores, positions, 0, false) * weights, 0);
  const auto total = [](Value x) { return reduce(x, Op::add, all_axes(x.rank())); };
  const std::string_view reduction = node.choice("reduction", {"mean", "sum", "none"});
  Value loss = reduction == "none" ? losses : total(losses);
  if (reduction == "mean") loss = loss / total(select(counts, weights, 0));
  return cast(loss, node.input(0).dtype());
}

Value likelihood_loss(const OnnxNode& node) {
  return negative_log_likelihood(node, node.input_of_min_rank(0, 2));
}

Values cross_entropy_loss(const OnnxNode& node) {
  const Value scores = node.input_of_min_rank(0, 2);
  const Value log_probabilities = log_softmax(widen(scores), 1);
  return {negative_log_likelihood(node, log_probabilities),
          cast(log_probabilities, scores.dtype())};
}

}  // namespace

Rules loss_rules() {
  return {
      {"NegativeLogLikelihoodLoss", likelihood_loss},
      {"SoftmaxCrossEntropyLoss", cross_entropy_loss},
  };
}

}  // namespace brz::onnx
