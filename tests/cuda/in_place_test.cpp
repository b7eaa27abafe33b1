// Scatters and appends take over the memory of an operand that dies, and of no other.
#include "runtime/cuda/caller_memory.h"
#include "tests/cuda/trial.h"

namespace brz::testing {
namespace {

/// A loop over the rows of `%x`, with `%step` as the body's part that makes `%new` from `%old`.
std::string loop_over_rows(const std::string& start, const std::string& types,
                           const std::string& carried, const std::string& step) {
  return R"((%x: f32[n, 64]) {
    %zero = constant(0) : i64[]
    %one = constant(1) : i64[]
    %count = sizes(values = [n]) : i64[]
    %go = lt(%zero, %count)
    )" + start +
         "\n%last, %final = while(%go, %zero, %start) " + types + " (%i: i64[], %old: " + carried +
         R"() {
      %picked = gather(%x, %i, axis = 0)
      %row = sin(%picked)
      )" +
         step + R"(
      %next = add(%i, %one)
      %again = lt(%next, %count)
      yield %again, %next, %new
    }
    return %final
  })";
}

std::vector<Tensor> wide_rows(int64_t count, uint64_t seed) {
  Random random(seed);
  return {random_tensor(random, DType::f32, {count, 64})};
}

TEST_CASE("a loop that fills or grows a buffer moves bytes in proportion to its length", "[sim]") {
  const TestGpus gpus;
  const std::string text = GENERATE(
      loop_over_rows("%start = neg(%x)", "", "f32[n, 64]",
                     "%new = scatter(%old, %row, %i, axis = 0)"),
      loop_over_rows("%flat = reshape(%x) : f32[64*n] \n %start = neg(%flat)", "", "f32[64*n]", R"(
        %table = reshape(%old) : f32[n, 64]
        %set = scatter(%table, %row, %i, axis = 0)
        %new = reshape(%set) : f32[64*n])"),
      loop_over_rows("%start = neg(%x)", "", "f32[n, 64]", R"(
        %is_first = eq(%i, %zero)
        %new = if(%is_first) {
          yield %old
        } {
          %set = scatter(%old, %row, %i, axis = 0)
          yield %set
        })"),
      loop_over_rows("%start = slice(%x, starts = [0, 0], steps = [1, 1]) : f32[1, 64]",
                     ": i64[], f32[m, 64]", "f32[k, 64]", R"(
        %line = reshape(%row) : f32[1, 64]
        %new = concat(%old, %line, axis = 0))"));
  INFO(text);
  Trial trial(text, gpus.compile_options());
  trial.load(kNoFallback);
  constexpr int64_t kRows = 200;
  // The first run walks the graph, and the others replay it.
  for (int run = 0; run < 3; ++run) {
    const std::vector<Tensor> inputs = wide_rows(kRows, run);
    const int64_t moved = gpus.bytes_moved_by([&] { CHECK(trial.error_of_run(inputs).empty()); });
    CHECK(moved <= 24 * inputs[0].bytes());
  }
  CHECK(gpus.last_violation().empty());
}

TEST_CASE("an input, a variable, a weight and a value that lives on are not updated in place") {
  const TestGpus gpus;
  Trial trial(R"((%x: f32[3, 4], %old: f32[3, 4] variable("v"), %row: f32[4], %i: i64[]) {
    %w = constant([[1, 2, 3, 4], [5, 6, 7, 8], [9, 10, 11, 12]]) : f32[3, 4]
    %a = scatter(%x, %row, %i, axis = 0, combine = add)
    %b = scatter(%old, %row, %i, axis = 0, combine = add)
    %c = scatter(%w, %row, %i, axis = 0, combine = add)
    %d = scatter(%a, %row, %i, axis = 0, combine = mul)
    return %a, %c, %d, %b variable("v")
  })",
              gpus.compile_options());
  trial.load(kNoFallback);
  const Tensor original = rows(3)[0];
  std::vector<Tensor> inputs = {
      on_gpu(original), cuda::try_copy_to_gpu(original, 0).value(), f32({4}, {2, 3, 4, 5}), {}};
  for (int run = 0; run < 4; ++run) {
    inputs[3] = i64({}, {run % 3});
    CHECK_THAT(trial.error_of_run(inputs), Catch::Matchers::Equals(""));
    CHECK(cuda::on_host(inputs[0]) == original);
    CHECK(cuda::on_host(inputs[1]) == original);
  }
  CHECK(gpus.last_violation().empty());
}

}  // namespace
}  // namespace brz::testing
