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

/// The pairs are those above the diagonal, row by row. Counted from the last, row r has r + 1.
Value pair_distances(const AtenNode& node) {
  const Value x = node.operand(0);
  const Value from_end = reverse(count_to(node.graph(), node.shape().front()), 0);
  const Value row = cast((sqrt(cast(from_end, DType::f64) * 8 + 1) - 1) / 2, DType::i64);
  const Value last = size_value(node.graph(), x.dim(0) - 1);
  return row_norms(pick(x, 0, last - 1 - row) - pick(x, 0, last - (from_end - row * (row + 1) / 2)),
                   node.real("p"));
}

}  // namespace

Rules product_rules() {
  return {
      {"addbmm addmm addmv baddbmm", added_product},
      {"bmm dot mm mv", product},
      {"_cdist_forward", cross_distances},
      {"_pdist_forward", pair_distances},
  };
}

}  // namespace brz::aten
