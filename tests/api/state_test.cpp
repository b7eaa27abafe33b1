// State through the C++ API. tests/python has more cases, and C's are in c_api_test.cpp.
#include <thread>

#include "tests/api/support.h"

namespace braze {
namespace {

constexpr const char* kHistory = R"(bir 1
graph(%past: f32[2, p], %x: f32[2, s]) {
  %present = concat(%past, %x, axis = 1)
  %sums = reduce(%present, axes = [1], combine = add)
  return %present, %sums
})";

Session open_history(Mode mode) {
  return Session::from_bytes(kHistory, {.mode = mode, .fallback = false});
}

Floats add(const Session& session, State& state, float a, float b) {
  return values_of(session.run({{"x", floats({a, b}, {2, 1})}}, {.state = &state}).at(0));
}

TEST_CASE("a state serves each way to run, and a copy parts from it") {
  const Session session = open_history(GENERATE(Mode::jit, Mode::interpret));
  State state = session.new_state({{"present", "past"}});
  CHECK(state.values().empty());
  CHECK(add(session, state, 1, 10) == Floats{1, 10});

  const Tensor x = floats({2, 20}, {2, 1});
  const Tensor sums = Tensor::allocate(DType::f32, {2});
  session.run_into({{"x", x}}, {sums}, {.state = &state});
  CHECK(values_of(sums) == Floats{3, 30});

  State beam = state;
  const Tensor present = Tensor::allocate(DType::f32, {2, 3});
  session.run_into({{"x", x}}, {present}, {.fetches = {"present"}, .state = &beam});
  CHECK(values_of(present) == Floats{1, 2, 2, 10, 20, 20});
  // A buffer that does not fit fails the call after it has run.
  CHECK(error_kind([&] { session.run_into({{"x", x}}, {present}, {.state = &state}); }) ==
        ErrorKind::invalid);
  CHECK(add(session, state, 4, 40) == Floats{7, 70});
  CHECK(values_of(beam.values().at("past")) == values_of(present));
}

TEST_CASE("threads run their own states, and copy one that another is running") {
  const Session session = open_history(Mode::jit);
  State shared = session.new_state({{"present", "past"}});
  std::vector<Floats> sums(3);
  {
    std::vector<std::jthread> threads;
    threads.reserve(sums.size());
    for (Floats& own : sums) {
      threads.emplace_back([&] {
        for (int i = 0; i < 100; ++i) {
          add(session, shared, 1, 1);
          State copy = shared;
          own = add(session, copy, 0, 5);
        }
      });
    }
  }
  for (const Floats& own : sums) CHECK(own[1] - own[0] == 5);
  CHECK(add(session, shared, 0, 0) == Floats{300, 300});
}

}  // namespace
}  // namespace braze
