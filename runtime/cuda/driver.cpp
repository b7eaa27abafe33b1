#include "runtime/cuda/driver.h"

#include <array>
#include <cstdlib>

#include <dlfcn.h>
#include <fmt/core.h>
#include <pthread.h>

#include "runtime/executable.h"

namespace brz::cuda {
namespace {

constexpr const char* kLibrary = "libcuda.so.1";
constexpr int kOldestDriver = 11000;

enum class Phase : uint8_t { running, forked, exiting };

std::atomic<Phase>& process_phase() {
  static std::atomic<Phase> phase = Phase::running;
  return phase;
}

/// Exit handlers run last to first, so this one, set after cuInit, runs before the driver's own.
void watch_process() {
  static std::once_flag once;
  std::call_once(once, [] {
    pthread_atfork(nullptr, nullptr, [] { process_phase() = Phase::forked; });
    std::atexit([] { process_phase() = Phase::exiting; });
  });
}

struct SharedDriver {
  std::mutex mutex;
  std::shared_ptr<Driver> driver;
};

/// Never destroyed: a session in a static variable may outlive any other.
SharedDriver& shared_driver() {
  static auto* const shared = new SharedDriver;
  return *shared;
}

template <class Signature>
void resolve(void* library, Function<Signature>& function, const char*& missing) {
  function.address = reinterpret_cast<Signature*>(dlsym(library, function.name));
  if (function.address == nullptr) missing = function.name;
}

}  // namespace

std::shared_ptr<Driver> Driver::shared() {
  SharedDriver& shared = shared_driver();
  const std::scoped_lock lock(shared.mutex);
  if (!shared.driver) shared.driver = std::make_shared<Driver>();
  return shared.driver;
}

void Driver::forget() {
  SharedDriver& shared = shared_driver();
  const std::scoped_lock lock(shared.mutex);
  shared.driver.reset();
}

Driver::Driver() {
  try {
    open();
    find_gpus();
  } catch (const Failure& failure) {
    gpus_.clear();
    why_none_ = failure.what();
  }
  states_.resize(gpus_.size());
}

template <class Signature, class... Arguments>
void Driver::call(const Function<Signature>& function, Arguments... arguments) const {
  const Result result = function.address(arguments...);
  if (result == kStubLibrary) {
    throw Failure(fmt::format("no CUDA driver is installed ({} is the toolkit's stub)", kLibrary));
  }
  if (result == kNoDevice) throw Failure("the CUDA driver finds no GPU");
  if (result != kSuccess) {
    throw Failure("the CUDA driver does not work: " + describe(function.name, result));
  }
}

void Driver::open() {
  if (!may_be_called()) throw Failure(why_unusable(0));
  // It is never closed, because the driver leaves threads and exit handlers behind.
  void* library = dlopen(kLibrary, RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) throw Failure(fmt::format("no CUDA driver is installed ({})", dlerror()));
  const char* missing = nullptr;
#define BRAZE_RESOLVE(member, symbol, parameters) resolve(library, api_.member, missing);
  BRAZE_CUDA_FUNCTIONS(BRAZE_RESOLVE)
  if (missing != nullptr) {
    throw Failure(fmt::format("the CUDA driver is too old: {} has no {}", kLibrary, missing));
  }
  BRAZE_NEWER_CUDA_FUNCTIONS(BRAZE_RESOLVE)
#undef BRAZE_RESOLVE
  call(api_.init, 0U);
  watch_process();
  call(api_.driver_version, &version_);
  if (version_ < kOldestDriver) {
    throw Failure(fmt::format("the CUDA driver is too old: it is for CUDA {}, and Braze needs {}",
                              version_text(version_), version_text(kOldestDriver)));
  }
}

void Driver::find_gpus() {
  int count = 0;
  call(api_.device_count, &count);
  for (int ordinal = 0; ordinal < count; ++ordinal) {
    DeviceHandle handle = 0;
    std::array<char, 256> name{};
    int major = 0;
    int minor = 0;
    int processors = 0;
    size_t bytes = 0;
    call(api_.device, &handle, ordinal);
    call(api_.device_name, name.data(), static_cast<int>(name.size()) - 1, handle);
    call(api_.device_attribute, &major, kCapabilityMajor, handle);
    call(api_.device_attribute, &minor, kCapabilityMinor, handle);
    call(api_.device_attribute, &processors, kProcessorCount, handle);
    call(api_.device_memory, &bytes, handle);
    const GpuInfo gpu{handle,     name.data(), (10 * major) + minor, static_cast<int64_t>(bytes),
                      processors, ordinal};
    (gpu.capability < kOldestCapability ? too_old_ : gpus_).push_back(gpu);
  }
  if (!gpus_.empty()) return;
  if (too_old_.empty()) throw Failure("the CUDA driver finds no GPU");
  throw Failure(fmt::format("the GPU '{}' has compute capability {}, and Braze needs {}",
                            too_old_.front().name, capability_text(too_old_.front().capability),
                            capability_text(kOldestCapability)));
}

bool Driver::may_be_called() { return process_phase() == Phase::running; }

bool Driver::is_usable(int gpu) const {
  return may_be_called() && gpu >= 0 && gpu < std::ssize(gpus_) && !states_[gpu].lost;
}

std::string Driver::why_unusable(int gpu) const {
  if (process_phase() == Phase::forked) return "CUDA cannot be used in a forked process";
  if (process_phase() == Phase::exiting) return "CUDA cannot be used while the process exits";
  if (gpus_.empty()) return why_none_;
  if (gpu < 0 || gpu >= std::ssize(gpus_)) return fmt::format("there is no cuda:{}", gpu);
  const std::scoped_lock lock(mutex_);
  return fmt::format("cuda:{} is out of use until the process restarts, because {}", gpu,
                     states_[gpu].cause);
}

void Driver::lose(int gpu, const std::string& cause) {
  const std::scoped_lock lock(mutex_);
  if (states_[gpu].lost) return;
  states_[gpu].cause = cause;
  states_[gpu].lost = true;
}

std::string Driver::describe(const char* function, Result result) const {
  const char* name = nullptr;
  if (api_.error_name.address(result, &name) != kSuccess || name == nullptr) name = "an error";
  return fmt::format("{} failed with {} ({})", function, name, result);
}

std::string version_text(int driver_version) {
  return fmt::format("{}.{}", driver_version / 1000, driver_version % 1000 / 10);
}

std::string capability_text(int capability) {
  return fmt::format("{}.{}", capability / 10, capability % 10);
}

}  // namespace brz::cuda
