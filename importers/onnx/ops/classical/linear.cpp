// Linear models and support vector machines.
#include <algorithm>

#include "formulas/formulas.h"
#include "formulas/loops.h"
#include "importers/onnx/ops/classical/scores.h"
#include "importers/onnx/rules.h"

namespace brz::onnx {
namespace {

/// `[features, count]`, from an attribute that lists `count` vectors one after another.
Value vectors_of(const OnnxNode& node, const std::string& name, int64_t count, Value x) {
  const int64_t listed = std::ssize(numbers_of(node, name));
  if (count < 1 || listed % count != 0)
    fail_invalid("the {} entries of '{}' do not make {} vectors", listed, name, count);
  require_equal(node.graph(), x.dim(1), listed / count,
                fmt::format("its input must have the {} features of '{}'", listed / count, name));
  return transpose(table_of(node, name, x.dtype(), {count, listed / count}), {1, 0});
}

Value linear_scores(const OnnxNode& node, Value x, int64_t count) {
  const Value scores = dot(x, vectors_of(node, "coefficients", count, x));
  if (numbers_of(node, "intercepts").empty()) return scores;
  return scores + table_of(node, "intercepts", x.dtype(), {count});
}

Value linear_regressor(const OnnxNode& node) {
  const Value scores = linear_scores(node, feature_rows(node), node.integer("targets", 1));
  return transformed(scores, post_transform_of(node));
}

Values linear_classifier(const OnnxNode& node) {
  const Tensor labels = texts_or_integers(node, "classlabels_", "ints");
  const int64_t intercepts = std::ssize(numbers_of(node, "intercepts"));
  const int64_t count = intercepts == 0 ? labels.count() : intercepts;
  const Value scores = linear_scores(node, feature_rows(node), count);
  const PostTransform transform = post_transform_of(node);
  if (count == 1 && labels.count() == 2) {
    return {labels_at(labels, cast(take(scores, 1, 0) > 0, DType::i64)),
            both_classes(scores, transform != PostTransform::logistic, transform)};
  }
  if (count != labels.count())
    fail_invalid("it has {} labels, but {} intercepts", labels.count(), count);
  return {labels_at(labels, arg_reduce(scores, Op::max, 1)), transformed(scores, transform)};
}

/// `[rows, vectors]`: the kernel function of each row and each support vector.
Value similarities(const OnnxNode& node, Value x, int64_t count) {
  const Value vectors = vectors_of(node, "support_vectors", count, x);
  std::vector<double> parameters = numbers_of(node, "kernel_params");
  parameters.resize(3);
  const double gamma = parameters[0];
  const std::string_view kind = node.choice("kernel_type", {"LINEAR", "POLY", "RBF", "SIGMOID"});
  if (kind == "RBF") {
    // As a product, the distance would cancel for features that are far from 0.
    const Value columns = with_shape(x, {x.dim(0), vectors.dim(0)});
    return exp(reduce(square(unsqueeze(columns, {2}) - stored(vectors)), Op::add, {1}) * -gamma);
  }
  const Value products = dot(x, vectors);
  if (kind == "LINEAR") return products;
  const Value shifted = products * gamma + parameters[1];
  return kind == "POLY" ? pow(shifted, parameters[2]) : tanh(shifted);
}

double first_rho(const OnnxNode& node) {
  const std::vector<double> rho = numbers_of(node, "rho");
  if (rho.empty()) fail_invalid("the attribute 'rho' is missing");
  return rho.front();
}

Value svm_regressor(const OnnxNode& node) {
  const int64_t count = node.integer("n_supports", 0);
  const Value x = count > 0 ? similarities(node, feature_rows(node), count) : feature_rows(node);
  const Value scores = dot(x, vectors_of(node, "coefficients", 1, x)) + first_rho(node);
  if (node.flag("one_class")) return select(scores > 0, scalar(node.graph(), DType::f32, 1), -1);
  return transformed(scores, post_transform_of(node));
}

/// An SVC decides between each two classes: (0, 1), (0, 2), ..., (1, 2), ...
struct Pairs {
  explicit Pairs(int64_t classes) : classes(classes), numbers(classes * classes) {
    for (int64_t first = 0; first < classes; ++first) {
      for (int64_t second = first + 1; second < classes; ++second)
        numbers[(first * classes) + second] = numbers[(second * classes) + first] = count++;
    }
  }

  /// From `[rows, pairs]` to `[class, other class, rows]`. The diagonal means nothing.
  Value spread(Value by_pair) const {
    const Value table =
        constant(by_pair.graph(), Tensor::from_ints(DType::i32, {classes, classes}, numbers));
    return gather(transpose(by_pair, {1, 0}), {table}, 0, false);
  }

  int64_t classes;
  Ints numbers;  // by both classes
  int64_t count = 0;
};

/// Each support vector has a coefficient for each class but its own.
Value pair_coefficients(const OnnxNode& node, const Pairs& pairs, const Ints& counts,
                        int64_t total) {
  const std::vector<double> listed = numbers_of(node, "coefficients");
  if (std::ssize(listed) != (pairs.classes - 1) * total)
    fail_invalid("'coefficients' has {} entries, not {}", listed.size(),
                 (pairs.classes - 1) * total);
  std::vector<double> table(checked_mul(total, pairs.count));
  int64_t vector = 0;
  for (int64_t own = 0; own < pairs.classes; ++own) {
    for (const int64_t end = vector + counts[own]; vector < end; ++vector) {
      for (int64_t row = 0; row + 1 < pairs.classes; ++row) {
        const int64_t pair = pairs.numbers[(own * pairs.classes) + row + (row < own ? 0 : 1)];
        table[(vector * pairs.count) + pair] = listed[(row * total) + vector];
      }
    }
  }
  return constant(node.graph(), Tensor::from_doubles(DType::f32, {total, pairs.count}, table));
}

/// The second method of Wu, Lin and Weng (2004), with the stopping rule of LIBSVM, which is loose
/// enough to show in the result. `wins[i, j, rows]` is the chance that class i beats class j.
Value coupled_probabilities(Value wins) {
  constexpr int64_t kMostRounds = 100;
  Graph& graph = wins.graph();
  const int64_t classes = wins.dim(0).constant();
  const Value is_own = equal(index_along(wins, 0), index_along(wins, 1));
  const Value losses = select(is_own, 0, 1 - wins);
  const Value diagonal = reduce(square(losses), Op::add, {1});
  const Value matrix = select(is_own, unsqueeze(diagonal, {1}), -wins * losses);
  // At the optimum, this is 0 for each class.
  const auto excess = [&](Value chances) {
    const Value products = reduce(matrix * chances, Op::add, {1});
    return products - reduce(products * chances, Op::add, {0});
  };
  const auto round = [&](Value /*number*/, const Values& state) -> Values {
    const Value is_open =
        reduce(abs(excess(state[0])), Op::max, {0}) >= 0.005 / static_cast<double>(classes);
    const auto adjust = [&](Value own, const Values& chances) -> Values {
      const Value step = -pick(excess(chances[0]), 0, own) / pick(diagonal, 0, own);
      return {(chances[0] + select(equal(index_along(chances[0], 0), own), step, 0)) / (1 + step)};
    };
    const Value adjusted = counted_loop(graph, classes, state, false, adjust)[0];
    return {reduce(is_open, Op::bit_or, {0}), select(is_open, adjusted, state[0])};
  };
  const Value even = full(graph, diagonal.type(), 1.0 / static_cast<double>(classes));
  return transpose(conditional_loop(scalar(graph, DType::boolean, 1), Integer{kMostRounds}, {even},
                                    false, round)[0],
                   {1, 0});
}

Values svm_classifier(const OnnxNode& node) {
  constexpr int64_t kMostClasses = 4096;
  const Tensor labels = texts_or_integers(node, "classlabels_", "ints");
  const PostTransform transform = post_transform_of(node);
  const Value x = feature_rows(node);
  const Ints counts = node.integers("vectors_per_class", {});
  int64_t total = 0;
  for (const int64_t count : counts) {
    if (count < 0) fail_invalid("a class cannot have {} vectors", count);
    total = checked_add(total, count);
  }
  if (total == 0) {
    const Value scores =
        dot(x, vectors_of(node, "coefficients", labels.count(), x)) + first_rho(node);
    return {labels_at(labels, arg_reduce(scores, Op::max, 1)), transformed(scores, transform)};
  }
  if (std::ssize(counts) != labels.count() || counts.size() < 2 || labels.count() > kMostClasses)
    fail_invalid("it has {} labels, and vectors for {} classes", labels.count(), counts.size());

  const Pairs pairs(labels.count());
  const auto by_pair = [&](const char* name) {
    return table_of(node, name, DType::f32, {pairs.count});
  };
  const Value near = similarities(node, x, total);
  const Value scores = dot(near, pair_coefficients(node, pairs, counts, total)) + by_pair("rho");
  const Value first_wins = pairs.spread(scores) > 0;
  const Value own = index_along(first_wins, 0);
  const Value other = index_along(first_wins, 1);
  const Value votes =
      reduce(cast(select(first_wins, own<other, own> other), DType::i32), Op::add, {1});
  const Value label = labels_at(labels, arg_reduce(votes, Op::max, 0));
  if (numbers_of(node, "prob_a").empty()) {
    return {label, pairs.count == 1 ? both_classes(scores, false, transform)
                                    : transformed(scores, transform)};
  }
  constexpr double kLeastChance = 1e-7;
  const Value chance = pairs.spread(clamp(
      logistic(-(scores * by_pair("prob_a") + by_pair("prob_b"))), kLeastChance, 1 - kLeastChance));
  return {label,
          transformed(coupled_probabilities(select(own < other, chance, 1 - chance)), transform)};
}

/// The distances between the rows of two matrices, as skl2onnx writes them for nearest neighbours.
Value distances(const OnnxNode& node) {
  const Value a = node.input_of_rank(0, 2);
  const Value b = node.input_of_rank(1, 2);
  const Value columns = stored(transpose(with_shape(b, {b.dim(0), a.dim(1)}), {1, 0}));
  const Value squares = reduce(square(unsqueeze(a, {2}) - columns), Op::add, {1});
  return node.choice("metric", {"sqeuclidean", "euclidean"}) == "euclidean" ? sqrt(squares)
                                                                            : squares;
}

}  // namespace

Rules linear_model_rules() {
  return {
      {"ai.onnx.ml.LinearClassifier", linear_classifier},
      {"ai.onnx.ml.LinearRegressor", linear_regressor},
      {"ai.onnx.ml.SVMClassifier", svm_classifier},
      {"ai.onnx.ml.SVMRegressor", svm_regressor},
      {"com.microsoft.CDist", distances},
  };
}

}  // namespace brz::onnx
