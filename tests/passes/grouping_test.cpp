// Which nodes share a cluster, and which share a kernel.
#include <set>

#include "interpreter/interpreter.h"
#include "ir/analysis/queries.h"
#include "ir/text/text.h"
#include "passes/cloning.h"
#include "tests/support/catch.h"
#include "tests/support/compiled.h"
#include "tests/support/samples.h"

namespace brz::testing {
namespace {

/// The ops that do work in each node of kind `wrapper`, such as "add exp | dot".
std::string groups(Op wrapper, const std::string& text) {
  const auto before = graph_of(text);
  const auto after = graph_of(text);
  DumpFolder dumps;
  std::vector<Timing> timings;
  run_passes(*after, lowering_passes({}), dumps, timings);
  CHECK(to_text(*copy_of(*after)) == to_text(*after));
  for (const int64_t size : {0, 1, 5}) {
    const std::vector<Tensor> inputs = small_inputs(*before, {{"", size}});
    CHECK_SAME(interpret(*after, inputs), interpret(*before, inputs), Tolerance{1e-5, 1e-5});
  }

  std::vector<std::string> found;
  for_each_node(after->body, [&](const Node& node) {
    if (node.op != wrapper) return;
    std::set<std::string_view> ops;
    for_each_node(node.regions.front(), [&](const Node& inner) {
      if (!is_free(inner) && inner.op != Op::fusion && inner.op != Op::copy) {
        ops.insert(to_string(inner.op));
      }
    });
    if (!ops.empty()) found.push_back((node.integer("once") != 0 ? "once " : "") + join(ops, " "));
  });
  return join(found, " | ");
}

TEST_CASE("an opaque op parts only what depends on it") {
  CHECK(groups(Op::cluster, R"(
    graph(%x: f32[n]) {
      %a = abs(%x)
      %places = nonzero(%a) : i64[1, m]
      %b = gather(%a, %places, axis = 0)
      %c = exp(%a)
      return %b, %c
    })") == "abs exp | gather");
}

TEST_CASE("using a size is a dependency between clusters") {
  CHECK(groups(Op::cluster, R"(
    graph(%x: f32[n]) {
      %a = abs(%x)
      %places = nonzero(%a) : i64[1, m]
      %b = iota(axis = 0) : f32[m]
      %c = exp(%b)
      return %c
    })") == "abs | exp");
}

TEST_CASE("control flow is part of a cluster, unless it holds an opaque op") {
  const auto with = [](const std::string& nodes) {
    return groups(Op::cluster, R"(
      graph(%x: i64[n], %c: bool[]) {
        %a = abs(%x)
        %b = if(%c) : i64[k] {)" + nodes +
                                   R"( yield %r } { yield %a }
        %y = not(%b)
        return %y
      })");
  };
  CHECK(with("%r = neg(%a)") == "abs if neg not");
  CHECK(with("%p = nonzero(%a) : i64[1, m] %q = reshape(%p) : i64[m] %r = neg(%q)") ==
        "abs | neg | not");
}

TEST_CASE("work on large constants is done once") {
  CHECK(groups(Op::cluster, R"(
    graph(%x: f32[70000]) {
      %w = constant(2) : f32[70000]
      %a = sqrt(%w)
      %y = mul(%a, %x)
      return %y
    })") == "once sqrt | mul");
}

std::string kernels(const std::string& nodes) {
  return groups(Op::fusion, "graph(%x: f32[n, 8], %w: f32[8, 8]) {" + nodes + "}");
}

TEST_CASE("a producer joins its user if no work is repeated") {
  CHECK(kernels("%a = exp(%x) %t = transpose(%a, permutation = [1, 0]) %y = neg(%t) return %y") ==
        "exp neg");
  CHECK(kernels("%a = exp(%x) %y = neg(%a) return %a, %y") == "exp neg");
  CHECK(kernels("%a = exp(%x) %b = abs(%x) %y = concat(%a, %b, axis = 1) return %y") ==
        "abs concat exp");
}

TEST_CASE("a producer is stored if its elements are read again, or only some are") {
  CHECK(kernels(R"(
    %a = exp(%w)
    %t = transpose(%a, permutation = [1, 0])
    %y = add(%a, %t)
    return %y)") == "exp | add");
  CHECK(kernels(R"(
    %a = exp(%w)
    %b = broadcast(%a) : f32[n, 8, 8]
    %c = iota(axis = 0) : f32[n, 8, 8]
    %y = add(%b, %c)
    return %y)") == "exp | add");
  CHECK(kernels("%a = exp(%x) %s = slice(%a) : f32[n, 3] %y = neg(%s) return %a, %y") ==
        "exp | neg");
}

TEST_CASE("a pad joins a pool, but not a product") {
  const std::string padded =
      "%a = exp(%x) %z = constant(0) : f32[] %p = pad(%a, %z, low = [1, 0], high = [1, 0]) ";
  CHECK(kernels(padded + "%y = reduce_window(%p, window = [2, 1], combine = max) return %y") ==
        "exp | pad reduce_window");
  CHECK(kernels(padded + "%y = dot(%p, %w) return %y") == "exp pad | dot");
}

TEST_CASE("a kernel has one product, with what follows it") {
  CHECK(kernels("%a = abs(%x) %p = dot(%a, %w) %b = neg(%p) %y = add(%b, %x) return %y") ==
        "abs | add dot neg");
  CHECK(kernels("%a = abs(%x) %p = dot(%x, %w) %q = dot(%a, %w) %y = add(%p, %q) return %y") ==
        "abs | dot | add dot");
  CHECK(kernels("%p = dot(%x, %w) %y = reduce(%p, axes = [1], combine = add) return %y") ==
        "dot | reduce");
}

TEST_CASE("reductions share a kernel only over the same rows") {
  CHECK(kernels(R"(
    %high = reduce(%x, axes = [1], combine = max)
    %low = reduce(%x, axes = [1], combine = min)
    %y = sub(%high, %low)
    return %y)") == "reduce sub");
  CHECK(kernels(R"(
    %a = reduce(%x, axes = [0], combine = add)
    %b = reduce(%w, axes = [0], combine = add)
    %y = sub(%a, %b)
    return %y)") == "reduce | reduce sub");
}

TEST_CASE("a scan takes in its producers, but not its users") {
  CHECK(kernels("%a = abs(%x) %s = scan(%a, axis = 1, combine = add) %y = neg(%s) return %y") ==
        "abs scan | neg");
}

}  // namespace
}  // namespace brz::testing
