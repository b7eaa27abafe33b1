// Memory stays flat over a long life. These take a while, so only `make test-memory` runs them.
#include <filesystem>
#include <fstream>
#include <iterator>

#include <malloc.h>

#include "tests/stress/layer.h"

namespace braze {
namespace {

struct Usage {
  int64_t heap_bytes;
  int64_t mappings;  // of code, among others
  int64_t threads;
};

Usage usage() {
  const struct mallinfo2 heap = mallinfo2();
  std::ifstream maps("/proc/self/maps");
  return {static_cast<int64_t>(heap.uordblks + heap.hblkhd),
          std::count(std::istreambuf_iterator<char>(maps), {}, '\n'),
          std::distance(std::filesystem::directory_iterator("/proc/self/task"), {})};
}

/// Calls `step` with the numbers below `count`. The first tenth may fill pools and caches.
template <class Step>
void check_flat(int count, int64_t slack_bytes, const Step& step) {
  Usage warm{};
  int wrong = 0;
  for (int i = 0; i < count; ++i) {
    if (!step(i)) ++wrong;
    if (i == count / 10 - 1) warm = usage();
  }
  const Usage last = usage();
  WARN("the heap grew by " << last.heap_bytes - warm.heap_bytes << " bytes");
  CHECK(wrong == 0);
  CHECK(last.heap_bytes - warm.heap_bytes < slack_bytes);
  CHECK(last.mappings - warm.mappings < 16);
  CHECK(last.threads <= warm.threads);
}

TEST_CASE("100,000 calls with changing shapes leave memory flat", "[.memory]") {
  const Session session(layer(), {.fallback = false});
  check_flat(100'000, 32 << 10, [&](int call) {
    const int turn = call % 10'000;  // so that both measurements follow the same calls
    const int rows = turn % 100 == 0 ? turn * 7 % 1009 : turn * 37 % 100;
    return runs_right(session, rows, 1, call % 2 == 0);
  });
}

TEST_CASE("1,000 sessions made and dropped leave memory flat", "[.memory]") {
  check_flat(1000, 32 << 10, [](int number) {
    const Mode mode = number % 2 == 0 ? Mode::tiered : Mode::jit;
    return runs_right(Session(layer(), {.mode = mode, .fallback = false}), number, 1, false);
  });
}

}  // namespace
}  // namespace braze
