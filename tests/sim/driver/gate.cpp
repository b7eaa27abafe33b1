// What happens around every call, and at fork and exit.
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <mutex>

#include <pthread.h>

#include "tests/sim/driver/driver.h"
#include "tests/sim/driver/environment.h"

namespace sim {
namespace {

struct Process {
  std::mutex mutex;
  Driver driver;
  std::atomic<bool> has_initialized = false;
  bool is_forked_child = false;
  bool is_exiting = false;
};

// Never destroyed, since calls may come from other libraries' destructors.
Process& process() {
  static Process* const only = [] {
    auto* created = new Process;
    created->driver.reset(config_from_environment());
    created->driver.planned_failure = failure_from_environment();
    return created;
  }();
  return *only;
}

void print(const char* function, const std::string& message) {
  std::fprintf(stderr, "simulated CUDA driver: %s: %s\n", function, message.c_str());
}

void watch_fork_and_exit() {
  pthread_atfork(nullptr, nullptr, [] { process().is_forked_child = process().has_initialized; });
  std::atexit([] {
    if (process().is_forked_child) return;
    write_reports_if_asked();
    inspect([](Driver&) { process().is_exiting = true; });
  });
}

int injected_failure(Driver& driver, std::string_view function) {
  PlannedFailure& plan = driver.planned_failure;
  if (plan.calls_left <= 0 || (!plan.function.empty() && plan.function != function)) return success;
  if (--plan.calls_left != 0) return success;
  ++driver.totals.injected_failures;
  if (is_sticky(plan.code)) driver.set_fault(plan.code);
  return plan.code;
}

int run(Driver& driver, const char* name, Call kind, const std::function<void(Driver&)>& body) {
  try {
    if (kind != Call::setup && !driver.is_initialized) {
      violate(not_initialized, {"cuInit has not succeeded"});
    }
    body(driver);
    return success;
  } catch (const Error& error) {
    if (!error.violation.empty()) {
      ++driver.totals.violations;
      driver.last_violation = text({name, ": ", error.violation});
      if (!driver.config.quiet) print(name, error.violation);
    }
    if (is_sticky(error.code)) driver.set_fault(error.code);
    return error.code;
  } catch (const std::bad_alloc&) {
    return out_of_memory;
  }
}

}  // namespace

std::string_view without_version(std::string_view function) {
  if (function.ends_with("_v2")) function.remove_suffix(3);
  return function;
}

int call(const char* name, Call kind, const std::function<void(Driver&)>& body) {
  Process& self = process();
  Driver& driver = self.driver;
  // Before locking: the parent's other threads may have held the lock.
  if (self.is_forked_child) {
    if (!driver.config.quiet) print(name, "called in a forked child of an initialised process");
    return not_initialized;
  }
  static std::once_flag watching;
  std::call_once(watching, watch_fork_and_exit);
  const std::scoped_lock lock(self.mutex);
  if (self.is_exiting) return deinitialized;
  ++driver.totals.calls;
  ++driver.calls_by_name[without_version(name)];
  if (driver.config.init_result == stub_library) return stub_library;

  int forced = injected_failure(driver, without_version(name));
  if (forced == success && kind >= Call::work) forced = driver.fault;
  if (forced != success && kind != Call::pop && kind != Call::release) return forced;
  const int result = run(driver, name, kind, body);
  self.has_initialized = driver.is_initialized;
  return forced != success ? forced : result;
}

void inspect(const std::function<void(Driver&)>& body) {
  Process& self = process();
  const std::scoped_lock lock(self.mutex);
  body(self.driver);
  self.has_initialized = self.driver.is_initialized;
}

}  // namespace sim
