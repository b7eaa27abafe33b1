// top_k and non_max_suppression at the sizes at which they change their method, against plain
// loops. `run_graph` also checks that the results do not depend on how the work is cut.
#include <algorithm>
#include <array>
#include <cmath>
#include <tuple>

#include "tests/interpreter/evaluate.h"

namespace brz::testing {
namespace {

using Numbers = std::vector<double>;

/// The positions from the best to the worst.
Ints ranked(std::span<const double> row, bool smallest) {
  std::vector<std::tuple<int, double, int64_t>> items;
  const int sign = smallest ? 1 : -1;
  for (int64_t i = 0; i < std::ssize(row); ++i)
    items.emplace_back(std::isnan(row[i]) ? sign : 0, std::isnan(row[i]) ? 0 : sign * row[i], i);
  std::ranges::sort(items);
  Ints positions;
  for (const auto& item : items) positions.push_back(std::get<2>(item));
  return positions;
}

/// `x` is a matrix. It is also given transposed, so that the rows' elements lie apart.
void check_top_k(const Tensor& x, bool smallest, const Ints& counts) {
  const int64_t rows = x.dims()[0];
  const int64_t length = x.dims()[1];
  const Numbers numbers = to_doubles(x);
  std::vector<Ints> orders;
  for (int64_t row = 0; row < rows; ++row)
    orders.push_back(ranked(std::span(numbers).subspan(row * length, length), smallest));
  for (const int64_t count : counts) {
    CAPTURE(x.type(), smallest, count);
    Ints positions;
    Numbers values;
    for (int64_t row = 0; row < rows; ++row) {
      for (const int64_t position : std::span(orders[row]).first(count)) {
        positions.push_back(position);
        values.push_back(numbers[(row * length) + position]);
      }
    }
    Graph graph;
    const Value input = graph.add_input("x", x.type());
    std::vector<Tensor> expected;
    const auto expect = [&](Value result, const Tensor& wanted) {
      graph.add_output(fmt::format("y{}", expected.size()), result);
      expected.push_back(wanted);
    };
    const Values best = top_k(input, 1, count, smallest);
    expect(best[0], Tensor::from_doubles(x.dtype(), {rows, count}, values));
    expect(best[1], i64({rows, count}, positions));
    if (rows > 1) {
      const Values across = top_k(transpose(input, {1, 0}), 0, count, smallest);
      expect(transpose(across[0], {1, 0}), Tensor(expected[0]));
      expect(transpose(across[1], {1, 0}), Tensor(expected[1]));
    }
    CHECK_SAME(run_graph(graph, {x}), expected);
  }
}

Tensor row_of(DType dtype, int64_t length, const std::function<double(int64_t)>& element) {
  Numbers numbers;
  for (int64_t i = 0; i < length; ++i) numbers.push_back(element(i));
  return Tensor::from_doubles(dtype, {1, length}, numbers);
}

TEST_CASE("top_k of short rows, with few and with many ties") {
  Random random(1);
  for (const DType dtype :
       {DType::f32, DType::f64, DType::bf16, DType::u8, DType::u32, DType::i64}) {
    for (const int64_t length : {1, 7, 8, 9, 19, 33, 64, 128, 129, 700}) {
      const double most = dtype == DType::u8 ? 255 : random.pick({3.0, 4e9});
      Ints counts = {1, 2, 9, 24, 25, length / 3, length - 1, length};
      std::erase_if(counts, [&](int64_t count) { return count < 1 || count > length; });
      check_top_k(random_tensor(random, dtype, {3, length}, -most, most), random.chance(0.5),
                  counts);
    }
  }
}

TEST_CASE("top_k of a row that threads share, whatever its order") {
  constexpr int64_t kLength = 70'001;
  Random random(2);
  const std::vector<std::function<double(int64_t)>> patterns = {
      [&](int64_t) { return random.real(-1, 1); },
      [](int64_t i) { return static_cast<double>(i / 3); },  // NOLINT(bugprone-integer-division)
      [](int64_t) { return kNaN; },
      // The best ones all lie in one column of any table that is a multiple of 16 wide.
      [&](int64_t i) { return random.real(0, 1) + (i % 16 == 5 ? 2 : 0); },
      [&](int64_t) {
        return random.chance(0.99) ? random.pick({0.0, -0.0})
                                   : random.pick({kNaN, -kNaN, kInf, -kInf, 1e-45, -1e-45});
      }};
  for (size_t i = 0; i < patterns.size(); ++i) {
    CAPTURE(i);
    const Tensor x = row_of(DType::f32, kLength, patterns[i]);
    check_top_k(x, false, {1, 600, 17'000, kLength});
    check_top_k(x, true, {300, 30'000});
  }
  check_top_k(random_tensor(random, DType::f64, {2, kLength}), false, {40, kLength - 1});
}

TEST_CASE("top_k of rows that are long, and more than their pieces") {
  Random random(3);
  check_top_k(random_tensor(random, DType::i16, {2, 33'000}, -3e4, 3e4), true, {20, 33'000});
}

TEST_CASE("top_k sorts integers that span their whole type") {
  Ints elements = {INT64_MAX, INT64_MIN, 0, INT64_MAX - 1, INT64_MIN};
  Random random(4);
  while (elements.size() < 5000) elements.push_back(static_cast<int64_t>(random.bits()));
  const Tensor x = i64({5000}, elements);
  std::ranges::sort(elements);
  for (const int64_t count : {3, 200, 5000}) {
    CHECK_SAME(evaluate(x, [&](Value v) { return top_k(v, 0, count, true)[0]; }),
               i64({count}, {elements.begin(), elements.begin() + count}));
  }
}

struct Limits {
  int64_t most;
  double overlap;
  double score;
};

template <class T>
T intersection_over_union(const double* first, const double* second) {
  std::array<T, 3> areas = {1, 1, 1};  // of each box, and of their intersection
  for (int axis = 0; axis < 2; ++axis) {
    const auto [a_low, a_high] = std::minmax({T(first[axis]), T(first[axis + 2])});
    const auto [b_low, b_high] = std::minmax({T(second[axis]), T(second[axis + 2])});
    const T shared = std::min(a_high, b_high) - std::max(a_low, b_low);
    if (shared <= 0) return 0;
    areas = {areas[0] * (a_high - a_low), areas[1] * (b_high - b_low), areas[2] * shared};
  }
  return areas[2] / (areas[0] + areas[1] - areas[2]);
}

template <class T>
void check_suppression(const Tensor& boxes, const Tensor& scores, Limits limits) {
  CAPTURE(scores.type(), limits.most, limits.overlap, limits.score);
  const int64_t classes = scores.dims()[1];
  const int64_t count = scores.dims()[2];
  const Numbers corners = to_doubles(boxes);
  const Numbers all_scores = to_doubles(scores);
  Ints expected;
  for (int64_t row = 0; row < scores.dims()[0] * classes; ++row) {
    const std::span own = std::span(all_scores).subspan(row * count, count);
    const auto box = [&](int64_t i) { return &corners[((row / classes * count) + i) * 4]; };
    Ints kept;
    for (const int64_t i : ranked(own, false)) {
      const auto hides = [&](int64_t other) {
        return intersection_over_union<T>(box(i), box(other)) > T(limits.overlap);
      };
      const bool is_candidate = own[i] > limits.score && std::ssize(kept) < limits.most;
      if (!is_candidate || std::ranges::any_of(kept, hides)) continue;
      kept.push_back(i);
      expected.insert(expected.end(), {row / classes, row % classes, i});
    }
  }
  REQUIRE_FALSE(expected.empty());
  const auto scalar = [&](double value) {
    return Tensor::from_doubles(boxes.dtype(), {}, {value});
  };
  CHECK_SAME(
      evaluate(
          {boxes, scores, i64({}, {limits.most}), scalar(limits.overlap), scalar(limits.score)},
          [](const Values& v) { return non_max_suppression(v[0], v[1], v[2], v[3], v[4]); }),
      i64({std::ssize(expected) / 3, 3}, expected));
}

TEST_CASE("non_max_suppression agrees with a plain loop") {
  const DType dtype = GENERATE(DType::f32, DType::f64);
  const auto check = dtype == DType::f32 ? check_suppression<float> : check_suppression<double>;
  Random random(5);
  // On a coarse grid, many boxes are empty, and many overlaps and scores equal their limits.
  const auto on_grid = [&](int64_t count, int64_t low, int64_t high) {
    return row_of(dtype, count, [&](int64_t) {
      const auto value = static_cast<double>(random.integer(low, high));
      return low < 0 && random.chance(0.05) ? random.pick({kNaN, -0.0, kInf, -kInf}) : value;
    });
  };
  const Tensor boxes = on_grid(2 * 701 * 4, 0, 8).reshaped({2, 701, 4});
  const Tensor scores = on_grid(2 * 2 * 701, -20, 20).reshaped({2, 2, 701});
  for (const Limits limits : {Limits{INT64_MAX, 0.5, -kInf}, Limits{17, 0.25, 0}, Limits{40, 0, -5},
                              Limits{9, -1, 19}, Limits{100, 1, 3}}) {
    check(boxes, scores, limits);
  }
  // Few boxes fit beside each other here, so the best candidates run out again and again.
  constexpr int64_t kMany = 40'000;
  const Tensor crowd = row_of(dtype, 4 * kMany, [&](int64_t i) {
    return (i % 4 < 2 ? 0.0 : 9.0) + (i / 4 % 9973 == 0 ? static_cast<double>(i - (i % 4)) : 0);
  });
  check(crowd.reshaped({1, kMany, 4}), random_tensor(random, dtype, {1, 1, kMany}), {9, 0.5, -1});
}

}  // namespace
}  // namespace brz::testing
