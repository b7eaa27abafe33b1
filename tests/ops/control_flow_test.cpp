// `if`, `while` and sizes that depend on data.
#include "tests/ops/agreement.h"

namespace brz::testing {
namespace {

/// The graph's inputs are an i64 count, and an f32 vector.
void check_counts(const std::string& nodes) {
  const auto graph = graph_of(R"(
    graph(%count: i64[], %x: f32[n]) {
      %zero = constant(0) : i64[]
      %one = constant(1) : i64[]
      %go = gt(%count, %zero))" +
                              nodes + "}");
  const auto executor = compile_for(*graph);
  Random random(1);
  for (const int64_t length : {5, 0, 1, 37}) {
    for (const int64_t count : {3, 0, 1, 2, 4}) {
      INFO("count " << count);
      check_run(*executor, *graph, {i64({}, {count}), small_numbers(random, DType::f32, {length})});
    }
  }
}

TEST_CASE("branches yield inputs, constants, views and one value twice") {
  check_counts(R"(
    %a, %b, %c, %d = if(%go) {
      %negated = neg(%x)
      yield %negated, %negated, %one, %x
    } {
      %back = slice(%x, starts = [n - 1], steps = [-1]) : f32[n]
      yield %x, %back, %count, %x
    }
    %sum = add(%a, %b)
    return %sum, %b, %c, %d, %d as again)");
}

TEST_CASE("a loop appends to one value and scatters into another") {
  check_counts(R"(
    %row = reshape(%x) : f32[1, n]
    %blank = broadcast(%row) : f32[4, n]
    %last, %grown, %filled = while(%go, %zero, %row, %blank) : i64[], f32[m, n], f32[4, n]
        (%i: i64[], %g: f32[k, n], %f: f32[4, n]) {
      %sum = reduce(%g, axes = [0], combine = add)
      %new = reshape(%sum) : f32[1, n]
      %once = concat(%g, %new, axis = 0)
      %twice = concat(%once, %row, %new, axis = 0)
      %set = scatter(%f, %sum, %i, axis = 0)
      %added = scatter(%set, %x, %zero, axis = 0, combine = add)
      %next = add(%i, %one)
      %again = lt(%next, %count)
      yield %again, %next, %twice, %added
    }
    return %grown, %filled, %row)");
}

TEST_CASE("a loop still sees the value that it has updated") {
  check_counts(R"(
    %row = reshape(%x) : f32[1, n]
    %blank = broadcast(%row) : f32[4, n]
    %last, %a, %b, %c = while(%go, %zero, %blank, %blank, %blank)
        (%i: i64[], %f: f32[4, n], %before: f32[4, n], %h: f32[4, n]) {
      %old = gather(%f, %i, axis = 0)
      %more = add(%old, %x)
      %set = scatter(%f, %more, %i, axis = 0)
      %order = constant([1, 2, 3, 0]) : i64[4]
      %rotated = scatter(%h, %h, %order, axis = 0)
      %marked = scatter(%rotated, %more, %zero, axis = 0)
      %next = add(%i, %one)
      %again = lt(%next, %count)
      yield %again, %next, %set, %f, %marked
    }
    return %a, %b, %c)");
}

TEST_CASE("branches yield different sizes") {
  check_counts(R"(
    %y = if(%go) : f32[m] {
      %twice = concat(%x, %x, axis = 0)
      yield %twice
    } {
      %table = constant([1, 2, 3]) : f32[3]
      yield %table
    }
    %size = sizes(values = [m]) : i64[]
    %sums = scan(%y, axis = 0, combine = add)
    return %sums, %size)");
}

TEST_CASE("a loop swaps, keeps, repeats and overwrites its carried values") {
  check_counts(R"(
    %y = abs(%x)
    %left, %a, %b, %kept, %c, %d, %fixed = while(%go, %count, %x, %y, %y, %x, %x, %count)
        (%i: i64[], %p: f32[n], %q: f32[n], %k: f32[n], %r: f32[n], %s: f32[n], %f: i64[]) {
      %next = sub(%i, %one)
      %more = gt(%next, %zero)
      %back = slice(%r, starts = [n - 1], steps = [-1]) : f32[n]
      %sum = add(%back, %p)
      yield %more, %next, %q, %p, %k, %sum, %sum, %one
    }
    %later = scan(%x, axis = 0, combine = add)
    %mixed = mul(%later, %kept)
    %last = scan(%mixed, axis = 0, combine = add)
    %all = add(%last, %b)
    return %left, %a, %all, %kept, %c, %d, %fixed)");
}

TEST_CASE("a loop carries its own condition, or ends after one trip") {
  check_counts(R"(
    %no = constant(false) : bool[]
    %flag, %y = while(%go, %go, %x) (%again: bool[], %v: f32[n]) {
      %w = add(%v, %x)
      yield %again, %no, %w
    }
    %z = while(%go, %y) (%u: f32[n]) {
      yield %no, %x
    }
    return %flag, %y, %z)");
}

TEST_CASE("carried values grow and shrink") {
  check_counts(R"(
    %left, %long, %short = while(%go, %count, %x, %x) : i64[], f32[a], f32[b]
        (%i: i64[], %p: f32[c], %q: f32[d]) {
      %next = sub(%i, %one)
      %more = gt(%next, %zero)
      %sums = scan(%q, axis = 0, combine = add)
      %grown = concat(%p, %sums, %p, axis = 0)
      %half = slice(%q, steps = [2]) : f32[d/2]
      yield %more, %next, %grown, %half
    }
    %both = concat(%long, %short, axis = 0)
    return %both)");
}

TEST_CASE("carried values of different sizes swap") {
  check_counts(R"(
    %table = constant([1, 2, 3]) : f32[3]
    %left, %u, %v = while(%go, %count, %x, %table) : i64[], f32[a], f32[b]
        (%i: i64[], %p: f32[c], %q: f32[d]) {
      %next = sub(%i, %one)
      %more = gt(%next, %zero)
      yield %more, %next, %q, %p
    }
    return %u, %v)");
}

TEST_CASE("loops and branches nest") {
  check_counts(R"(
    %left, %y, %z = while(%go, %count, %x, %x) : i64[], f32[n], f32[a]
        (%i: i64[], %p: f32[n], %q: f32[b]) {
      %next = sub(%i, %one)
      %more = gt(%next, %zero)
      %rest, %inner, %other = while(%more, %next, %p, %x) (%j: i64[], %r: f32[n], %s: f32[n]) {
        %after = sub(%j, %one)
        %again = gt(%after, %zero)
        %chosen = if(%again) {
          %sum = add(%r, %p)
          yield %sum
        } {
          yield %r
        }
        yield %again, %after, %s, %chosen
      }
      %joined = if(%more) : f32[c] {
        %longer = concat(%q, %other, axis = 0)
        yield %longer
      } {
        yield %q
      }
      yield %more, %next, %inner, %joined
    }
    return %y, %z)");
}

TEST_CASE("nonzero gives a size to the compiled code behind it") {
  check_counts(R"(
    %places = nonzero(%x) : i64[1, found]
    %flat = reshape(%places) : i64[found]
    %values = gather(%x, %flat, axis = 0)
    %total = reduce(%values, axes = [0], combine = add)
    %spread = broadcast(%total) : f32[n]
    %y = add(%x, %spread)
    return %values, %y)");
}

TEST_CASE("nonzero runs inside a loop") {
  check_counts(R"(
    %left, %y = while(%go, %count, %x) : i64[], f32[a] (%i: i64[], %p: f32[b]) {
      %next = sub(%i, %one)
      %more = gt(%next, %zero)
      %sums = scan(%p, axis = 0, combine = add)
      %places = nonzero(%sums) : i64[1, found]
      %flat = reshape(%places) : i64[found]
      %kept = gather(%p, %flat, axis = 0)
      yield %more, %next, %kept
    }
    return %y)");
}

TEST_CASE("a size is bound to a value in each trip") {
  check_counts(R"(
    %left, %total = while(%go, %count, %zero) (%i: i64[], %t: i64[]) {
      bind_size(%i) defines(m)
      %numbers = iota(axis = 0) : i64[m*m + n]
      %sums = scan(%numbers, axis = 0, combine = add)
      %sum = reduce(%sums, axes = [0], combine = add)
      %u = add(%t, %sum)
      %next = sub(%i, %one)
      %more = gt(%next, %zero)
      yield %more, %next, %u
    }
    return %total)");
}

TEST_CASE("what would fail does no harm where it does not run") {
  check_counts(R"(
    %never = lt(%count, %zero)
    %y = if(%never) {
      %table = constant([1, 2, 3]) : i64[3]
      %far = constant(7) : i64[]
      %picked = gather(%table, %far, axis = 0)
      %failed = check(%never, message = "not reached")
      yield %picked
    } {
      yield %count
    }
    return %y)");
}

TEST_CASE("a loop that does not run reserves no memory") {
  check_counts(R"(
    %never = lt(%count, %zero)
    %y = while(%never, %count) (%i: i64[]) {
      %huge = broadcast(%i) : i64[n, 1000000000000]
      %sums = scan(%huge, axis = 1, combine = add)
      %sum = reduce(%sums, axes = [0, 1], combine = max)
      yield %never, %sum
    }
    return %y)");
}

}  // namespace
}  // namespace brz::testing
