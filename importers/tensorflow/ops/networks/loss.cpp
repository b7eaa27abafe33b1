// Losses, and whether a prediction counts as right.
#include "formulas/formulas.h"
#include "formulas/reductions.h"
#include "importers/tensorflow/rules.h"

namespace brz::tf {
namespace {

Value half_sum_of_squares(const TfNode& node) {
  const Value x = node.input(0);
  return cast(reduce(square(widen(x)), Op::add, all_axes(x.rank())) * 0.5, x.dtype());
}

Values cross_entropy(const TfNode& node) {
  const Value logits = node.input(0);
  const Value labels = widen(node.input(1));
  const Shape shape = broadcast_shapes(logits.shape(), labels.shape());
  if (shape.size() != 2) {
    fail_invalid("{} and {} must broadcast to a matrix", logits.type(), node.input(1).type());
  }
  const Value logs = log_softmax(broadcast_to(widen(logits), shape), 1);
  return {cast(reduce(labels * -logs, Op::add, {1}), logits.dtype()),
          cast(exp(logs) - labels, logits.dtype())};
}

/// Whether each class is the one that input 1 names for its row of input 0.
Value is_labelled(const TfNode& node) {
  const Value scores = node.input_of_rank(0, 2);
  const Value labels = with_shape(cast(node.input(1), DType::i64), {scores.dim(0)});
  return equal(index_along(scores, 1), unsqueeze(labels, {1}));
}

Values sparse_cross_entropy(const TfNode& node) {
  const Value logits = node.input_of_rank(0, 2);
  const Value labels = cast(node.input(1), DType::i64);
  check_all((labels >= 0) & (labels < size_value(node.graph(), logits.dim(1))),
            "a label is negative, or not below the number of classes");
  const Value is_label = is_labelled(node);
  const Value logs = log_softmax(widen(logits), 1);
  return {cast(reduce(select(is_label, -logs, 0), Op::add, {1}), logits.dtype()),
          cast(exp(logs) - cast(is_label, logs.dtype()), logits.dtype())};
}

/// False for a label that is out of range, and for a row with a score that is not finite.
Value is_among_best(const TfNode& node) {
  const Value scores = node.input(0);
  const Value is_label = is_labelled(node);
  const Value own = reduce(select(is_label, scores, 0), Op::add, {1}, true);
  const Value better = reduce(cast(scores > own, DType::i64), Op::add, {1});
  const Value count = node.input_count() > 2 ? cast(node.scalar_input(2), DType::i64)
                                             : size_value(node.graph(), node.integer("k"));
  return (better < count) & reduce(is_label, Op::bit_or, {1}) &
         reduce(abs(scores) < kInfinity, Op::bit_and, {1});
}

}  // namespace

Rules loss_rules() {
  return {
      {"InTopK", is_among_best},
      {"InTopKV2", is_among_best},
      {"L2Loss", half_sum_of_squares},
      {"SoftmaxCrossEntropyWithLogits", cross_entropy, "loss backprop"},
      {"SparseSoftmaxCrossEntropyWithLogits", sparse_cross_entropy, "loss backprop"},
  };
}

}  // namespace brz::tf
