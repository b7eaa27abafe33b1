#include "passes/restructure/share_operands.h"

#include <algorithm>

#include "ir/analysis/indexing.h"
#include "ir/builder.h"
#include "passes/rewriter.h"

namespace brz {
namespace {

constexpr int kMaxViews = 8;
constexpr int64_t kMaxRepeats = 256;

/// Whether `x` shows the same elements `count` times in a row on `axis`.
bool repeats(Value x, int64_t axis, int64_t count) {
  const Index parts = symbolic_index({floor_div(x.dim(axis), count), count}, "part");
  Index index = symbolic_index(x.shape(), "i");
  index[axis] = parts[0] * count + parts[1];
  for (int views = 0; views < kMaxViews && has_trait(x.op(), Trait::view); ++views) {
    index = operand_index(*x.node, index);
    x = x.node->operands.front();
  }
  return std::ranges::none_of(
      index, [&](const Size& position) { return uses_symbol(position, *parts[1].as_symbol()); });
}

bool comes_from_broadcast(Value x) {
  for (int views = 0; views < kMaxViews && has_trait(x.op(), Trait::view); ++views) {
    if (x.op() == Op::broadcast) return true;
    x = x.node->operands.front();
  }
  return false;
}

Value share(const Node& product) {
  const Value left = product.operands[0];
  const Value right = product.operands[1];
  const int64_t axis = right.rank() - 3;
  if (axis < 0 || !right.dim(axis).is_constant() || !comes_from_broadcast(right)) return {};
  const int64_t matrices = right.dim(axis).constant();
  for (int64_t count = std::min(matrices, kMaxRepeats); count > 1; --count) {
    if (matrices % count != 0 || !repeats(right, axis, count)) continue;
    Shape grouped = left.shape();
    grouped[axis] = count;
    grouped.insert(grouped.begin() + axis, matrices / count);
    return reshape(dot(reshape(left, grouped), slice_axis(right, axis, 0, matrices / count, count)),
                   product.type().shape);
  }
  return {};
}

}  // namespace

bool share_right_operands(Graph& graph) {
  return rewrite(graph, [](const Node& node) {
    return replace_with(node.op == Op::dot ? share(node) : Value());
  });
}

}  // namespace brz
