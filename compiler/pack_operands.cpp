#include "compiler/pack_operands.h"

#include <unordered_map>
#include <unordered_set>

#include "compiler/cpu/gradients/weight_gradients.h"
#include "compiler/cpu/products/integer_products.h"
#include "compiler/cpu/products/product_operands.h"
#include "compiler/cpu/products/product_tile.h"
#include "compiler/cpu/products/winograd.h"
#include "compiler/cpu/schedules.h"
#include "compiler/gpu/products/widened_products.h"
#include "compiler/gpu/threads.h"
#include "compiler/kernel/elements.h"
#include "compiler/kernel/packed_weights.h"
#include "compiler/kernel/panels.h"
#include "compiler/kernel/product.h"
#include "formulas/formulas.h"
#include "ir/analysis/contents.h"
#include "ir/analysis/queries.h"
#include "ir/analysis/views.h"
#include "ir/builder.h"
#include "passes/cloning.h"
#include "passes/constant_values.h"
#include "passes/rewriter.h"
#include "passes/weight_facts.h"

namespace brz {
namespace {

/// With fewer channels than this, testing each tap for padding costs more than padding the input.
constexpr int64_t kFewChannels = 16;
constexpr int64_t kPageBytes = 4096;
/// With more rows, packing the weights first takes a negligible share of a product's time.
constexpr int64_t kMostRowsForCopies = 512;

/// With large strides or dilations, most of a padded input may never be read.
bool has_modest_padding(const Node& conv) {
  for (size_t axis = 0; axis < conv.sizes("low").size(); ++axis) {
    const Size padding = conv.sizes("low")[axis] + conv.sizes("high")[axis];
    const Size usual = conv.operands[0].shape()[axis + 1] + conv.operands[1].shape()[axis];
    if (estimate(padding) / 2 > estimate(usual)) return false;
  }
  return true;
}

/// Whether enough taps lie in the padding to pay for looking out for them.
bool reads_much_padding(const Node& conv) {
  constexpr int64_t kShare = 8;
  for (size_t axis = 0; axis < conv.sizes("low").size(); ++axis) {
    const Size padding = max(conv.sizes("low")[axis], conv.sizes("high")[axis]);
    const Size& size = conv.operands[0].shape()[axis + 1];
    // A size may well be smaller than its guess.
    const int64_t much = size.is_constant() ? size.constant() / kShare
                                            : std::max<int64_t>(estimate(size) / (4 * kShare), 2);
    if (estimate(padding) > much) return true;
  }
  return false;
}

/// Whether `x` is a view of something that a kernel would compute instead of loading it.
bool is_generated(Value x) { return is_free(*under_views(x).node); }

/// Takes the padding out of `sliding`, and puts it around the input.
Value padded_input(Value input, Operand fill, Sliding& sliding) {
  const auto whole = [](Shape amounts) {
    amounts.insert(amounts.begin(), 0);
    amounts.emplace_back(0);
    return amounts;
  };
  const Shape none(sliding.low.size(), 0);
  const Shape low = whole(std::exchange(sliding.low, none));
  const Shape high = whole(std::exchange(sliding.high, none));
  if (input.op() != Op::transpose) return pad(input, fill, low, high);
  const Ints& order = input.node->integers("permutation");
  const Ints inverse = inverse_permutation(order);
  return transpose(
      pad(input.node->operands[0], fill, permuted(low, inverse), permuted(high, inverse)), order);
}

/// A sum of products along the depth, for a product too thin to fill a tile.
Value as_reduction(Value left, Value right, const ProductShape& shape, DType sum_dtype) {
  Shape spread = shape.batch;
  spread.resize(spread.size() + shape.rows.size(), 1);
  spread.insert(spread.end(), {shape.columns, shape.channels});
  left = unsqueeze(left, {-2});
  right = reshape(move_axis(right, -1, -2), spread);
  const Shape terms = broadcast_shapes(left.shape(), right.shape());
  const auto widened = [&](Value x) { return cast(broadcast_to(x, terms), sum_dtype); };
  const Value sums = reduce(widened(left) * widened(right), Op::add, {-1});
  // A dot starts from +0, and a reduction from -0.
  return is_float(sum_dtype) ? sums + 0 : sums;
}

/// Stores a strided row before it is broadcast, since it will be read again and again.
Value pack_broadcast(const Node& node) {
  constexpr int64_t kManyReads = 8;
  constexpr int64_t kLongRow = 64;
  const Value row = node.operands[0];
  const Size count = element_count(row.shape());
  // The row lies along the result's last axis, but for axes of size 1.
  int64_t axis = -1;
  while (-axis < row.rank() && node.result().dim(axis) == 1) --axis;
  if (row.rank() == 0 || count != row.dim(axis) || estimate(count) < kLongRow ||
      is_generated(row) ||
      estimate(element_count(node.type().shape)) / kManyReads < estimate(count) ||
      has_plain_rows(row, axis)) {
    return {};
  }
  return broadcast_to(stored(row), node.type().shape);
}

/// Whether the node only swaps the axes of a matrix.
bool transposes_matrix(const Node& node) {
  return node.op == Op::transpose && node.type().rank() == 2;
}

/// A dot's right operand as `[columns, depth]`, or as one of a stack of such.
struct RightRows {
  explicit RightRows(Value right) {
    const bool is_transposed = transposes_matrix(*right.node);
    rows = is_transposed ? right.node->operands[0] : right;
    const Node& picked = *without_reshapes(rows).node;
    if (picked.op == Op::slice && picked.type().shape == joined({1}, rows.shape()) &&
        row_shape(picked.operands[0]) == rows.shape() && !picked.sizes("starts")[0].is_constant() &&
        picked.integers("steps") == Ints(3, 1)) {
      rows = picked.operands[0];
      matrix = picked.sizes("starts")[0];
    }
    is_by_column = is_transposed;
  }

  Value by_column() const { return is_by_column ? rows : move_axis(rows, -1, -2); }
  Value by_depth() const { return is_by_column ? move_axis(rows, -1, -2) : rows; }

  Value rows;
  bool is_by_column;
  std::optional<Size> matrix;
};

class Packer {
 public:
  Packer(const Graph& graph, const HostTarget& target) : target_(target) {
    std::unordered_map<Value, int> readers;
    for_each_node(graph.body, [&](const Node& node) {
      if (node.op == Op::dot && !device_of(node).is_gpu() &&
          transposes_matrix(*node.operands[1].node))
        tied_.emplace(node.operands[1].node->operands[0], &node);
      if (has_trait(node.op, Trait::product)) ++readers[node.operands[1]];
    });
    for (const auto& node : graph.body.nodes) {
      if (has_trait(node->op, Trait::product) && readers[node->operands[1]] == 1)
        sole_readers_.insert(node.get());
    }
  }

  Value visit(const Node& node) {
    constants_.visit(node);
    if (node.op == Op::broadcast && !device_of(node).is_gpu()) return pack_broadcast(node);
    if (node.op == Op::gather) return pack_table(node);
    if (node.op == Op::weight_gradient) return gradient_in_parts(node, target_);
    if (!has_trait(node.op, Trait::product)) return {};
    if (node.op == Op::dot) {
      if (const Value product = pack_weights(node)) return product;
    }
    const bool is_weight = constants_.contains(node.operands[1]);
    if (node.op == Op::conv && !device_of(node).is_gpu() && is_too_shallow_for_integers(node)) {
      const auto pack = [&](const Node& in_f32) { return pack_product(in_f32, is_weight); };
      if (const Value sums = by_way_of_f32(node, pack)) return sums;
    }
    return pack_product(node, is_weight);
  }

 private:
  /// A GPU's products read 16-bit floats as they are.
  Packing packing_for(const Node& node) const {
    if (device_of(node).is_gpu()) return {.width = 1, .most_bits = 8};
    return {packed_tile(target_).columns(), 16, target_.is_x86() || target_.has_byte_products};
  }

  /// A dot whose weights are narrow, or are picked from a stack at run time.
  Value pack_weights(const Node& node) const {
    const DType dtype = node.type().dtype;
    if (node.operands[1].rank() != 2 || !is_float(dtype)) return {};
    const RightRows right(node.operands[1]);
    if (!constants_.contains(right.rows) || constants_.contains(node.operands[0])) return {};
    const bool on_gpu = device_of(node).is_gpu();
    const Value left = on_gpu ? node.operands[0] : widen(node.operands[0]);
    if (const auto packed = PackedWeights::of(right.by_column(), packing_for(node)))
      return cast(packed->product(left, right.matrix), dtype);
    if (on_gpu || !right.matrix || node.operands[1].dim(1) == 1) return {};
    const Value panels = in_panels(widen(right.by_depth()), choose_tile(node, target_).columns());
    return cast(rebuilt(node, with_plain_rows(left), take(panels, 0, *right.matrix)), dtype);
  }

  /// Rows of a quantized table are decoded as they are gathered. Those of a table that a dot
  /// multiplies by are read from its panels, which `merge` then finds to be the same.
  Value pack_table(const Node& node) const {
    const Value table = node.operands[0];
    if (node.operands.size() != 2 || node.integer("axis") != 0 || table.rank() != 2 ||
        !constants_.contains(table) || constants_.contains(node.operands[1])) {
      return {};
    }
    const auto tie = tied_.find(table);
    if (tie == tied_.end() && table.op() == Op::constant) return {};
    if (const auto packed = PackedWeights::of(table, packing_for(node))) return packed->rows(node);
    if (tie == tied_.end() || device_of(node).is_gpu() || table.dtype() != DType::f32 ||
        !provably_lt(2, table.dim(0)))
      return {};
    const Value panels =
        in_panels(move_axis(table, 0, 1), choose_tile(*tie->second, target_).columns());
    return gathered_from_panels(node, move_axis(panels, 0, 1));
  }

  /// Their instructions take neighbouring channels, of which a group or an image has few.
  bool is_too_shallow_for_integers(const Node& conv) const {
    return conv.integer("groups") > 1 ||
           (!target_.has_byte_products && provably_le(conv.operands[0].dim(-1), 3));
  }

  Value pack_product(const Node& node, bool is_weight) const {
    const DType dtype = node.type().dtype;
    if (is_depthwise(node) ||
        (!device_of(node).is_gpu() && suits_depthwise_schedule(node, target_))) {
      return rebuilt(node, with_plain_rows(node.operands[0]), with_plain_rows(node.operands[1]));
    }
    if (device_of(node).is_gpu()) return pack_for_gpu(node, is_weight);
    if (const Value result = pack_integers(node)) return result;
    const Value left = cast(node.operands[0], accumulator_dtype(dtype));
    const Value right = cast(node.operands[1], accumulator_dtype(dtype));
    // A convolution's layout is chosen for the type in which its kernel computes.
    const auto widened = [&] {
      return left.dtype() == dtype ? &node : rebuilt(node, left, right).node;
    };
    const Value result = node.op == Op::dot ? pack_dot(node, left, right, is_weight)
                                            : pack_conv(*widened(), left, right);
    return cast(reshape(result, node.type().shape), dtype);
  }

  static Value rebuilt(const Node& node, Value left, Value right) {
    // A dump that is read back has the choice of an earlier compile.
    Attributes attributes = node.attributes;
    std::erase_if(attributes, [](const Attribute& each) { return each.name == "copies_panels"; });
    return node.graph->add({node.op, {left, right}, std::move(attributes)}).result();
  }

  /// A GPU's kernels stage any view in shared memory, but read plain rows fastest.
  static Value pack_for_gpu(const Node& node, bool is_weight) {
    const ProductShape shape(node);
    const Values operands = gpu::narrowest_operands(node);
    Value left = operands[0];
    Value right = operands[1];
    if (node.op == Op::dot &&
        (shape.columns == 1 || shape.row_count() == 1 || shape.channels == 1)) {
      const DType wide = accumulator_dtype(left.dtype());
      return cast(as_reduction(left, right, shape, wide), node.type().dtype);
    }
    const bool is_conv = node.op == Op::conv;
    if (is_conv && node.integer("groups") == 1 && left.dim(-1) == shape.channels &&
        mod(shape.channels, 2) == 1 && shape.channels != 1) {
      // An image's three channels become four, and so one load.
      constexpr int64_t kChannelsPerLoad = 4;
      left = padded_axis(left, -1, kChannelsPerLoad);
      right = padded_axis(right, -2, kChannelsPerLoad);
    }
    const auto has_no_memory = [](Value x) {
      return is_generated(x) || may_be_immediate(under_views(x).type());
    };
    if (has_no_memory(left) || (is_conv && !has_plain_rows(left))) left = stored(left);
    const int64_t lanes = gpu::kVectorBytes / byte_width(right.dtype());
    if (!is_conv && is_weight && has_plain_rows(right) && mod(shape.columns, lanes) != 0 &&
        mod(shape.channels, lanes) == 0) {
      right = move_axis(stored(move_axis(right, -1, -2)), -1, -2);
    } else if (has_no_memory(right) || (is_conv && is_weight && !has_plain_rows(right))) {
      right = stored(right);
    }
    return gpu::with_operands(node, left, right);
  }

  /// See PanelCopy. Weights that serve many products are better packed once for all, and so are
  /// those that a kernel has to make anyway.
  bool is_copied_by_kernel(const Node& product, Value right) const {
    const ProductShape shape(product);
    if (!is_float(right.dtype()) || constants_.contains(product.operands[1]) ||
        !sole_readers_.contains(&product) || shape.channels == 1 ||
        element_count(right.shape()) != shape.depth() * shape.columns ||
        estimate(right.type().bytes()) <= target_.l2_bytes / 4) {
      return false;
    }
    const bool has_few_rows = estimate(shape.row_count()) <= kMostRowsForCopies;
    if (product.op == Op::dot && !has_plain_rows(right)) return has_plain_rows(right, -2);
    const Index index = symbolic_index(right.shape(), "i");
    const Location place = locate(right, index);
    const auto lies_along = [&](const Size& axis) {
      return !axis.is_constant() && stride_along(place.position, axis) == 1;
    };
    return has_few_rows && place.source.op() == Op::parameter &&
           (lies_along(index.back()) || lies_along(index[index.size() - 2]));
  }

  static Value with_copied_panels(const Node& product, Value left, Value right) {
    const Value sums = rebuilt(product, left, right);
    sums.node->attributes.push_back({"copies_panels", int64_t{1}});
    return sums;
  }

  Value pack_dot(const Node& node, Value left, Value right, bool is_weight) const {
    const ProductShape shape(node);
    const bool rows_are_plain = has_plain_rows(right);
    // The two columns of a binary classifier would leave most lanes of a tile idle.
    constexpr int64_t kLongDepth = 128;
    if (is_weight && is_float(left.dtype()) && shape.columns == 2 &&
        provably_le(kLongDepth, shape.channels))
      return as_reduction(left, move_axis(stored(move_axis(right, -1, -2)), -1, -2), shape,
                          left.dtype());
    if (shape.columns == 1 || (shape.row_count() == 1 && !is_weight && !rows_are_plain)) {
      return as_reduction(left, right, shape, left.dtype());
    }
    if (!is_weight && !constants_.contains(node.operands[0])) {
      if (const Value sums = dot_as_gradient(left, right, target_)) return sums;
    }
    left = with_plain_rows(left);
    // Packing an activation pays only if it is read many times, from more than the first cache.
    const Tile tile = choose_tile(node, target_);
    // Rows that lie far apart may all fall into the same few sets of that cache.
    const int64_t row_bytes =
        std::min(std::max(estimate(shape.columns), tile.columns()), kPageBytes / 4) *
        byte_width(right.dtype());
    const bool stays_cached = estimate(shape.channels) <= target_.l1_bytes / row_bytes;
    const bool read_rarely = estimate(shape.row_count()) <= int64_t{2} * tile.rows;
    if (!is_weight && rows_are_plain && (stays_cached || read_rarely))
      return rebuilt(node, left, right);
    return is_copied_by_kernel(node, right) ? with_copied_panels(node, left, right)
                                            : rebuilt(node, left, in_panels(right, tile.columns()));
  }

  Value pack_conv(const Node& node, Value input, Value weights) const {
    const ProductShape shape(node);
    if (constants_.contains(weights) && !constants_.contains(input)) {
      if (const std::optional<WinogradPlan> plan = plan_winograd(node, target_)) {
        const Value panels =
            stored_panels(reshape(weights, {shape.depth(), shape.columns}), plan->tile.columns());
        return winograd_conv(node, *plan, with_plain_rows(input),
                             reshape(panels, {panels.dim(0), element_count(shape.taps),
                                              shape.channels, panels.dim(2)}));
      }
    }
    if (const std::optional<Tile> tile = tile_along_depth(node, target_)) {
      input = with_plain_rows(input);
      return interleaved_product(node, node.attributes, input,
                                 in_panels(node, weights, tile->columns(), tile->lanes),
                                 tile->lanes);
    }
    Sliding sliding = sliding_of(node);
    if (node.integer("groups") == 1 && is_static(weights.shape()) &&
        shape.channels.constant() >= kFewChannels && is_copied_by_kernel(node, weights)) {
      return with_copied_panels(node, with_plain_rows(input), weights);
    }
    const bool is_shallow = estimate(input.dim(-1)) < kFewChannels && has_modest_padding(node);
    if (is_shallow) input = padded_input(input, 0, sliding);
    // An image's few channels are read from their planes, which spares interleaving them.
    const bool is_planar =
        is_shallow && input.op() == Op::transpose && !is_free(*input.node->operands[0].node);
    const Value result = conv(is_planar ? input : with_plain_rows(input),
                              in_panels(node, weights, choose_tile(node, target_).columns()),
                              sliding, node.integer("groups"));
    // Zero times a weight that is not finite would be NaN.
    if (!is_shallow && result.op() == Op::conv && reads_much_padding(node) &&
        constants_.contains(weights) && are_finite(weights)) {
      result.node->attributes.push_back({"skips_padding", int64_t{1}});
    }
    return result;
  }

  Value pack_integers(const Node& node) const {
    const ProductShape shape(node);
    const bool is_conv = node.op == Op::conv;
    if (shape.columns == 1 ||
        (is_conv && (node.integer("groups") != 1 || !has_modest_padding(node))))
      return {};
    const std::optional<NarrowOperands> narrow =
        narrow_operands(node, constants_.contains(node.operands[1]), target_);
    if (!narrow) return {};
    const int64_t per_step = byte_width(DType::i32) / byte_width(narrow->left.dtype());
    const int64_t width = choose_tile(node, target_).columns();
    Value left = narrow->left;
    Value right = padded_axis(narrow->right, -2, per_step);
    right = is_conv ? in_panels(node, right, width, per_step) : in_panels(right, width, per_step);
    Attributes attributes = node.attributes;
    const bool is_shifted = narrow->shift && known_contents(narrow->shift) != Shape{0};
    if (is_conv && is_shifted) {
      Sliding sliding = sliding_of(node);
      left = padded_input(left, cast(narrow->shift, left.dtype()), sliding);
      for (Attribute& attribute : attributes) {
        if (attribute.name == "low" || attribute.name == "high") attribute.value = sliding.low;
      }
    }
    const Value sums = reshape(
        interleaved_product(
            node, attributes, with_plain_rows(padded_axis(left, -1, per_step)), right, per_step,
            narrow->needs_guard ? bounds_of_panels(under_views(right), per_step) : Value()),
        node.type().shape);
    if (!is_shifted) return sums;
    // The shift has added a multiple of each column's total.
    const Value weights = node.operands[1];
    Shape spread = is_conv ? Shape() : shape.batch;
    spread.resize(sums.rank() - 1, 1);
    spread.push_back(shape.columns);
    const Value totals =
        reduce(weights, Op::add, is_conv ? all_axes(weights.rank() - 1) : Ints{-2});
    return sums - (reshape(totals, spread) * narrow->shift);
  }

  const HostTarget& target_;
  ConstantValues constants_;
  /// The products outside loops that no other one shares a right operand with.
  std::unordered_set<const Node*> sole_readers_;
  std::unordered_map<Value, const Node*> tied_;  // the dots by what they take transposed
};

}  // namespace

bool pack_operands(Graph& graph, const HostTarget& target) {
  Packer packer(graph, target);
  // A composite's kernel reads the operands of the products in it as they are.
  return Rewriter(graph, Rewriter::Composites::left_whole).run([&](const Node& node) {
    return replace_with(packer.visit(node));
  });
}

}  // namespace brz
