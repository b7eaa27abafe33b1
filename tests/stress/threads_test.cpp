// Many threads on one session. `make test-threads` runs this under ThreadSanitizer.
#include <array>
#include <atomic>
#include <thread>

#include "tests/stress/layer.h"

namespace braze {
namespace {

constexpr int kThreads = 8;
constexpr std::array<int64_t, 6> kRows{1, 700, 0, 13, 96, 2};

template <class Body>
void on_threads(const Body& body) {
  std::vector<std::jthread> threads;
  for (int thread = 0; thread < kThreads; ++thread) threads.emplace_back(body, thread);
}

TEST_CASE("eight threads share a session, with mixed shapes") {
  const Mode mode = GENERATE(Mode::jit, Mode::interpret, Mode::tiered);
  const Session session(layer(),
                        {.mode = mode, .fallback = false, .threads = 3, .memory_limit = 1 << 30});
  std::atomic<int> wrong = 0;
  on_threads([&](int thread) {
    // In tiered mode the runs go on through the change of tiers.
    for (int call = 0, calls_left = 12; calls_left > 0; ++call) {
      const int64_t rows = kRows[(thread + call) % kRows.size()];
      if (!runs_right(session, rows, static_cast<float>(thread), call % 5 < 2)) ++wrong;
      if (mode != Mode::tiered || all_compiled(session)) --calls_left;
    }
  });
  CHECK(wrong == 0);
  CHECK(session.report().compilations == (mode == Mode::interpret ? 0 : 1));
}

TEST_CASE("eight threads make, use and drop sessions, which share a pool") {
  std::atomic<int> wrong = 0;
  on_threads([&](int thread) {
    for (const Mode mode : {Mode::tiered, Mode::jit, Mode::tiered}) {
      const Session session(layer(), {.mode = mode, .fallback = false, .threads = 3});
      if (!runs_right(session, 300 + thread, 1, false)) ++wrong;
    }
  });
  CHECK(wrong == 0);
}

TEST_CASE("one thread's loops are shared with workers that sleep and wake") {
  const Session session(layer(), {.fallback = false, .threads = 4});
  for (int call = 0; call < 40; ++call) {
    CHECK(runs_right(session, 2000 + call, static_cast<float>(call), call % 2 == 0));
    if (call % 8 == 0) std::this_thread::sleep_for(std::chrono::milliseconds(3));
  }
}

}  // namespace
}  // namespace braze
