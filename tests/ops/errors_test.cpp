// Compiled code that is given bad inputs must fail cleanly, and name the node and the values.
#include "tests/ops/agreement.h"

namespace brz::testing {
namespace {

/// The message with which a run fails.
std::string failure(const Executor& executor, std::vector<Tensor> inputs) {
  for (Tensor& input : inputs) input = guarded(input, Guard::after);
  try {
    executor.run(inputs);
  } catch (const Error& error) {
    // With fallback off, a GPU's lack of memory is reported as the device's failure.
    CHECK((error.kind() == ErrorKind::invalid || mentions("out of memory").match(error.what())));
    return error.what();
  }
  return "the run did not fail";
}

std::string failure(const std::string& text, const std::vector<Tensor>& inputs) {
  return failure(*compile_for(*graph_of(text)), inputs);
}

TEST_CASE("an index out of range names the node and the index") {
  const auto executor = compile_for(*graph_of(R"(
    graph(%table: f32[n, 3], %ids: i64[m]) {
      %lookup = gather(%table, %ids, axis = 0, wrap = 1)
      %y = neg(%lookup)
      return %y
    })"));
  const Tensor table = f32({2, 3}, {1, 2, 3, 4, 5, 6});
  for (const int64_t index : Ints{2, -3, int64_t{1} << 40, INT64_MIN}) {
    CHECK_THAT(failure(*executor, {table, i64({3}, {0, index, 1})}),
               mentions("'lookup'") && mentions(std::to_string(index)));
  }
  CHECK_THAT(failure(*executor, {f32({0, 3}, {}), i64({1}, {0})}), mentions("'lookup'"));
  CHECK_SAME(executor->run({{table, i64({1}, {-1})}})[0], f32({1, 3}, {-4, -5, -6}));
}

TEST_CASE("a scatter out of range fails") {
  CHECK_THAT(failure(R"(
    graph(%x: f32[n], %new: f32[m], %ids: i32[m]) {
      %put = scatter(%x, %new, %ids, axis = 0)
      return %put
    })",
                     {f32({4}, {0}), f32({2}, {1}), i32({2}, {1, 4000})}),
             mentions("'put'") && mentions("4000"));
}

TEST_CASE("a constant index past the end of a slice fails") {
  CHECK_THAT(failure(R"(
    graph(%x: f32[n]) {
      %half = slice(%x) : f32[n/2]
      %third = constant(2) : i64[]
      %pick = gather(%half, %third, axis = 0)
      return %pick
    })",
                     {f32({4}, {1, 2, 3, 4})}),
             mentions("'pick'") && mentions("out of range"));
}

TEST_CASE("sizes that do not broadcast are named") {
  const auto graph = graph_of(R"(
    graph(%a: f32[n], %b: f32[m]) {
      %wide_a = broadcast(%a) : f32[broadcast(n, m)]
      %wide_b = broadcast(%b) : f32[broadcast(n, m)]
      %y = add(%wide_a, %wide_b)
      return %y
    })");
  CHECK_THAT(failure(*compile_for(*graph), {f32({3}, {1}), f32({500}, {1})}),
             mentions("'wide_") && mentions("f32[3]") && mentions("f32[500]"));
  check_agreement(*graph, {{{"", 19}},
                           {{"n", 1}, {"m", 19}},
                           {{"n", 19}, {"m", 1}},
                           {{"n", 0}, {"m", 1}},
                           {{"n", 1}, {"m", 0}}});
}

TEST_CASE("each of two reshapes in a row checks its count") {
  CHECK_THAT(failure(R"(
    graph(%a: f32[n, m], %b: f32[p, q]) {
      %rows = reshape(%a) : f32[p, m]
      %columns = reshape(%rows) : f32[p, q]
      %y = add(%columns, %b)
      return %y
    })",
                     {f32({2, 3}, {1}), f32({3, 2}, {1})}),
             mentions("'rows'") && mentions("f32[2, 3] to f32[3, 3]"));
}

TEST_CASE("a carried value of the wrong size is not written") {
  CHECK_THAT(failure(R"(
    graph(%go: bool[], %x: f32[n], %start: f32[4]) {
      %no = constant(false) : bool[]
      %y = while(%go, %start) (%p: f32[4]) {
        %long = neg(%x)
        %short = reshape(%long) : f32[4]
        yield %no, %short
      }
      return %y
    })",
                     {bools({}, {1}), f32({4'000'000}, {1}), f32({4}, {1})}),
             mentions("'short'") && mentions("f32[4000000] to f32[4]"));
}

TEST_CASE("a check fails with its message") {
  CHECK_THAT(failure(R"(
    graph(%fine: bool[], %x: f32[n]) {
      %guard = check(%fine, message = "the mask is empty")
      %y = neg(%x)
      return %y
    })",
                     {bools({}, {0}), f32({3}, {1})}),
             mentions("'guard'") && mentions("the mask is empty"));
}

TEST_CASE("bound sizes that are negative or too large fail") {
  const auto executor = compile_for(*graph_of(R"(
    graph(%count: i64[]) {
      bind_size(%count) defines(n) from(range)
      %grid = iota(axis = 0) : f32[n, n]
      return %grid
    })"));
  CHECK_THAT(failure(*executor, {i64({}, {-5})}), mentions("'range'") && mentions("-5"));
  CHECK_THAT(failure(*executor, {i64({}, {int64_t{1} << 32})}), mentions("too large"));
  CHECK_THAT(failure(*executor, {i64({}, {int64_t{1} << 24})}), mentions("out of memory"));
  CHECK_SAME(executor->run({{i64({}, {2})}})[0], f32({2, 2}, {0, 0, 1, 1}));
}

TEST_CASE("a count that wraps around does not pass for the right one") {
  CHECK_THAT(failure(R"(
    graph(%count: i64[], %x: f32[m]) {
      bind_size(%count) defines(n)
      %square = reshape(%x) : f32[n, n]
      %corner = slice(%square, starts = [1000, 0]) : f32[1, 8]
      return %corner
    })",
                     {i64({}, {int64_t{1} << 32}), f32({0}, {})}),
             mentions("too large"));
}

TEST_CASE("a reduction over more elements than can be counted fails") {
  CHECK_THAT(failure(R"(
    graph(%count: i64[]) {
      bind_size(%count) defines(n)
      %grid = iota(axis = 0) : f32[n, n]
      %total = reduce(%grid, axes = [0, 1], combine = add)
      return %total
    })",
                     {i64({}, {int64_t{1} << 32})}),
             mentions("too large"));
}

TEST_CASE("a convolution names channels and windows that do not fit") {
  const auto executor = compile_for(*graph_of(R"(
    graph(%x: f32[1, n, c], %w: f32[5, 3, 8]) {
      %filter = conv(%x, %w)
      return %filter
    })"));
  const Tensor weights = f32({5, 3, 8}, {1});
  CHECK_THAT(failure(*executor, {f32({1, 9, 2}, {1}), weights}),
             mentions("'filter'") && mentions("channels") && mentions("f32[1, 9, 2]"));
  CHECK_THAT(failure(*executor, {f32({1, 2, 3}, {1}), weights}),
             mentions("'filter'") && mentions("window") && mentions("f32[1, 2, "));
}

}  // namespace
}  // namespace brz::testing
