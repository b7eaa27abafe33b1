#include "passes/restructure/batch_products.h"

#include <algorithm>
#include <unordered_map>

#include "formulas/formulas.h"
#include "formulas/integers.h"
#include "ir/analysis/invariants.h"
#include "ir/analysis/queries.h"
#include "passes/cloning.h"
#include "passes/rewriter.h"

namespace brz {
namespace {

/// A product of this depth is bound by its arithmetic.
constexpr int64_t kDeep = 256;
constexpr int64_t kFewestTrips = 4;
constexpr int64_t kMostTrips = 64;
/// A smaller sum stays in the first-level cache.
constexpr int64_t kLeastElements = 1 << 13;

/// A carried value to which each trip adds a product, and which nothing else in the loop reads.
struct Sum {
  size_t position;
  const Node* product;
};

std::vector<Sum> sums_in(const Region& body) {
  std::unordered_map<Value, int> uses;
  for (const Value result : body.results) ++uses[result];
  for (const auto& node : body.nodes) {
    for (const Value value : used_values(*node)) ++uses[value];
  }
  const LoopInvariants invariants(body);
  std::vector<Sum> sums;
  for (size_t i = 0; i < body.parameters.size(); ++i) {
    const Value before = body.parameters[i]->result();
    const Value after = body.results[i + 1];
    if (!before.node->defines.empty()) return {};
    if (after.op() != Op::add || std::ranges::count(after.node->operands, before) != 1) continue;
    const Value term = after.node->operands[after.node->operands[0] == before ? 1 : 0];
    if (term.op() != Op::dot || term.rank() != 2 || !invariants.is_inside(term) ||
        term.node->operands[1].rank() != 2 || !is_float(term.dtype()) || uses[before] != 1 ||
        uses[after] != 1 || uses[term] != 1) {
      continue;
    }
    const Size& depth = term.node->operands[1].dim(0);
    if (invariants.contains(depth) && estimate(depth) * kFewestTrips <= kDeep &&
        estimate(element_count(term.shape())) >= kLeastElements) {
      sums.push_back({i, term.node});
    }
  }
  return sums;
}

class Batcher {
 public:
  Batcher(const Node& loop, std::vector<Sum> sums)
      : graph_(*loop.graph), loop_(loop), body_(loop.regions.front()), sums_(std::move(sums)) {
    for (const Sum& sum : sums_) {
      const int64_t depth = std::max<int64_t>(estimate(sum.product->operands[1].dim(0)), 1);
      trips_ = std::min(trips_, kDeep / depth);
      for (const Factor& factor : factors_of(sum)) {
        if (std::ranges::count(factors_, factor) == 0) factors_.push_back(factor);
      }
    }
  }

  Values build() {
    return loop(loop_.operands.front(), {loop_.operands.begin() + 1, loop_.operands.end()},
                [&](const Values& carried) { return some_trips(carried); });
  }

 private:
  /// An operand of a product, and whether it must be transposed to have the depth first.
  using Factor = std::pair<Value, bool>;

  static std::array<Factor, 2> factors_of(const Sum& sum) {
    return {Factor{sum.product->operands[0], true}, Factor{sum.product->operands[1], false}};
  }

  bool is_sum(size_t position) const {
    return std::ranges::count(sums_, position, &Sum::position) > 0;
  }

  /// The inner loop carries the outer one's condition, its own count of trips, a buffer for each
  /// factor, and the other values.
  Values some_trips(const Values& outer) {
    const Value yes = scalar(graph_, DType::boolean, 1);
    Values start = {yes, size_value(graph_, 0)};
    for (const auto& [value, is_left] : factors_) {
      const Shape shape = {trips_, value.dim(is_left ? 1 : 0), value.dim(is_left ? 0 : 1)};
      start.push_back(full(graph_, {value.dtype(), shape}, 0));
    }
    for (size_t i = 0; i < outer.size(); ++i) {
      if (!is_sum(i)) start.push_back(outer[i]);
    }
    const Values last = loop(yes, start, [&](const Values& inner) { return trip(outer, inner); });

    const Size count = min(to_size(last[1], "trips"), trips_);
    const auto collected = [&](const Factor& factor) {
      const Value rows = last[2 + (std::ranges::find(factors_, factor) - factors_.begin())];
      return reshape(slice_axis(rows, 0, 0, count), {count * rows.dim(1), rows.dim(2)});
    };
    Values next = {last[0]};
    auto other = last.begin() + 2 + std::ssize(factors_);
    for (size_t i = 0; i < outer.size(); ++i) next.push_back(is_sum(i) ? outer[i] : *other++);
    for (const Sum& sum : sums_) {
      graph_.origin = sum.product->origin;
      const auto [left, right] = factors_of(sum);
      Value& total = next[sum.position + 1];
      total = total + dot(transpose(collected(left), {1, 0}), collected(right));
    }
    return next;
  }

  Values trip(const Values& outer, const Values& inner) {
    ValueMap copies;
    auto other = inner.begin() + 2 + std::ssize(factors_);
    for (size_t i = 0; i < outer.size(); ++i)
      copies[body_.parameters[i]->result()] = is_sum(i) ? outer[i] : *other++;
    for (const auto& node : body_.nodes) clone_node(*node, copies);
    const auto copy_of = [&](Value value) {
      return copies.contains(value) ? copies[value] : value;
    };

    graph_.origin = {loop_.origin.sources, Device::cpu()};
    const Value count = inner[1] + 1;
    const Value goes_on = copy_of(body_.results.front());
    Values next = {goes_on & (count < trips_), goes_on, count};
    graph_.origin = sums_.front().product->origin;
    for (size_t i = 0; i < factors_.size(); ++i) {
      const auto& [value, is_left] = factors_[i];
      const Value rows = is_left ? transpose(copy_of(value), {1, 0}) : copy_of(value);
      next.push_back(scatter(inner[2 + i], rows, {inner[1]}, 0, false));
    }
    for (size_t i = 0; i < outer.size(); ++i) {
      if (!is_sum(i)) next.push_back(copy_of(body_.results[i + 1]));
    }
    return next;
  }

  Graph& graph_;
  const Node& loop_;
  const Region& body_;
  std::vector<Sum> sums_;
  std::vector<Factor> factors_;
  int64_t trips_ = kMostTrips;
};

/// Only if the left operand is transposed, as in the gradient of a layer's weights. Then the
/// matrices of both lie in a row as those of one deep product do.
Value as_one_product(const Node& sum, const Rewriter& rewriter) {
  const Value product = sum.operands.front();
  if (product.op() != Op::dot || sum.combiner() != Op::add || !rewriter.has_one_use(product) ||
      !product.node->origin.same_placement(sum.origin) ||
      accumulator_dtype(product.dtype()) != product.dtype()) {
    return {};
  }
  const Value left = product.node->operands[0];
  const Value right = product.node->operands[1];
  const int64_t batch_rank = right.rank() - 2;
  Ints swapped = axes_between(0, right.rank());
  std::swap(swapped[batch_rank], swapped.back());
  if (left.op() != Op::transpose || left.node->integers("permutation") != swapped ||
      sum.integers("axes") != axes_between(0, batch_rank)) {
    return {};
  }
  const auto stacked = [](Value x) {
    return reshape(x, {element_count(outer_shape(x)), x.dim(-1)});
  };
  return dot(transpose(stacked(left.node->operands.front()), {1, 0}), stacked(right));
}

}  // namespace

bool batch_summed_products(Graph& graph) {
  Rewriter rewriter(graph);
  return rewriter.run([&](const Node& node) -> Replacement {
    if (node.op == Op::reduce) return replace_with(as_one_product(node, rewriter));
    if (node.op != Op::loop) return std::nullopt;
    std::vector<Sum> sums = sums_in(node.regions.front());
    return sums.empty() ? std::nullopt : Replacement(Batcher(node, std::move(sums)).build());
  });
}

}  // namespace brz
