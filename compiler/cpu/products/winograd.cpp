#include "compiler/cpu/products/winograd.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "compiler/kernel/product.h"
#include "ir/builder.h"
#include "passes/weight_facts.h"

namespace brz {
namespace {

/// With more points, or more points per tap, the weights and the rounding error grow too much.
constexpr int64_t kMaxPoints = 64;
constexpr int64_t kMaxGrowth = 4;
constexpr int64_t kFewestChannels = 16;
/// With the kernel's bound on the inputs, no transformed product overflows.
constexpr double kLargestWeight = 0x1p40;

/// In cycles of one core. A network's weights seldom fit its caches, so they come from memory.
constexpr double kWeightByteCost = 0.22;
constexpr double kTransformCost = 1.6;  // for one vector at one point, along one axis
constexpr double kTileOverhead = 20;
/// The share of the direct way's cost to stay under: that way rounds less, and compiles sooner.
constexpr double kWorthwhileShare = 0.85;
/// A dilation spreads a tile over so many pixels that only large images fill it. So for symbolic
/// sizes it is also tried on sides that are this many times their guess.
constexpr int64_t kEnlargement = 4;

using Matrix = std::vector<std::vector<double>>;

std::vector<double> finite_points(const WinogradAxis& axis) {
  std::vector<double> points = {0};
  for (const double point : axis.pairs()) points.insert(points.end(), {point, -point});
  return points;
}

/// `[point][tap]`. It includes the denominators of Lagrange's interpolation.
Matrix evaluation(const WinogradAxis& axis) {
  if (axis.points() == 1) return {{1}};
  const std::vector<double> points = finite_points(axis);
  Matrix matrix(axis.points(), std::vector<double>(axis.taps));
  for (size_t row = 0; row < points.size(); ++row) {
    double denominator = 1;
    for (const double other : points) denominator *= other == points[row] ? 1 : points[row] - other;
    for (int64_t tap = 0; tap < axis.taps; ++tap)
      matrix[row][tap] = std::pow(points[row], tap) / denominator;
  }
  matrix.back().back() = 1;
  return matrix;
}

/// The one matrix that applies each axis's own: their Kronecker product.
Value evaluation_on_all_axes(Graph& graph, const WinogradPlan& plan) {
  Matrix product = {{1}};
  for (const WinogradAxis& axis : plan.axes) {
    const Matrix factor = evaluation(axis);
    Matrix next;
    for (const auto& outer : product) {
      for (const auto& inner : factor) {
        std::vector<double>& row = next.emplace_back();
        for (const double a : outer) {
          for (const double b : inner) row.push_back(a * b);
        }
      }
    }
    product = std::move(next);
  }
  std::vector<double> flat;
  for (const auto& row : product) flat.insert(flat.end(), row.begin(), row.end());
  return constant(
      graph, Tensor::from_doubles(DType::f32, {std::ssize(product), std::ssize(product[0])}, flat));
}

/// Multiplies axis 1 of `[panel, _, channel, column]` by the matrix.
Value transformed(Value panels, Value matrix) {
  const Shape& shape = panels.shape();
  const Value product = dot(broadcast_to(matrix, {shape[0], matrix.dim(0), matrix.dim(1)}),
                            reshape(panels, {shape[0], shape[1], shape[2] * shape[3]}));
  return reshape(product, {shape[0], matrix.dim(0), shape[2], shape[3]});
}

bool is_dilated(const Node& conv) { return std::ranges::max(conv.integers("dilations")) > 1; }

/// The pairs of a pixel and a tap that the direct way multiplies in one image. It skips those that
/// a dilation puts in the padding.
Size direct_pairs(const Node& conv, const ProductShape& shape) {
  Size pairs = 1;
  for (size_t axis = 0; axis < shape.taps.size(); ++axis) {
    const int64_t dilation = conv.integers("dilations")[axis];
    const int64_t taps = shape.taps[axis].constant();
    Size along = 0;
    for (int64_t tap = 0; tap < taps; ++tap) {
      const Size outside = max(conv.sizes("low")[axis] - (tap * dilation), 0) +
                           max(conv.sizes("high")[axis] - ((taps - 1 - tap) * dilation), 0);
      along += dilation == 1 ? shape.rows[axis + 1] : max(shape.rows[axis + 1] - outside, 0);
    }
    pairs *= along;
  }
  return pairs;
}

class Chooser {
 public:
  Chooser(const Node& conv, const HostTarget& target, int64_t enlargement)
      : conv_(conv),
        target_(target),
        shape_(conv),
        // A batch of unknown size is most often 1, and gains in any case when it is larger.
        images_(shape_.rows[0].is_constant() ? shape_.rows[0] : 1) {
    for (Size& size : std::span(shape_.rows).subspan(1)) {
      if (!size.is_constant()) size *= enlargement;
    }
    const Size taps = element_count(shape_.taps);
    const Size pixels = ceil_div(images_ * direct_pairs(conv, shape_), max(taps, 1));
    least_ =
        kWorthwhileShare * static_cast<double>(taps.constant()) *
        std::max(product_cost(pixels,
                              tile_along_depth(conv, target).value_or(choose_tile(conv, target))),
                 weight_cost());
  }

  std::optional<WinogradPlan> choose() {
    try_axes();
    return best_;
  }

 private:
  void try_axes() {
    const size_t axis = plan_.axes.size();
    if (axis == shape_.taps.size()) {
      consider();
      return;
    }
    const int64_t taps = shape_.taps[axis].constant();
    for (const int64_t points : {1, 4, 6}) {
      if (taps == 1 ? points != 1 : points <= taps) continue;
      plan_.axes.push_back({points - taps + 1, taps, conv_.integers("dilations")[axis],
                            conv_.sizes("low")[axis].constant()});
      try_axes();
      plan_.axes.pop_back();
    }
  }

  void consider() {
    const int64_t points = plan_.points();
    if (points == 1) return;  // a window of one tap has no multiplications to save
    if (points > std::min(kMaxPoints, kMaxGrowth * element_count(shape_.taps).constant())) return;
    Size tiles = images_;
    double stages = 1;
    for (size_t axis = 0; axis < plan_.axes.size(); ++axis) {
      tiles *= plan_.axes[axis].tile_count(shape_.rows[axis + 1]);
      if (plan_.axes[axis].points() > 1) ++stages;
    }
    plan_.tile = choose_tile(tiles, shape_.columns, DType::f32, target_, LastRows::padded);
    const double vectors =
        static_cast<double>((shape_.channels + shape_.columns).constant()) / plan_.tile.lanes;
    const double cost =
        static_cast<double>(points) *
        (std::max(product_cost(round_up(tiles, plan_.tile.rows), plan_.tile), weight_cost()) +
         (static_cast<double>(estimate(tiles)) * vectors * stages * kTransformCost));
    if (cost >= least_) return;
    least_ = cost;
    best_ = plan_;
  }

  /// The cycles of the products of one tap or point. `weight_cost` is for fetching its weights.
  double product_cost(const Size& rows, const Tile& tile) const {
    const auto tiles =
        estimate(ceil_div(rows, tile.rows) * ceil_div(shape_.columns, tile.columns()));
    return static_cast<double>(tiles) *
           ((static_cast<double>(shape_.channels.constant()) * tile.step_cost()) + kTileOverhead);
  }
  double weight_cost() const {
    return static_cast<double>((shape_.channels * shape_.columns).constant()) * sizeof(float) *
           kWeightByteCost;
  }

  const Node& conv_;
  const HostTarget& target_;
  ProductShape shape_;
  Size images_;
  WinogradPlan plan_;
  std::optional<WinogradPlan> best_;
  double least_;
};

}  // namespace

std::span<const double> WinogradAxis::pairs() const {
  static constexpr std::array kOnePair = {1.0};
  // Nearly reciprocal points lose about half as much to rounding as 1 and 2 do.
  static constexpr std::array kTwoPairs = {0.625, 1.5};
  if (points() == 4) return kOnePair;
  return kTwoPairs;
}

int64_t WinogradPlan::points() const {
  int64_t product = 1;
  for (const WinogradAxis& axis : axes) product *= axis.points();
  return product;
}

WinogradPlan WinogradPlan::of(const Node& composite) {
  const Ints& tile = composite.integers("tile");
  WinogradPlan plan{
      .tile = {static_cast<int>(tile[0]), static_cast<int>(tile[1]), static_cast<int>(tile[2])}};
  for (size_t i = 0; i < composite.integers("taps").size(); ++i) {
    plan.axes.push_back({composite.integers("outputs")[i], composite.integers("taps")[i],
                         composite.integers("spacing")[i], composite.integers("padding")[i]});
  }
  return plan;
}

std::optional<WinogradPlan> plan_winograd(const Node& conv, const HostTarget& target) {
  const Shape& weights = conv.operands[1].shape();
  const Ints& strides = conv.integers("strides");
  const auto is_modest = [](int64_t dilation) { return dilation < (1 << 16); };
  if (conv.type().dtype != DType::f32 || conv.integer("groups") != 1 || !is_static(weights) ||
      strides != Ints(strides.size(), 1) || strides.size() > 3 || !is_static(conv.sizes("low")) ||
      !std::ranges::all_of(conv.integers("dilations"), is_modest) ||
      std::min(weights.back().constant(), weights[weights.size() - 2].constant()) <
          kFewestChannels) {
    return std::nullopt;
  }
  std::optional<WinogradPlan> plan = Chooser(conv, target, 1).choose();
  if (!plan && is_dilated(conv)) plan = Chooser(conv, target, kEnlargement).choose();
  if (!plan) return std::nullopt;
  const WeightFacts facts = facts_of(conv.operands[1]);
  return facts.is_hand_made || facts.largest > kLargestWeight ? std::nullopt : std::move(plan);
}

std::optional<Size> advantage_of_direct_way(const Node& composite) {
  constexpr int64_t kManyWeights = int64_t{128} * 128;  // of one tap
  const Node& conv = geometry_of(composite);
  const ProductShape shape(conv);
  if (shape.row_count().is_constant()) return std::nullopt;
  const WinogradPlan plan = WinogradPlan::of(composite);
  if (is_dilated(conv) && !is_static(Shape(shape.rows.begin() + 1, shape.rows.end()))) {
    Size products = plan.points();
    for (size_t axis = 0; axis < plan.axes.size(); ++axis)
      products *= plan.axes[axis].tile_count(shape.rows[axis + 1]);
    return (products * 100) - (direct_pairs(conv, shape) * std::lround(100 * kWorthwhileShare));
  }
  if ((shape.channels * shape.columns).constant() < kManyWeights) return std::nullopt;
  // The cycles for one channel of one panel, on so few pixels that one register tile holds all.
  const double fetching =
      static_cast<double>(plan.tile.columns()) * sizeof(float) * kWeightByteCost;
  const double at_points =
      static_cast<double>(plan.points()) * std::max(plan.tile.step_cost(), fetching);
  const double for_each_pixel = static_cast<double>(element_count(shape.taps).constant()) *
                                plan.tile.step_cost() / plan.tile.rows;
  const auto most = static_cast<int64_t>(at_points / for_each_pixel);
  const Size fewest = substitute(shape.row_count(), [](const std::string&) { return Size(1); });
  return fewest.constant() <= most ? std::optional(most - shape.row_count()) : std::nullopt;
}

Value winograd_conv(const Node& conv, const WinogradPlan& plan, Value input, Value panels) {
  Graph& graph = *conv.graph;
  const auto each = [&](int64_t WinogradAxis::* field) {
    Ints values;
    for (const WinogradAxis& axis : plan.axes) values.push_back(axis.*field);
    return values;
  };
  const Attributes attributes = {{"tile", Ints{plan.tile.rows, plan.tile.vectors, plan.tile.lanes}},
                                 {"outputs", each(&WinogradAxis::outputs)},
                                 {"taps", each(&WinogradAxis::taps)},
                                 {"spacing", each(&WinogradAxis::dilation)},
                                 {"padding", each(&WinogradAxis::low)}};
  const auto directly = [&](const Values& in) -> Values {
    const Shape& shape = conv.operands[1].shape();
    const Value taps = move_axis(in[2], 0, 2);
    Shape padded = shape;
    padded.back() = taps.dim(2) * taps.dim(3);
    const Value sums =
        brz::conv(in[0], slice_axis(reshape(taps, padded), -1, 0, shape.back()), sliding_of(conv));
    // The weights are finite, so a tap in the padding adds nothing.
    sums.node->attributes = with_flag(sums.node->attributes, "skips_padding", is_dilated(conv));
    return {sums};
  };
  return composite(Op::winograd, attributes,
                   {input, transformed(panels, evaluation_on_all_axes(graph, plan)), panels},
                   directly)[0];
}

}  // namespace brz
