// Rows of a table, alone and in bags.
#include "importers/torch/rules.h"

namespace brz::aten {
namespace {

enum class BagMode : uint8_t { sum, mean, max };

Value as_column(Value x) { return unsqueeze(x, {1}); }

/// `rows` added up by their numbers, of which there are `count`.
Value totals_by(Value numbers, const Size& count, Value rows) {
  const Value zeros = full(rows.graph(), {rows.dtype(), joined({count}, row_shape(rows))}, 0);
  return scatter(zeros, rows, {numbers}, 0, false, Op::add);
}

/// The table's gradient, from that of each row that was read.
Value table_gradient(const AtenNode& node, Value indices, Value rows) {
  const Size count = node.shape().front();
  if (node.flag("scale_grad_by_freq")) {
    const Value uses =
        totals_by(indices, count, full(node.graph(), {rows.dtype(), indices.shape()}, 1));
    rows = rows / as_column(pick(uses, 0, indices));
  }
  return totals_by(indices, count,
                   select(as_column(equal(indices, node.input("padding_idx"))), 0, rows));
}

Value embedding_gradient(const AtenNode& node) {
  const Value indices = flattened(cast(node.input("indices"), DType::i64));
  return table_gradient(node, indices,
                        reshape(node.operand(0), {indices.dim(0), node.shape().back()}));
}

struct Bags {
  Value indices;
  Value bag;     // of each index
  Value counts;  // whether it is neither padding nor beyond the last offset
  Value sizes;   // of the bags, as i64

  Bags(const AtenNode& node, const Size& count) : indices(cast(node.input("indices"), DType::i64)) {
    const Value offsets = cast(node.input("offsets"), DType::i64);
    const Size length = indices.dim(0);
    const Value starts =
        totals_by(offsets, length + 1, full(node.graph(), {DType::i64, offsets.shape()}, 1));
    const Value number = slice_axis(scan(starts, Op::add, 0), 0, 0, length) - 1;
    const Value last = size_value(node.graph(), count - 1);
    bag = minimum(number, last);
    counts = (number <= last) & not_equal(indices, node.input("padding_idx"));
    sizes = totals_by(bag, count, cast(counts, DType::i64));
  }
};

Values embedding_bags(const AtenNode& node) {
  const Value table = node.operand("weight");
  const Size count = node.shape().front();
  const Bags bags(node, count);
  const auto mode = static_cast<BagMode>(node.integer("mode"));
  Value rows = pick(table, 0, bags.indices);
  if (node.has("per_sample_weights")) rows = rows * as_column(node.operand("per_sample_weights"));
  Value result = totals_by(bags.bag, count, select(as_column(bags.counts), rows, 0));
  Value winners = bags.sizes;
  if (mode == BagMode::mean)
    result = result / as_column(cast(maximum(bags.sizes, 1), rows.dtype()));
  if (mode == BagMode::max) {
    const auto best = [&](Value candidates, Value none, Op combine) {
      return scatter(broadcast_to(none, node.shape()), candidates, {bags.bag}, 0, false, combine);
    };
    const Value lowest = scalar(node.graph(), rows.dtype(), -kInfinity);
    const Value largest = best(select(as_column(bags.counts), rows, lowest), lowest, Op::max);
    const Value end = size_value(node.graph(), bags.indices.dim(0));
    const Value is_largest = as_column(bags.counts) & equal(rows, pick(largest, 0, bags.bag));
    const Value first = best(select(is_largest, index_along(rows, 0), end), end, Op::min);
    winners = pick(pad_axis(bags.indices, 0, 0, 0, 1), 0, first);
    result = select(as_column(bags.sizes) > 0, largest, 0);
  }
  // PyTorch's own kernels leave these three empty or longer, by rules that differ by device.
  const auto fitted = [&](Value x, size_t index) {
    return pad_axis(x, 0, 0, 0, node.shape(index).front() - x.dim(0));
  };
  return {result, fitted(bags.bag, 1), fitted(bags.sizes, 2), fitted(winners, 3)};
}

Value bags_gradient(const AtenNode& node) {
  if (node.flag("sparse")) fail_unsupported("its gradient is sparse");
  const Value gradient = node.operand(0);
  const Bags bags(node, gradient.dim(0));
  const auto mode = static_cast<BagMode>(node.integer("mode"));
  if (mode == BagMode::max) {
    const Value winners =
        cast(node.input(node.has("max_indices") ? "max_indices" : "maximum_indices"), DType::i64);
    return scatter(full(node.graph(), {gradient.dtype(), node.shape()}, 0),
                   select(as_column(bags.sizes) > 0, gradient, 0),
                   {winners, index_along(gradient, 1)}, 0, false, Op::add);
  }
  const Value shares = mode == BagMode::mean
                           ? gradient / as_column(cast(maximum(bags.sizes, 1), gradient.dtype()))
                           : gradient;
  Value rows = select(as_column(bags.counts), pick(shares, 0, bags.bag), 0);
  if (node.has("per_sample_weights")) rows = rows * as_column(node.operand("per_sample_weights"));
  return table_gradient(node, bags.indices, rows);
}

Value sample_weights_gradient(const AtenNode& node) {
  const Value gradient = node.operand(0);
  const Bags bags(node, gradient.dim(0));
  const Value products =
      pick(gradient, 0, bags.bag) * pick(node.operand("weight"), 0, bags.indices);
  return select(bags.counts, reduce(products, Op::add, {1}), 0);
}

}  // namespace

Rules embedding_rules() {
  return {
      {"embedding", [](const AtenNode& node) { return pick(node.input(0), 0, node.input(1)); }},
      {"embedding_dense_backward", embedding_gradient},
      {"_embedding_bag _embedding_bag_forward_only", embedding_bags},
      {"_embedding_bag_backward", bags_gradient},
      {"_embedding_bag_per_sample_weights_backward", sample_weights_gradient},
  };
}

}  // namespace brz::aten
