#include "runtime/cpu/memory_demand.h"

#include "tests/support/catch.h"

namespace brz {
namespace {

using namespace std::chrono_literals;

constexpr int64_t kLarge = int64_t{1} << 30;

class Runs {
 public:
  /// How often it shrinks in that many runs.
  int shrinks(int count, int64_t bytes, std::chrono::microseconds gap = 10us) {
    int total = 0;
    for (int i = 0; i < count; ++i) total += demand_.is_time_to_shrink(bytes, now_ += gap) ? 1 : 0;
    return total;
  }

 private:
  MemoryDemand demand_;
  MemoryDemand::Clock::time_point now_;
};

TEST_CASE("memory shrinks once, after many small runs or a long time of them") {
  Runs runs;
  CHECK(runs.shrinks(100, kLarge) + runs.shrinks(100, kLarge / 2) == 0);
  CHECK(runs.shrinks(5, 100) + runs.shrinks(1, kLarge) + runs.shrinks(12, 100) == 0);
  CHECK(runs.shrinks(100, 100) == 1);
  CHECK(runs.shrinks(1, kLarge) + runs.shrinks(3, 100, 1s) == 1);
}

TEST_CASE("large runs that keep coming back keep their memory") {
  Runs runs;
  const auto round = [&] { return runs.shrinks(1, kLarge) + runs.shrinks(200, 100); };
  for (int i = 0; i < 5; ++i) round();
  CHECK(round() + round() == 0);
  CHECK(runs.shrinks(1000, 100) == 1);
}

}  // namespace
}  // namespace brz
