#include "compiler/fuse_attention.h"

#include <algorithm>
#include <limits>
#include <unordered_set>

#include "compiler/gpu/products/tile_load.h"
#include "compiler/gpu/products/widened_products.h"
#include "compiler/kernel/attention.h"
#include "compiler/kernel/panels.h"
#include "compiler/kernel/product.h"
#include "ir/analysis/contents.h"
#include "ir/analysis/queries.h"
#include "ir/analysis/uses.h"
#include "ir/analysis/views.h"
#include "ir/builder.h"
#include "passes/cloning.h"
#include "passes/rewriter.h"

namespace brz {
namespace {

constexpr int64_t kWidestHead = 256;
/// Bounds the formula for one score, since the kernel repeats it for each score of a thread.
constexpr size_t kMostScoreNodes = 64;

bool is_filled_with(Value x, double number) { return splat_number(x) == number; }

bool keeps_rows(const Node& node) {
  return node.op == Op::reshape && node.type().rank() > 0 && node.operands[0].rank() > 0 &&
         node.operands[0].dim(-1) == node.type().shape.back();
}

/// The nodes from the scores to the weights, if those are a softmax along the last axis.
class SoftmaxMatch {
 public:
  explicit SoftmaxMatch(Value weights) {
    weights = skip_casts(weights);
    const Value cleaned = skip_zero_guard(weights, Op::ne, {});
    const bool drops_nans = cleaned != weights;
    weights = skip_casts(cleaned);
    if (weights.op() != Op::mul && weights.op() != Op::div) return;
    Values parts = take(weights);
    if (weights.op() == Op::mul && parts[1].op() == Op::exp) std::swap(parts[0], parts[1]);
    if (parts[0].op() != Op::exp) return;

    Value sum = per_row(parts[1]);
    bool guards_sum = false;
    if (sum && weights.op() == Op::mul) {
      const Value inverse = skip_zero_guard(sum, Op::eq, 0);
      guards_sum = inverse != sum;
      if (inverse.op() != Op::div || !is_filled_with(inverse.node->operands[0], 1)) return;
      sum = take(inverse)[1];
      if (guards_sum && tested_ != sum) return;
    }
    const Value shifted = take(parts[0])[0];
    if (!sum || shifted.op() != Op::sub) return;
    const Value shift = per_row(take(shifted)[1]);
    if (!shift) return;
    Value largest = skip_zero_guard(shift, Op::eq, -std::numeric_limits<double>::infinity());
    has_sink = largest == shift && !guards_sum && skip_sink(sum, largest);
    if (reduced(sum, Op::add) != parts[0]) return;
    if (reduced(largest, Op::max) != shifted.node->operands[0]) return;
    if (!has_sink && largest != shift && tested_ != largest) return;
    scores = shifted.node->operands[0];
    if (guards_sum && largest != shift) undefined_rows = UndefinedRows::zero_if_masked;
    if (drops_nans) undefined_rows = UndefinedRows::zero;
  }

  Value scores;  // null if it is no softmax
  bool has_sink = false;
  UndefinedRows undefined_rows = UndefinedRows::stay;
  std::unordered_set<const Node*> nodes;
  std::unordered_set<DType> types;  // that the weights are cast to

 private:
  const Values& take(Value x) {
    nodes.insert(x.node);
    return x.node->operands;
  }

  Value skip_casts(Value x) {
    while (keeps_rows(*x.node) ||
           (x.op() == Op::cast && is_float(x.node->operands[0].dtype()) && is_float(x.dtype()))) {
      types.insert(x.dtype());
      x = take(x)[0];
    }
    return x;
  }

  /// If `x` is `select(test(z, number), 0, y)`, gives `y` and leaves `z` in `tested_`; otherwise
  /// `x`. Without a number, the test must be of `y` against itself, as one for NaN is.
  Value skip_zero_guard(Value x, Op test, std::optional<double> number) {
    if (x.op() != Op::select) return x;
    const Values& choice = x.node->operands;
    if (choice[0].op() != test || !is_filled_with(choice[1], 0)) return x;
    const Values& compared = choice[0].node->operands;
    if (number ? !is_filled_with(compared[1], *number) : compared != Values(2, choice[2])) return x;
    tested_ = take(take(x)[0])[0];
    return choice[2];
  }

  /// A sink is one more score, which has no value: `largest` is `max(m, sink)`, and `sum` is
  /// `s + exp(sink - largest)`. If so, they become `m` and `s`.
  bool skip_sink(Value& sum, Value& largest) {
    if (largest.op() != Op::max || sum.op() != Op::add) return false;
    const Value power = sum.node->operands[1];
    if (power.op() != Op::exp) return false;
    const Value gap = power.node->operands[0];
    if (gap.op() != Op::sub || gap.node->operands != Values{largest.node->operands[1], largest})
      return false;
    nodes.insert({power.node, gap.node});
    sum = take(sum)[0];
    largest = take(largest)[0];
    return true;
  }

  /// What `x` repeats along its last axis, or null.
  Value per_row(Value x) {
    if (x.op() != Op::broadcast) return {};
    Shape column = x.shape();
    column.back() = 1;
    return x.node->operands[0].shape() == column ? take(x)[0] : Value();
  }

  /// What `x` is the reduction of along the last axis, or null.
  Value reduced(Value x, Op combine) {
    while (x.op() == Op::reshape) x = take(x)[0];
    if (x.op() != Op::reduce || x.node->combiner() != combine ||
        x.node->integers("axes") != Ints{x.rank()}) {
      return {};
    }
    return take(x)[0];
  }

  Value tested_;
};

/// The dot that `x` follows from element by element, with the nodes on the way; or null.
const Node* find_product(Value x, std::unordered_set<const Node*>& path, size_t& budget) {
  if (x.op() == Op::dot) return x.node;
  if (budget == 0 || (!has_trait(x.op(), Trait::elementwise) && !keeps_rows(*x.node)))
    return nullptr;
  --budget;
  for (const Value operand : x.node->operands) {
    if (const Node* product = find_product(operand, path, budget)) {
      path.insert(x.node);
      return product;
    }
  }
  return nullptr;
}

/// The nodes that the kernel computes for each score.
class ScoreFormula {
 public:
  ScoreFormula(const Node& product, std::unordered_set<const Node*>& members)
      : product_(product), members_(members) {}

  bool collect(Value scores) {
    const ProductShape shape(product_);
    const Index point =
        symbolic_index({element_count(shape.batch), shape.row_count(), shape.columns}, "score");
    const Shape flat = {extent_of(point[0]), extent_of(point[1]), extent_of(point[2])};
    query_ = point[1];
    key_ = point[2];
    position_ = linearize(point, flat);
    return visit(scores, reshape_index(point, flat, scores.shape()));
  }

 private:
  bool visit(Value x, const Index& index) {
    const Node& node = *x.node;
    if (&node == &product_) return linearize(index, x.shape()) == position_;
    const auto varies_with = [&](const Size& variable) {
      return !variable.is_constant() && std::ranges::any_of(index, [&](const Size& position) {
        return uses_symbol(position, *variable.as_symbol());
      });
    };
    const bool is_large = varies_with(query_) && varies_with(key_) &&
                          (has_trait(node.op, Trait::elementwise) || node.op == Op::pad) &&
                          node.origin.same_placement(product_.origin);
    const bool is_cheap =
        is_free(node) && (node.op == Op::constant || device_of(node) == device_of(product_));
    if (!members_.contains(&node) && !is_cheap && !is_large) return true;
    if (++visits_ > 4 * kMostScoreNodes) return false;
    members_.insert(&node);
    if (has_trait(node.op, Trait::view)) return visit(node.operands[0], operand_index(node, index));
    if (node.op == Op::pad)
      return visit(node.operands[0], part_index(node, 0, index).index) &&
             visit(node.operands[1], {});
    return std::ranges::all_of(node.operands, [&](Value operand) { return visit(operand, index); });
  }

  const Node& product_;
  std::unordered_set<const Node*>& members_;
  Size query_;
  Size key_;
  Size position_;
  size_t visits_ = 0;
};

/// Moves a constant factor of `x` into `factor` if it is at most 1, so that it cannot overflow.
Value without_factor(Value x, double& factor) {
  const Value source = under_views(x);
  if (source.op() != Op::mul) return x;
  for (const size_t side : {0, 1}) {
    const std::optional<double> number = splat_number(source.node->operands[side]);
    constexpr double kSmallest = 1.0 / 8;
    if (!number || !(*number >= kSmallest && *number <= 1)) continue;
    factor *= *number;
    return with_views_of(x, source.node->operands[1 - side]);
  }
  return x;
}

/// A GPU's kernel copies tiles of keys and values in wide pieces. `head_axis` is -1 or -2.
Value with_wide_loads(Value x, int64_t head_axis) {
  constexpr int64_t kLeastPieceBytes = 8;
  const Index index = symbolic_index(x.shape(), "i");
  const bool suits =
      !is_free(*under_views(x).node) &&
      gpu::TileSource(x, index, index.end()[-1], index.end()[-2]).piece_bytes() >= kLeastPieceBytes;
  return suits ? x : move_axis(stored(move_axis(x, head_axis, -1)), -1, head_axis);
}

/// A CPU's kernel reads each key, and each value, as vectors.
Value with_plain_heads(Value x, int64_t head_axis) {
  return has_plain_rows(x, head_axis)
             ? x
             : move_axis(stored(move_axis(x, head_axis, -1)), -1, head_axis);
}

/// If some whole rows of `values` are set to 0, gives which are not, and leaves the rest in
/// `values`.
Value take_filling_out(Value& values) {
  if (values.op() != Op::select) return {};
  const Values& choice = values.node->operands;
  const Value rows = choice[0].op() == Op::broadcast ? choice[0].node->operands[0] : Value();
  if (!rows || rows.rank() == 0 || rows.dim(-1) != 1 || !is_filled_with(choice[2], 0)) return {};
  const Value is_filled = choice[0];
  values = choice[1];
  return is_filled;
}

class Fuser {
 public:
  explicit Fuser(const Graph& graph) : uses_(graph) {}

  Value visit(Node& last) {
    if (last.op != Op::dot) return {};
    const DType own = last.type().dtype;
    if (accumulator_dtype(own) != DType::f32) return {};
    SoftmaxMatch softmax(last.operands[0]);
    if (!softmax.scores || softmax.scores.dtype() == DType::f64) return {};
    if (softmax.has_sink && device_of(last).is_gpu()) return {};
    // The kernel rounds the weights only to the type of the values.
    const auto is_kept = [&](DType dtype) { return byte_width(dtype) > 2 || dtype == own; };
    if (!std::ranges::all_of(softmax.types, is_kept)) return {};
    std::unordered_set<const Node*> members = std::move(softmax.nodes);
    size_t budget = kMostScoreNodes;
    const Node* first = find_product(softmax.scores, members, budget);
    if (first == nullptr || !fit_together(*first, last)) return {};
    members.insert(first);
    if (!are_private(members, last) || !ScoreFormula(*first, members).collect(softmax.scores))
      return {};
    members.insert(&last);
    return build(members, *first, last, softmax.undefined_rows);
  }

 private:
  static bool fit_together(const Node& first, const Node& last) {
    const ProductShape scores(first);
    const ProductShape result(last);
    const auto is_head = [](const Size& size) {
      return size.is_constant() && size.constant() > 0 && size.constant() <= kWidestHead &&
             size.constant() % 4 == 0;
    };
    return first.type().dtype == last.type().dtype && is_head(scores.channels) &&
           is_head(result.columns) && scores.columns == result.channels &&
           element_count(scores.batch) == element_count(result.batch) &&
           scores.row_count() == result.row_count() &&
           element_count(first.type().shape) == element_count(last.operands[0].shape());
  }

  /// Whether nothing but these nodes and `last` needs their results, and all run in one place.
  bool are_private(const std::unordered_set<const Node*>& nodes, const Node& last) {
    const auto is_beside = [&](const Node* node) { return device_of(*node) == device_of(last); };
    return uses_.are_private(nodes, {last.operands[0]}) && std::ranges::all_of(nodes, is_beside);
  }

  /// The type that the node's result is cast to, if nothing else is made of it; or else its own.
  DType final_dtype(const Node* node) {
    while (const Node* user = uses_.sole_user(node)) {
      if (user->op == Op::cast) return user->type().dtype;
      if (!has_trait(user->op, Trait::view)) break;
      node = user;
    }
    return node->type().dtype;
  }

  Value build(std::unordered_set<const Node*>& members, const Node& first, const Node& last,
              UndefinedRows undefined_rows) {
    Graph& graph = *last.graph;
    const Origin origin = graph.origin;
    // The keys' factor moves to the queries, which the kernel scales as it loads them.
    double factor = 1;
    Values operands = {without_factor(first.operands[0], factor),
                       without_factor(first.operands[1], factor), last.operands[1]};
    const bool on_gpu = device_of(last).is_gpu();
    if (on_gpu && factor == 1) {
      Values narrow;
      for (const Value operand : operands) narrow.push_back(gpu::before_widening(operand));
      // Weights of 16 bits are precise enough only for a result that gets no more.
      const DType wanted = final_dtype(&last);
      if (std::ranges::all_of(narrow, [&](Value x) { return x.dtype() == wanted; }))
        operands = narrow;
    }
    Value is_filled;
    if (!on_gpu) {
      is_filled = take_filling_out(operands[2]);
      for (const size_t cached : {1, 2}) operands[cached] = gpu::before_widening(operands[cached]);
    }
    const auto laid_out = on_gpu ? with_wide_loads : with_plain_heads;
    operands[1] = laid_out(operands[1], -2);
    operands[2] = laid_out(operands[2], -1);

    std::vector<const Node*> ordered;
    list_in_order(last, members, ordered);
    Region body;
    ValueMap copies;
    {
      const Graph::Insertion insertion(graph, body);
      const auto widened = [&](Value x) { return cast(x, last.type().dtype); };
      for (const Node* node : ordered) {
        if (node == &first) {
          const Value queries = factor == 1 ? operands[0] : operands[0] * factor;
          const Value left = widened(queries);
          copies[node->result()] = graph.add({Op::dot, {left, widened(operands[1])}}).result();
        } else if (node == &last) {
          const Value weights = copies.at(last.operands[0]);
          const Value values = widened(operands[2]);
          copies[node->result()] =
              graph.add({Op::dot, {weights, is_filled ? select(is_filled, values, 0) : values}})
                  .result();
        } else {
          clone_node(*node, copies);
        }
      }
    }
    std::vector<Node*> copied;
    for (const auto& node : body.nodes) copied.push_back(node.get());
    Node& whole = outline(Op::fused_attention,
                          {choice_attribute(Op::fused_attention, "undefined_rows",
                                            static_cast<int64_t>(undefined_rows))},
                          copied, {copies.at(last.result())}, std::identity());
    whole.origin = graph.origin = origin;
    for (const Node* node : ordered) {
      if (!is_free(*node)) whole.origin.add_sources(node->origin);
    }
    return whole.result();
  }

  /// Moves the nodes from `members` to `ordered`, each after its operands.
  static void list_in_order(const Node& node, std::unordered_set<const Node*>& members,
                            std::vector<const Node*>& ordered) {
    if (members.erase(&node) == 0) return;
    for (const Value operand : node.operands) list_in_order(*operand.node, members, ordered);
    ordered.push_back(&node);
  }

  Uses uses_;
};

}  // namespace

bool fuse_attention(Graph& graph) {
  Fuser fuser(graph);
  return rewrite(graph, [&](Node& node) { return replace_with(fuser.visit(node)); });
}

}  // namespace brz
