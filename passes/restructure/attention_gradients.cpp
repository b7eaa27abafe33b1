#include "passes/restructure/attention_gradients.h"

#include <algorithm>
#include <cmath>
#include <unordered_map>
#include <unordered_set>

#include "formulas/attention.h"
#include "formulas/formulas.h"
#include "ir/analysis/contents.h"
#include "ir/analysis/indexing.h"
#include "ir/analysis/uses.h"
#include "ir/analysis/views.h"
#include "passes/cloning.h"
#include "passes/rewriter.h"

namespace brz {
namespace {

/// Threads share the kernel by heads, and plain products more finely.
constexpr int64_t kFewestHeads = 8;

/// A `select` of a value and a number.
struct Mask {
  static std::optional<Mask> of(Value x) {
    if (x.op() != Op::select) return std::nullopt;
    const Values& operands = x.node->operands;
    for (const size_t side : {2, 1}) {
      if (const std::optional<double> number = splat_number(operands[side]))
        return Mask{operands[0], side == 1, operands[3 - side], *number};
    }
    return std::nullopt;
  }

  Value keeps() const { return is_inverted ? ~condition : condition; }

  Value condition;
  bool is_inverted;  // whether the value is kept where the condition is false
  Value kept;
  double filler;
};

using Masks = std::vector<Mask>;

/// A value as `inner * factor` where all of `masks` keep it, and 0 elsewhere.
struct Masked {
  explicit Masked(Value x) : inner(x) {
    while (take_outermost()) {
    }
  }

  Value inner;
  double factor = 1;
  Masks masks;
  std::vector<const Node*> nodes;  // that are taken off

 private:
  bool take_outermost() {
    const Values& operands = inner.node->operands;
    Value rest;
    if (const std::optional<Mask> mask = Mask::of(inner); mask && mask->filler == 0) {
      masks.push_back(*mask);
      rest = mask->kept;
    } else if (inner.op() == Op::mul || inner.op() == Op::div) {
      const size_t side = inner.op() == Op::mul && splat_number(operands[0]) ? 1 : 0;
      rest = operands[side];
      const std::optional<double> number = splat_number(operands[1 - side]);
      if (!number) return false;
      const double product = inner.op() == Op::mul ? factor * *number : factor / *number;
      if (!std::isnormal(static_cast<float>(product))) return false;
      factor = product;
    } else {
      return false;
    }
    nodes.push_back(inner.node);
    inner = rest;
    return true;
  }
};

/// One of the two operands of a dot. Its matrices have an outer axis and a summed one.
struct Factor {
  const Node* dot;
  int side;

  Value value() const { return dot->operands[side]; }
  Factor other() const { return {dot, 1 - side}; }
  Shape batch() const { return sub_shape(value().shape(), 0, batch_rank()); }
  Size summed() const { return dot->operands[0].dim(-1); }
  Size outer() const {
    const Value x = value();
    return side == 1 ? x.dim(-1) : element_count(sub_shape(x.shape(), batch_rank(), x.rank() - 1));
  }
  /// In the order in which the operand has them.
  Shape arranged(const Size& outer, const Size& summed) const {
    return side == 0 ? Shape{outer, summed} : Shape{summed, outer};
  }

 private:
  int64_t batch_rank() const { return dot->operands[1].rank() - 2; }
};

Shape batch_of(const Node& softmax) {
  return sub_shape(softmax.type().shape, 0, softmax.type().rank() - 2);
}

Masked masked_operand(const Factor& factor) { return Masked(under_views(factor.value())); }

/// The softmax that `x` is, or that is a factor of `x`, as it is of the gradient of its scores.
const Node* softmax_in(Value x) {
  if (x.op() == Op::softmax) return x.node;
  if (x.op() != Op::mul) return nullptr;
  const auto found = std::ranges::find(x.node->operands, Op::softmax, &Value::op);
  return found != x.node->operands.end() ? found->node : nullptr;
}

/// The other operand, if `x` is a product with `factor`; or null.
Value cofactor(Value x, Value factor) {
  if (x.op() != Op::mul) return {};
  const Values& operands = x.node->operands;
  return operands[0] == factor ? operands[1] : operands[1] == factor ? operands[0] : Value();
}

/// Follows one weight, whose index is a set of variables, through the views around the products.
class Match {
 public:
  explicit Match(const Node& softmax)
      : weights_(softmax.result()),
        batch_(batch_of(softmax)),
        point_(symbolic_index(weights_.shape(), "weight")),
        query_(point_.end()[-2]),
        key_(point_.back()) {}

  /// `readers` are all operands of dots that come from the softmax. The first is the forward one.
  bool holds(std::span<const Factor> readers, const Uses& uses) {
    if (!match_scores()) return false;
    channel_ = symbolic_index({queries_.summed()}, "channel").front();
    const Factor& forward = readers.front();
    const Masked dropped = masked_operand(forward);
    kept_ = dropped.masks;
    how_.boost = static_cast<float>(dropped.factor);
    Value of_scores;
    for (const Factor& reader : readers.subspan(1)) {
      const Masked operand = masked_operand(reader);
      if (operand.inner == weights_) {
        if (!are_alike(operand, dropped) || !sums_over(reader, query_)) return false;
        of_values_ = reader;
        continue;
      }
      const bool undoes_scores = operand.factor == how_.scale && are_same(operand.masks, visible_);
      if (!undoes_scores || (of_scores && of_scores != operand.inner)) return false;
      of_scores = operand.inner;
      if (sums_over(reader, key_)) {
        of_queries_ = reader;
      } else if (sums_over(reader, query_)) {
        of_keys_ = reader;
      }
    }
    return of_queries_.dot != nullptr && of_keys_.dot != nullptr && of_values_.dot != nullptr &&
           dropped.inner == weights_ && sums_over(forward, key_) &&
           match_softmax_gradient(of_scores, dropped) &&
           share_rows(forward, gradient_.other(), key_) &&
           share_rows(of_values_, gradient_, query_) && share_rows(of_keys_, queries_, query_) &&
           share_rows(of_queries_, queries_.other(), key_) && is_private(of_scores, uses);
  }

  /// What stands for each of the three products, or nothing if the target has no kernel.
  std::unordered_map<const Node*, Value> build(const HasKernel& has_kernel) {
    const Shape shape = by_heads(extent_of(query_), extent_of(key_));
    if (how_.bias) how_.bias = reshape(subtracts_bias_ ? -how_.bias : how_.bias, shape);
    for (const Mask& mask : visible_) how_.visible = reshape(mask.keeps(), shape);
    for (const Mask& mask : kept_) how_.kept.push_back(reshape(mask.keeps(), shape));
    const Values gradients =
        attention_gradients(rows_of(queries_), rows_of(queries_.other()),
                            rows_of(gradient_.other()), rows_of(gradient_), how_);
    const Node& whole = *under_views(gradients.front()).node;
    if (whole.op != Op::attention_gradient || !has_kernel(whole)) return {};
    std::unordered_map<const Node*, Value> replacements;
    for (size_t i = 0; const Factor& reader : {of_queries_, of_keys_, of_values_}) {
      const Value rows = gradients[i++];
      replacements[reader.dot] =
          reshape(reader.side == 0 ? rows : move_axis(rows, 3, 2), reader.dot->type().shape);
    }
    return replacements;
  }

 private:
  Shape by_heads(const Size& rows, const Size& columns) const {
    return {batch_.front(), element_count(sub_shape(batch_, 1, std::ssize(batch_))), rows, columns};
  }

  /// The element at two variables in the weight's matrix of `x`, whose sizes are theirs.
  Location in_matrix(Value x, const Index& place) const {
    const Index index = joined(sub_shape(point_, 0, std::ssize(batch_)), place);
    const Shape shape = joined(batch_, {extent_of(place[0]), extent_of(place[1])});
    return locate(x, reshape_index(index, shape, x.shape()));
  }

  std::optional<Location> at(const Factor& factor, const Size& outer, const Size& summed) const {
    const bool fits = element_count(factor.batch()) == element_count(batch_) &&
                      factor.outer() == extent_of(outer) && factor.summed() == extent_of(summed);
    if (!fits) return std::nullopt;
    return in_matrix(factor.value(), factor.arranged(outer, summed));
  }

  /// Whether the reader's matrices are those of the weights, and `axis` is their summed one.
  bool sums_over(const Factor& reader, const Size& axis) const {
    const Value source = under_views(reader.value());
    return source.shape() == weights_.shape() &&
           at(reader, axis == key_ ? query_ : key_, axis) == locate(source, point_);
  }

  /// Whether the reader is multiplied by the rows that `rows` has along `axis`.
  bool share_rows(const Factor& reader, const Factor& rows, const Size& axis) const {
    const std::optional<Location> element = at(rows, axis, channel_);
    return element && element == at(reader.other(), channel_, axis);
  }

  bool are_same(const Masks& a, const Masks& b) const {
    return std::ranges::is_permutation(a, b, [&](const Mask& x, const Mask& y) {
      return x.is_inverted == y.is_inverted &&
             locate(x.condition, point_) == locate(y.condition, point_);
    });
  }

  bool are_alike(const Masked& a, const Masked& b) const {
    return a.factor == b.factor && are_same(a.masks, b.masks);
  }

  /// If `x` is a dot, or a transposed one: its operand that has a row for each query.
  std::optional<Factor> rows_by_query(Value x) const {
    const Value product = under_views(x);
    if (product.op() != Op::dot) return std::nullopt;
    for (const int side : {0, 1}) {
      const Factor rows = {product.node, side};
      if (rows.outer() == extent_of(query_) && rows.other().outer() == extent_of(key_) &&
          element_count(rows.batch()) == element_count(batch_) &&
          in_matrix(product, rows.arranged(query_, key_)) == locate(x, point_)) {
        return rows;
      }
    }
    return std::nullopt;
  }

  bool match_scores() {
    Value scores = weights_.node->operands[0];
    if (const std::optional<Mask> mask = Mask::of(scores)) {
      visible_ = {*mask};
      how_.hidden_score = static_cast<float>(mask->filler);
      scores = mask->kept;
    }
    subtracts_bias_ = scores.op() == Op::sub;
    if (scores.op() != Op::add && !subtracts_bias_) return match_scaled_product(scores);
    for (const size_t side : {0, 1}) {
      how_.bias = scores.node->operands[1 - side];
      if (match_scaled_product(scores.node->operands[side])) return true;
      if (subtracts_bias_) break;
    }
    return false;
  }

  bool match_scaled_product(Value x) {
    const Masked scaled(x);
    const std::optional<Factor> queries = rows_by_query(scaled.inner);
    if (!queries || !scaled.masks.empty()) return false;
    queries_ = *queries;
    how_.scale = scaled.factor;
    return true;
  }

  /// `of_scores` must be `weights * (d - sum(d * weights))`, where `d` is `g v'` after dropout.
  bool match_softmax_gradient(Value of_scores, const Masked& dropped) {
    const Value centered = cofactor(of_scores, weights_);
    if (!centered || centered.op() != Op::sub) return false;
    const Value of_weights = centered.node->operands[0];
    const Location mean = locate(centered.node->operands[1], point_);
    const Node& sum = *mean.source.node;
    const bool is_mean_of_row =
        sum.op == Op::reduce && sum.combiner() == Op::add &&
        sum.integers("axes") == Ints{weights_.rank() - 1} &&
        cofactor(sum.operands[0], weights_) == of_weights &&
        mean.position == linearize({point_.begin(), point_.end() - 1}, outer_shape(weights_));
    const Masked product(of_weights);
    const std::optional<Factor> gradient = rows_by_query(product.inner);
    if (!is_mean_of_row || !gradient || !are_alike(product, dropped)) return false;
    gradient_ = *gradient;
    return true;
  }

  /// Otherwise, as when a bias is trained, the kernel would repeat work that stays.
  bool is_private(Value of_scores, const Uses& uses) const {
    std::unordered_set<const Node*> way = {of_scores.node};
    for (const Factor& reader : {of_queries_, of_keys_}) {
      Value x = reader.value();
      for (; has_trait(x.op(), Trait::view); x = x.node->operands[0]) way.insert(x.node);
      for (const Node* node : Masked(x).nodes) way.insert(node);
    }
    return uses.are_private(way, {of_queries_.value(), of_keys_.value()});
  }

  /// As `[batch, heads, length, size]`. The operand's own views may come later in the region.
  Value rows_of(const Factor& factor) const {
    const Shape matrix = factor.arranged(factor.outer(), factor.summed());
    const Value x = reshape(with_views_of(factor.value(), under_views(factor.value())),
                            by_heads(matrix[0], matrix[1]));
    return factor.side == 0 ? x : move_axis(x, 3, 2);
  }

  Value weights_;
  Shape batch_;
  Index point_;
  Size query_;
  Size key_;
  Size channel_;
  Weighing how_ = {.zeroes_hidden_rows = false};
  bool subtracts_bias_ = false;
  Masks visible_;  // at most one
  Masks kept_;
  // The other operands of their dots are the keys and the values.
  Factor queries_{};
  Factor gradient_{};
  // The weights, or the gradient of the scores, in the products that give these gradients.
  Factor of_queries_{};
  Factor of_keys_{};
  Factor of_values_{};
};

class Fuser {
 public:
  Fuser(const Graph& graph, const HasKernel& has_kernel) : has_kernel_(has_kernel) {
    survey(graph.body);
    if (has_candidates()) uses_.emplace(graph);
  }

  bool has_candidates() const { return !candidates_.empty(); }

  Value visit(const Node& node) {
    if (const auto found = candidates_.find(&node); found != candidates_.end()) {
      const auto& [softmax, readers] = found->second;
      Match match(*softmax);
      if (match.holds(readers, uses_.value())) replacements_.merge(match.build(has_kernel_));
    }
    const auto found = replacements_.find(&node);
    return found != replacements_.end() ? found->second : Value();
  }

 private:
  static bool is_candidate(const Node& softmax, std::span<const Factor> readers) {
    const Shape& shape = softmax.type().shape;
    const auto is_beside = [&](const Factor& reader) {
      return reader.dot->origin.same_placement(softmax.origin);
    };
    return readers.size() == 4 && shape.size() > 2 &&
           softmax.integer("axis") == std::ssize(shape) - 1 &&
           !provably_lt(element_count(batch_of(softmax)), kFewestHeads) &&
           std::ranges::all_of(readers, is_beside);
  }

  void survey(const Region& region) {
    std::unordered_map<const Node*, std::vector<Factor>> readers_of;
    for (const auto& node : region.nodes) {
      if (!has_trait(node->op, Trait::composite)) {
        for (const Region& inner : node->regions) survey(inner);
      }
      if (node->op != Op::dot || node->type().dtype != DType::f32) continue;
      for (const Factor factor : {Factor{node.get(), 0}, Factor{node.get(), 1}}) {
        if (const Node* softmax = softmax_in(masked_operand(factor).inner))
          readers_of[softmax].push_back(factor);
      }
    }
    for (const auto& node : region.nodes) {
      const auto found = readers_of.find(node.get());
      if (found != readers_of.end() && is_candidate(*node, found->second))
        candidates_[found->second[1].dot] = *found;
    }
  }

  const HasKernel& has_kernel_;
  std::optional<Uses> uses_;
  /// A softmax and its readers, by the first product of its gradients.
  std::unordered_map<const Node*, std::pair<const Node*, std::vector<Factor>>> candidates_;
  std::unordered_map<const Node*, Value> replacements_;
};

}  // namespace

bool fuse_attention_gradients(Graph& graph, const HasKernel& has_kernel) {
  Fuser fuser(graph, has_kernel);
  return fuser.has_candidates() &&
         Rewriter(graph, Rewriter::Composites::left_whole).run([&](const Node& node) {
           return replace_with(fuser.visit(node));
         });
}

}  // namespace brz
