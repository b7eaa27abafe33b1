#include "ir/size/size.h"

#include <random>

#include "ir/analysis/indexing.h"
#include "ir/text/text.h"
#include "tests/support/catch.h"

namespace brz {
namespace {

/// A size, beside the plain arithmetic that it stands for.
struct Sample {
  Size size;
  std::function<int64_t(const Bindings&)> value;
};

int64_t floored(int64_t a, int64_t b) { return (a - (((a % b) + b) % b)) / b; }

class Sampler {
 public:
  explicit Sampler(uint64_t seed) : random_(seed) {}

  int64_t pick(int64_t count) { return static_cast<int64_t>(random_() % count); }

  Sample leaf() {
    const Size n = Size::symbol("n");
    const Shape symbols = {n, Size::symbol("m"), Size::index("i", n + 1), Size::index("j", 4),
                           Size::index("k", 12)};
    if (pick(3) == 0) {
      const int64_t number = pick(20) - 3;
      return {number, [=](const Bindings&) { return number; }};
    }
    const Size& symbol = symbols[pick(5)];
    return {symbol, [=](const Bindings& at) { return at.evaluate(symbol); }};
  }

  Sample divisor() {
    const int64_t scale = Ints{1, 2, 3, 4, 8, 12, 16}[pick(7)];
    if (pick(3) != 0) return {scale, [=](const Bindings&) { return scale; }};
    const Size size = (Size::symbol(pick(2) == 0 ? "n" : "m") + 1) * scale;
    return {size, [=](const Bindings& at) { return at.evaluate(size); }};
  }

  Sample sample(int depth) {
    if (depth == 0) return leaf();
    const Sample a = sample(depth - 1);
    const int64_t kind = pick(10);
    const Sample b = kind >= 6 ? divisor() : sample(static_cast<int>(pick(depth)));
    const auto make = [&](Size size, auto op) {
      return Sample{std::move(size),
                    [=](const Bindings& at) { return op(a.value(at), b.value(at)); }};
    };
    switch (kind) {
      case 0:
      case 1: return make(a.size + b.size, std::plus<int64_t>());
      case 2: return make(a.size - b.size, std::minus<int64_t>());
      case 3: return make(min(a.size, b.size), [](int64_t x, int64_t y) { return std::min(x, y); });
      case 4: return make(max(a.size, b.size), [](int64_t x, int64_t y) { return std::max(x, y); });
      case 5:
      case 6: return make(a.size * b.size, std::multiplies<int64_t>());
      case 7: return make(floor_div(a.size, b.size), floored);
      case 8:
        return make(mod(a.size, b.size),
                    [](int64_t x, int64_t y) { return x - (floored(x, y) * y); });
      default:
        return make(floor_div(a.size, b.size) * b.size + mod(a.size, b.size),
                    [](int64_t x, int64_t) { return x; });
    }
  }

  Bindings bindings() {
    Bindings at;
    const int64_t n = pick(2) == 0 ? pick(3) : pick(40);
    at.set("n", n);
    at.set("m", pick(2) == 0 ? pick(3) : pick(40));
    at.set("i", pick(n + 1));
    at.set("j", pick(4));
    at.set("k", pick(12));
    return at;
  }

 private:
  std::mt19937_64 random_;
};

TEST_CASE("simplifying keeps the value of a size, and proofs hold") {
  int proofs = 0;
  for (uint64_t seed = 0; seed < 4000; ++seed) {
    Sampler sampler(seed);
    const Sample sample = sampler.sample(1 + static_cast<int>(seed % 4));
    const bool nonnegative = provably_nonnegative(sample.size);
    proofs += nonnegative ? 1 : 0;
    bool right = true;
    for (int round = 0; round < 12; ++round) {
      const Bindings at = sampler.bindings();
      const int64_t value = sample.value(at);
      const Size substituted =
          substitute(sample.size, [&](const std::string& name) { return at.find(name); });
      right = right && at.evaluate(sample.size) == value && substituted == value &&
              (!nonnegative || value >= 0);
    }
    INFO("seed " << seed << ": " << to_string(sample.size));
    REQUIRE(right);
  }
  CHECK(proofs > 1000);
}

TEST_CASE("a printed size reads back with the same value") {
  for (uint64_t seed = 0; seed < 500; ++seed) {
    Sampler sampler(seed);
    const Sample sample = sampler.sample(3);
    const auto graph = parse_graph(fmt::format(
        "bir 1 graph(%x: f32[n, m, i, j, k]) {{ %s = sizes(values = [{}]) : i64[] return %s }}",
        sample.size));
    const Bindings at = sampler.bindings();
    INFO(to_string(sample.size));
    REQUIRE(at.evaluate(graph->body.nodes[0]->sizes("values")[0]) == sample.value(at));
  }
}

TEST_CASE("the sizes of real models come out tidy") {
  const Size n = Size::symbol("n");
  const Size m = Size::symbol("m");
  CHECK(floor_div(n * m * 384, n * m * 32) == 12);
  CHECK(floor_div((n + m) * n * 6, n + m) == n * 6);
  CHECK(floor_div(floor_div(n + 1, 2) + 1, 2) == floor_div(n + 3, 4));
  CHECK(min(n, std::numeric_limits<int64_t>::max()) == n);
  CHECK(max(n - 3, std::numeric_limits<int64_t>::min()) == n - 3);
  CHECK(min(min(n, 512), n) == min(n, 512));
  CHECK(max(min(n, 5), 0) == min(n, 5));
  CHECK(to_string(floor_div(n + 1, 2) * 3 - m) == "-m + 3*((n + 1)/2)");
}

TEST_CASE("two symbols in a broadcast need not be equal") {
  const Size n = Size::symbol("n");
  const Size m = Size::symbol("m");
  CHECK(broadcast_size(n, 1) == n);
  CHECK(broadcast_size(n, 5) == 5);
  CHECK(broadcast_size(min(n, 512), n) == n);
  const Size both = broadcast_size(n, m);
  CHECK(broadcast_size(m, both) == both);
  for (const Ints& sizes : {Ints{1, 7, 7}, Ints{7, 1, 7}, Ints{0, 1, 0}, Ints{1, 0, 0}}) {
    Bindings at;
    at.set("n", sizes[0]);
    at.set("m", sizes[1]);
    CHECK(at.evaluate(both) == sizes[2]);
  }
}

TEST_CASE("index arithmetic undoes itself") {
  const Size n = Size::symbol("n");
  const Size m = Size::symbol("m");
  for (const Shape& shape : {Shape{4, 5, 6}, Shape{n, m, 32}, Shape{n, 12, m + n, m},
                             Shape{n, floor_div(m + 1, 2), 3}}) {
    INFO(join(shape));
    const Size position = Size::index("p", element_count(shape));
    CHECK(linearize(delinearize(position, shape), shape) == position);
    Index index;
    for (const Size& size : shape)
      index.push_back(Size::index(fmt::format("i{}", index.size()), size));
    CHECK(join(delinearize(linearize(index, shape), shape)) == join(index));
  }
  const Size lane = Size::index("lane", 16);
  const Size column = Size::index("v", 24) * 16 + lane;
  CHECK(linear_coefficient(floor_div(column, 32) * n + mod(column, 32), "lane") == Size(1));
  CHECK(!linear_coefficient(floor_div(column, 24), "lane"));
}

TEST_CASE("size arithmetic that overflows is an error") {
  CHECK_THROWS_WITH(Size(int64_t{1} << 40) * (int64_t{1} << 40), mentions("too large"));
}

TEST_CASE("a bound past the range of sizes proves nothing") {
  const Size steps = (Size::symbol("n") - 1) * INT64_MAX;
  CHECK_FALSE(provably_nonnegative(-steps));
  CHECK(max(steps, 0) != 0);
}

TEST_CASE("a size that doubles its length with each step is refused") {
  const auto grow = [] {
    Size size = Size::symbol("n");
    for (int step = 0; step < 60; ++step)
      size = floor_div(size, Size::symbol("a")) + mod(size, Size::symbol("b"));
  };
  CHECK_THROWS_WITH(grow(), mentions("more than 65536 factors"));
}

TEST_CASE("remainders of quotients may nest deeply") {
  Size size = Size::symbol("n");
  int64_t value = 1000003;
  for (int step = 0; step < 40; ++step) {
    size = mod(floor_div(size, Size::symbol("a")), Size::symbol("b")) + Size::symbol("n");
    value = ((value / 3) % 1009) + 1000003;
  }
  Bindings bindings;
  bindings.set("n", 1000003);
  bindings.set("a", 3);
  bindings.set("b", 1009);
  CHECK(bindings.evaluate(size) == value);
}

}  // namespace
}  // namespace brz
