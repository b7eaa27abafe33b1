// Matrix products, and distances between rows.
#include "importers/torch/rules.h"

namespace brz::aten {
namespace {

Value product(const AtenNode& node) {
  return matmul(cast(node.input(0), node.dtype()), cast(node.input(1), node.dtype()));
}

/// With a `beta` of 0, not even a NaN gets through from the first operand.
Value added_product(const AtenNode& node) {
  Value sums = matmul(node.operand(1), node.operand(2));
  if (node.op() == "addbmm") sums = reduce(sums, Op::add, {0});
  if (node.known_real("alpha") != 1) sums = sums * node.operand("alpha");
  if (node.known_real("beta") == 0) return sums;
  return sums +
         (node.known_real("beta") == 1 ? node.operand(0) : node.operand(0) * node.operand("beta"));
}

Value row_norms(Value x, double p) {
  if (p == 0) return reduce(cast(not_equal(x, 0), x.dtype()), Op::add, {-1});
  if (p == 1) return reduce(abs(x), Op::add, {-1});
  if (p == 2) return sqrt(reduce(square(x), Op::add, {-1}));
  if (p == kInfinity) return maximum(reduce(abs(x), Op::max, {-1}), 0);
  return pow(reduce(pow(abs(x), p), Op::add, {-1}), 1 / p);
}

Value cross_distances(const AtenNode& node) {
  return row_norms(unsqueeze(node.operand(0), {-2}) - unsqueeze(node.operand(1), {-3}),
                   node.real("p"));
}

/// The gradient of the differences whose norms are `distances`.
Value differences_gradient(const AtenNode& node, Value differences, Value distances) {
  const double p = node.real("p");
  const Value length = unsqueeze(distances, {-1});
  Value slope = apply(Op::sign, differences);
  if (p == kInfinity) {
    slope = select(equal(abs(differences), length), slope, 0);
  } else if (p == 2) {
    slope = differences / length;
  } else if (p != 1) {
    slope = slope * pow(abs(differences) / length, p - 1);
  }
  return select(equal(differences, 0), 0, p == 0 ? slope * 0 : slope) *
         unsqueeze(node.operand(0), {-1});
}

Value cross_distances_gradient(const AtenNode& node) {
  const Value differences =
      unsqueeze(node.operand("x1"), {-2}) - unsqueeze(node.operand("x2"), {-3});
  return reduce(differences_gradient(node, differences, node.operand("cdist")), Op::add, {-2});
}

/// The pairs of rows above the diagonal, row by row. Counted from the last, row r has r + 1.
struct Pairs {
  Value first;
  Value second;

  Pairs(Value x, const Size& count) {
    const Value from_end = reverse(count_to(x.graph(), count), 0);
    const Value row = cast((sqrt(cast(from_end, DType::f64) * 8 + 1) - 1) / 2, DType::i64);
    const Value last = size_value(x.graph(), x.dim(0) - 1);
    first = last - 1 - row;
    second = last - (from_end - row * (row + 1) / 2);
  }

  Value differences(Value x) const { return pick(x, 0, first) - pick(x, 0, second); }
};

Value pair_distances(const AtenNode& node) {
  const Value x = node.operand(0);
  return row_norms(Pairs(x, node.shape().front()).differences(x), node.real("p"));
}

Value pair_distances_gradient(const AtenNode& node) {
  const Value x = node.operand("self");
  const Pairs pairs(x, node.input(0).dim(0));
  const Value each = differences_gradient(node, pairs.differences(x), node.operand("pdist"));
  const Value sums =
      scatter(full(node.graph(), x.type(), 0), each, {pairs.first}, 0, false, Op::add);
  return scatter(sums, -each, {pairs.second}, 0, false, Op::add);
}

}  // namespace

Rules product_rules() {
  return {
      {"addbmm addmm addmv baddbmm", added_product}, {"bmm dot mm mv", product},
      {"_cdist_backward", cross_distances_gradient}, {"_cdist_forward", cross_distances},
      {"_pdist_backward", pair_distances_gradient},  {"_pdist_forward", pair_distances},
  };
}

}  // namespace brz::aten
