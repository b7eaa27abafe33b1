#include "passes/restructure/split_reductions.h"

#include <limits>

#include "ir/builder.h"
#include "passes/rewriter.h"

namespace brz {
namespace {

constexpr int64_t kFewResults = 8;
constexpr int64_t kLongRow = 1 << 16;
constexpr int64_t kPiece = 1 << 13;
constexpr int64_t kSolidRow = 64;

/// A row of unknown length is split only for a scalar, such as a loss: other results mostly feed a
/// softmax or a norm, which is better off as one kernel.
bool is_worth_splitting(Value x, const Ints& axes) {
  const Size row = element_count(permuted(x.shape(), axes));
  if (!row.is_constant()) return std::ssize(axes) == x.rank() && !provably_lt(row, kLongRow);
  return row.constant() >= kLongRow &&
         provably_le(floor_div(element_count(x.shape()), row), kFewResults);
}

Tensor identity_of(Op combine, DType dtype) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  switch (combine) {
    case Op::min: return Tensor::from_doubles(dtype, {}, {kInfinity});
    case Op::max: return Tensor::from_doubles(dtype, {}, {-kInfinity});
    case Op::mul: return Tensor::from_ints(dtype, {}, {1});
    case Op::bit_and: return Tensor::from_ints(dtype, {}, {-1});
    default: return Tensor::from_doubles(dtype, {}, {-0.0});
  }
}

Value reduce_in_pieces(Value x, Op combine, int64_t axis) {
  const Size pieces = ceil_div(x.dim(axis), kPiece);
  const Size length = min(x.dim(axis), kPiece);
  Shape high(x.rank(), 0);
  high[axis] = pieces * length - x.dim(axis);
  const Value padded =
      pad(x, constant(x.graph(), identity_of(combine, x.dtype())), Shape(x.rank(), 0), high);
  Shape shape = x.shape();
  shape[axis] = length;
  shape.insert(shape.begin() + axis, pieces);
  return reduce(reduce(reshape(padded, shape), combine, {axis + 1}), combine, {axis});
}

/// Takes the first axis last, which leaves the operand's indices as simple as they were.
Value reduce_in_steps(Value x, Op combine, const Ints& axes) {
  if (!is_worth_splitting(x, axes)) return reduce(x, combine, axes);
  if (axes.size() == 1) return reduce_in_pieces(x, combine, axes.front());
  // Rows of known length give threads many items, where an unknown batch may give only one.
  if (provably_le(kSolidRow, x.dim(axes.back())) && !is_static(permuted(x.shape(), axes)))
    return reduce_in_steps(reduce(x, combine, {axes.back()}), combine,
                           {axes.begin(), axes.end() - 1});
  return reduce_in_steps(reduce_in_steps(x, combine, {axes.begin() + 1, axes.end()}), combine,
                         {axes.front()});
}

/// For sums over all pixels, as of a batch norm, threads could share only the channels, and each
/// would read a thin strip of every row. Gives how many of the last reduced axes go first, or 0.
int64_t axes_of_first_step(Value x, const Ints& axes) {
  constexpr int64_t kManyPixels = 1 << 13;
  if (axes.size() < 2 || axes != all_axes(x.rank() - 1) || !x.dim(-1).is_constant() ||
      estimate(element_count(permuted(x.shape(), axes))) < kManyPixels) {
    return 0;
  }
  int64_t count = 1;
  for (Size row = x.dim(-2); count + 1 < std::ssize(axes) && estimate(row) < kSolidRow; ++count)
    row *= x.dim(-2 - count);
  return count;
}

}  // namespace

bool split_reductions(Graph& graph) {
  return rewrite(graph, [](const Node& node) -> Replacement {
    if (node.op != Op::reduce) return std::nullopt;
    const Ints& axes = node.integers("axes");
    const bool has_few_results = is_worth_splitting(node.operands[0], axes);
    const int64_t inner = axes_of_first_step(node.operands[0], axes);
    if (!has_few_results && inner == 0) return std::nullopt;
    const DType dtype = node.type().dtype;
    const Op combine = node.combiner().value_or(Op::add);
    const Value wide = cast(node.operands[0], accumulator_dtype(dtype));
    if (has_few_results) return replace_with(cast(reduce_in_steps(wide, combine, axes), dtype));
    const Value partial = reduce(wide, combine, {axes.end() - inner, axes.end()});
    return replace_with(cast(reduce(partial, combine, {axes.begin(), axes.end() - inner}), dtype));
  });
}

}  // namespace brz
