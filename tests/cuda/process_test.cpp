// The driver is left alone in a forked child, and at exit.
#include <cstdlib>

#include <sys/wait.h>
#include <unistd.h>

#include "tests/cuda/trial.h"

namespace brz::testing {
namespace {

constexpr int kUntouched = 42;

int exit_status_of(pid_t child) {
  int status = 0;
  waitpid(child, &status, 0);
  return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

/// Only the test driver counts them.
int64_t driver_calls(const TestGpus& gpus) {
  return TestGpus::simulated() ? gpus.counters().calls : 0;
}

TEST_CASE("a forked child computes on the host", "[fault]") {
  const TestGpus gpus;
  Trial trial(kLayer, gpus.compile_options());
  trial.load();
  CHECK(trial.error_of_run(rows(3)).empty());
  const int64_t calls = driver_calls(gpus);
  const pid_t child = fork();
  if (child == 0) {
    const bool right = trial.error_of_run(rows(3)).empty() && trial.warnings().size() == 1 &&
                       trial.warnings()[0].find("forked") != std::string::npos;
    trial.unload();
    _exit(right && driver_calls(gpus) == calls ? kUntouched : 1);
  }
  CHECK(exit_status_of(child) == kUntouched);
  CHECK(trial.error_of_run(rows(3)).empty());
  CHECK(trial.placement() == "cuda:0 compiled");
}

/// It is made before the driver is opened, so it ends after the driver's exit handlers.
struct Survivor {
  std::optional<TestGpus> gpus;
  std::optional<Trial> trial;

  ~Survivor() {
    if (!trial) return;
    const int64_t calls = driver_calls(*gpus);
    trial.reset();
    _exit(driver_calls(*gpus) == calls ? kUntouched : 1);
  }
} survivor;

TEST_CASE("leave an executor in a static variable", "[.]") {
  survivor.trial.emplace(kLayer, survivor.gpus.emplace().compile_options());
  survivor.trial->load(kNoFallback);
  CHECK(survivor.trial->error_of_run(rows(3)).empty());
}

TEST_CASE("an executor that outlives main makes no driver call", "[fault]") {
  const pid_t child = fork();
  if (child == 0) {
    execl("/proc/self/exe", "cuda_tests", "leave an executor in a static variable", "-o",
          "/dev/null", nullptr);
    _exit(1);
  }
  CHECK(exit_status_of(child) == kUntouched);
}

}  // namespace
}  // namespace brz::testing
