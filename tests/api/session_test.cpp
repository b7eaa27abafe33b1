// The public API, through libbraze.so alone. tests/python covers what the shells share with it.
#include <algorithm>
#include <array>
#include <atomic>
#include <thread>

#include "tests/api/support.h"

namespace braze {
namespace {

constexpr const char* kDifference = R"(bir 1
graph(%a: f32[n], %b: f32[n]) {
  %difference = sub(%a, %b)
  %square = mul(%difference, %difference)
  return %difference, %square
})";

constexpr const char* kEndless = R"(bir 1
graph(%go: bool[], %x: i64[]) {
  %last = while(%go, %x) (%value: i64[]) {
    %next = add(%value, %value)
    %more = ge(%next, %value)
    yield %more, %next
  }
  return %last
})";

TEST_CASE("a session takes inputs in any order, and its results outlive it") {
  const Mode mode = GENERATE(Mode::jit, Mode::interpret);
  std::vector<Tensor> results;
  {
    Session first = Session::from_bytes(kDifference, {.mode = mode, .fallback = false});
    const Session session = std::move(first);
    results = session.run({{"b", floats({1, 1, 1})}, {"a", floats({3, 4, 0})}});
    const Report report = session.report();
    CHECK(report.compilations == (mode == Mode::jit ? 1 : 0));
    REQUIRE(report.clusters.size() == 1);
    CHECK(report.clusters[0].compiled == (mode == Mode::jit));
  }
  REQUIRE(results.size() == 2);
  CHECK(values_of(results[0]) == std::vector<float>{2, 3, -1});
  CHECK(values_of(results[1]) == std::vector<float>{4, 9, 1});
}

TEST_CASE("a session describes its inputs and outputs") {
  const Session session = Session::from_bytes(kDifference, {.fetches = {"square"}});
  REQUIRE(session.inputs().size() == 2);
  const Port& b = session.inputs()[1];
  CHECK(b.name == "b");
  CHECK(b.dtype == DType::f32);
  CHECK(b.shape->at(0).name == "n");
  CHECK_FALSE(b.shape->at(0).value);
  REQUIRE(session.outputs().size() == 1);
  CHECK(session.outputs()[0].name == "square");
}

TEST_CASE("borrowed elements need not be aligned") {
  const std::array<float, 2> values = {5, 7};
  alignas(float) std::array<std::byte, 1 + sizeof(values)> bytes{};
  std::ranges::copy(std::as_bytes(std::span(values)), bytes.begin() + 1);
  const auto results =
      Session::from_bytes(kDifference, {.fallback = false})
          .run({{"a", Tensor::borrow(DType::f32, {2}, bytes.data() + 1)}, {"b", floats({1, 2})}});
  CHECK(values_of(results[0]) == std::vector<float>{4, 5});
}

TEST_CASE("inputs that do not fit are invalid") {
  const Session session = Session::from_bytes(kDifference);
  const Tensor two = floats({1, 2});
  CHECK(error_kind([&] { session.run({{"a", two}}); }) == ErrorKind::invalid);
  CHECK_THROWS_WITH(session.run({{"a", two}, {"a", two}}), mentions("'a' is given twice"));
  CHECK_THROWS_WITH(session.run({{"a", two}, {"b", floats({1, 2, 3})}}), mentions("f32[3]"));
}

TEST_CASE("a run ends when it times out, is cancelled, or its callback throws") {
  const Mode mode = GENERATE(Mode::jit, Mode::interpret);
  const Session session = Session::from_bytes(kEndless, {.mode = mode, .fallback = false});
  const bool go = true;
  const int64_t zero = 0;
  const auto run = [&](const RunOptions& options) {
    session.run({{"go", Tensor::borrow(DType::boolean, {}, &go)},
                 {"x", Tensor::borrow(DType::i64, {}, &zero)}},
                options);
  };
  CHECK(error_kind([&] { run({.timeout = std::chrono::milliseconds(5)}); }) ==
        ErrorKind::interrupted);
  int asked = 0;
  CHECK_THROWS_WITH(run({.cancelled = [&] { return ++asked == 3; }}), "the run was cancelled");
  CHECK(asked == 3);
  CHECK_THROWS_AS(run({.cancelled = []() -> bool { throw std::domain_error("mine"); }}),
                  std::domain_error);
}

TEST_CASE("a node's request for a GPU is a warning, an error or overridden") {
  const std::string model = "bir 1 graph(%x: f32[1]) { %y = neg(%x) on(cuda:1) return %y }";
  std::vector<std::string> log;
  SessionOptions options;
  options.log = [&](LogLevel, std::string_view message) { log.emplace_back(message); };
  const auto negated = [&] {
    return values_of(Session::from_bytes(model, options).run({{"x", floats({2})}})[0]);
  };

  CHECK(negated() == std::vector<float>{-2});
  REQUIRE(log.size() == 1);
  CHECK_THAT(log[0], mentions("'y'") && mentions("cuda:1"));

  options.strict_placement = true;
  CHECK(error_kind(negated) == ErrorKind::invalid);

  options.device = "cpu";
  CHECK(negated() == std::vector<float>{-2});
  CHECK(log.size() == 1);
}

TEST_CASE("threads share a session, with mixed sizes and fetches") {
  const Session session =
      Session::from_bytes(kDifference, {.fallback = false, .fetches = {"difference"}});
  std::atomic<int> right = 0;
  const auto work = [&](size_t count) {
    const Tensor a = floats(std::vector<float>(count, 5));
    const Tensor b = floats(std::vector<float>(count, 2));
    for (int step = 0; step < 100; ++step) {
      const bool square = step % 2 == 0;
      const auto results =
          session.run({{"a", a}, {"b", b}}, {.fetches = {square ? "square" : "difference"}});
      if (values_of(results[0]) == std::vector<float>(count, square ? 9 : 3)) ++right;
    }
  };
  {
    std::vector<std::jthread> threads;
    for (const size_t count : {0, 1, 17, 5000}) threads.emplace_back(work, count);
  }
  CHECK(right == 400);
  CHECK(session.report().compilations == 2);
}

TEST_CASE("a report's JSON survives any name") {
  const Report report{.compilations = 1,
                      .clusters = {{"cpu", false, "why", {"a\"b\xff"}, {"neg"}}}};
  CHECK_THAT(to_json(report), mentions("\"a\\\"b\uFFFD\"") && mentions(R"("ran": "interpreted")") &&
                                  mentions(R"("reason": "why")"));
}

TEST_CASE("sequences and optionals go through run_values, and run says so") {
  const Session session = Session::from_bytes(R"(bir 1
  graph(%has: bool[] presence_of("xs"), %e: f32[n] elements_of("xs"), %l: i64[k, 3] layout_of("xs")) {
    %minus = neg(%e)
    return %has presence_of("ys"), %minus elements_of("ys"), %l layout_of("ys"), %e as "all"
  })");
  CHECK((session.inputs().at(0).is_sequence && session.inputs().at(0).is_optional));
  const std::array inputs = {NamedValue{"xs", Sequence{floats({1, 2}), floats({3})}}};
  const std::vector<Value> outputs = session.run_values(inputs);
  CHECK(values_of(std::get<Sequence>(outputs.at(0)).at(1)) == std::vector<float>{-3});
  CHECK(values_of(std::get<Tensor>(outputs.at(1))) == std::vector<float>{1, 2, 3});
  CHECK(std::holds_alternative<std::monostate>(session.run_values({}).at(0)));
  CHECK(error_kind([&] { session.run({{"xs", floats({1})}}); }) == ErrorKind::invalid);
  CHECK(error_kind([&] { session.run({}); }) == ErrorKind::invalid);
}

}  // namespace
}  // namespace braze
