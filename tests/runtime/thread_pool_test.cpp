#include "runtime/cpu/thread_pool.h"

#include <algorithm>

#include <sys/wait.h>
#include <unistd.h>

#include "tests/support/catch.h"

namespace brz {
namespace {

/// Whether a loop visits each item once, gives no thread number to two calls at a time, and
/// marks just the first range of each thread.
bool covers(ThreadPool& pool, int64_t count, int64_t grain) {
  struct Tally {
    std::vector<std::atomic<int>> visits;
    std::vector<std::atomic<bool>> busy;
    std::vector<std::atomic<bool>> started;
    std::atomic<bool> clashed{false};
  } tally{std::vector<std::atomic<int>>(count), std::vector<std::atomic<bool>>(pool.size()),
          std::vector<std::atomic<bool>>(pool.size())};
  pool.run({7, count, grain,
            [](void* state, const ThreadPool::Range& range) {
              Tally& self = *static_cast<Tally*>(state);
              const int thread = range.thread;
              if (self.busy.at(thread).exchange(true)) self.clashed = true;
              if (self.started.at(thread).exchange(true) == range.is_first) self.clashed = true;
              for (int64_t item = range.begin; item < range.end; ++item) ++self.visits.at(item - 7);
              self.busy.at(thread) = false;
            },
            &tally});
  return !tally.clashed &&
         std::ranges::all_of(tally.visits, [](int visits) { return visits == 1; });
}

TEST_CASE("a loop covers each item once") {
  ThreadPool pool(GENERATE(1, 2, 3, 7));
  for (const int64_t count : {0, 1, 2, 5, 64, 1001, 100'003}) {
    for (const int64_t grain : {1, 3, 1000}) CHECK(covers(pool, count, grain));
  }
}

TEST_CASE("many short loops of changing lengths follow each other") {
  ThreadPool pool(3);
  int wrong = 0;
  for (int round = 0; round < 70'000; ++round) wrong += covers(pool, 2 + (round % 11), 1) ? 0 : 1;
  CHECK(wrong == 0);
}

TEST_CASE("workers wake from their sleep and take part") {
  ThreadPool pool(2);
  for (int round = 0; round < 3; ++round) {
    std::atomic<int> arrived{0};
    // Neither item ends before both have started.
    pool.run({0, 2, 1,
              [](void* state, const ThreadPool::Range& /*range*/) {
                auto& count = *static_cast<std::atomic<int>*>(state);
                ++count;
                while (count < 2) std::this_thread::yield();
              },
              &arrived});
    CHECK(arrived == 2);
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
}

TEST_CASE("many threads may call one pool") {
  ThreadPool pool(3);
  std::atomic<int> wrong{0};
  std::vector<std::jthread> callers(4);
  for (std::jthread& caller : callers) {
    caller = std::jthread([&] {
      for (int round = 0; round < 300; ++round) wrong += covers(pool, 500 + round, 1) ? 0 : 1;
    });
  }
  callers.clear();
  CHECK(wrong == 0);
}

TEST_CASE("a pool ends while its workers are still on their way to a loop") {
  int wrong = 0;
  for (int round = 0; round < 1000; ++round) {
    ThreadPool pool(3);
    for (int loop = 0; loop <= round % 20; ++loop) wrong += covers(pool, 8, 1) ? 0 : 1;
  }
  CHECK(wrong == 0);
}

TEST_CASE("a forked child uses and ends a pool without its workers") {
  auto pool = std::make_unique<ThreadPool>(3);
  REQUIRE(covers(*pool, 1000, 1));
  const pid_t child = fork();
  REQUIRE(child >= 0);
  if (child == 0) {
    alarm(30);
    const bool right = covers(*pool, 1000, 1);
    pool.reset();
    _exit(right ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  CHECK(status == 0);
  CHECK(covers(*pool, 1000, 1));
}

TEST_CASE("pools of one size are shared") {
  const std::shared_ptr<ThreadPool> pool = ThreadPool::shared(2);
  CHECK(ThreadPool::shared(2) == pool);
  CHECK(ThreadPool::shared(3)->size() == 3);
}

}  // namespace
}  // namespace brz
