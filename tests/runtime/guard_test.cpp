// A stand-in for one kernel touches one byte, in a child process.
#include <csignal>
#include <cstdlib>

#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "ir/analysis/queries.h"
#include "runtime/cpu/host_run.h"
#include "tests/support/catch.h"
#include "tests/support/compiled.h"
#include "tests/support/samples.h"

namespace brz::testing {
namespace {

constexpr int64_t kScratch = -1;

struct Touch {
  int kernel;
  int64_t argument;
  int64_t offset;
  bool writes = false;
};

Touch planted;  // a kernel is a plain function

/// Like generated code, it is hidden from the sanitizer.
__attribute__((no_sanitize("address"))) int32_t stray_kernel(const int64_t* arguments,
                                                             int64_t /*begin*/, int64_t /*end*/,
                                                             void* scratch) {
  void* buffer =
      planted.argument == kScratch ? scratch : reinterpret_cast<void*>(arguments[planted.argument]);
  volatile char* byte = static_cast<char*>(buffer) + planted.offset;
  if (planted.writes) *byte = 0;
  [[maybe_unused]] const char value = *byte;
  return 0;
}

/// Its kernels have an input, a constant, packed weights, scratch, a slot and a result.
LoadedExecutable load_with_guards(const char* side) {
  const char* const variable = "BRAZE_TEST_GUARD";
  const std::string before = std::getenv(variable) != nullptr ? std::getenv(variable) : "";
  setenv(variable, side, 1);
  LoadedExecutable loaded(compile_copy(*graph_of(R"(
    graph(%x: f32[21, 300]) {
      %weights = constant(2.1) : f32[300, 300]
      %product = dot(%x, %weights)
      %y = scan(%product, axis = 0, combine = max)
      return %y
    })")),
                          {});
  setenv(variable, before.c_str(), 1);
  return loaded;
}

/// 0 if the run ends well.
int signal_from(const LoadedExecutable& loaded, const Touch& touch) {
  const pid_t child = fork();
  if (child == 0) {
    for (const int signal : {SIGSEGV, SIGABRT}) std::signal(signal, SIG_DFL);
    const rlimit no_core{};
    setrlimit(RLIMIT_CORE, &no_core);
    close(STDERR_FILENO);
    planted = touch;
    const_cast<KernelFunction*>(loaded.kernels())[touch.kernel] = stray_kernel;
    Workspace workspace;
    ResultMemory results(loaded.graph());
    const std::function<void()> no_poll;
    const auto pool = ThreadPool::shared(1);
    HostRun run(loaded, *pool, workspace, results, no_poll);
    Interpreter(loaded.graph()).run(small_inputs(loaded.graph()), run);
    _exit(0);
  }
  int status = 0;
  waitpid(child, &status, 0);
  return WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status);
}

/// The last byte of each buffer of each kernel.
std::vector<Touch> last_bytes(const LoadedExecutable& loaded) {
  std::vector<Touch> touches;
  for (const auto& [node, call] : loaded.executable().calls) {
    Values buffers = node->operands;
    std::ranges::copy(node->results(), std::back_inserter(buffers));
    for (int64_t i = 0; i < std::ssize(buffers); ++i)
      touches.push_back({call.kernel, i, buffers[i].type().bytes().constant() - 1});
    if (call.scratch_bytes != 0)
      touches.push_back({call.kernel, kScratch, call.scratch_bytes.constant() - 1});
  }
  REQUIRE(loaded.executable().calls.size() == 3);
  REQUIRE(std::ranges::count(touches, kScratch, &Touch::argument) > 0);
  return touches;
}

TEST_CASE("guard pages catch a kernel that reads one byte after any of its buffers") {
  const LoadedExecutable loaded = load_with_guards("after");
  for (Touch touch : last_bytes(loaded)) {
    INFO("kernel " << touch.kernel << ", argument " << touch.argument);
    CHECK(signal_from(loaded, touch) == 0);
    ++touch.offset;
    CHECK(signal_from(loaded, touch) == SIGSEGV);
  }
}

TEST_CASE("guard pages catch a read before a buffer, and a write at its other end") {
  const LoadedExecutable loaded = load_with_guards("before");
  for (const auto& [kernel, argument, last, writes] : last_bytes(loaded)) {
    INFO("kernel " << kernel << ", argument " << argument);
    CHECK(signal_from(loaded, {kernel, argument, 0}) == 0);
    CHECK(signal_from(loaded, {kernel, argument, -1}) == SIGSEGV);
    CHECK(signal_from(loaded, {kernel, argument, last + 1, true}) != 0);
  }
}

}  // namespace
}  // namespace brz::testing
