// Opens the CUDA driver, finds the GPUs, and remembers which of them must not be used again.
#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>
#include <stdexcept>
#include <string>
#include <vector>

#include "runtime/cuda/api.h"

namespace brz::cuda {

/// The GPU cannot do its work. That is no fault of the model's, so the host can take over.
class Failure : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

struct GpuInfo {
  DeviceHandle handle = 0;
  std::string name;
  int capability = 0;  // 80 for compute capability 8.0
  int64_t memory_bytes = 0;
  int processors = 0;
  int ordinal = 0;  // the driver's number for it
};

class Gpu;

class Driver {
 public:
  /// The process's driver. The first call opens it; where that fails, it has no GPUs.
  static std::shared_ptr<Driver> shared();
  /// The next call of `shared` starts afresh, and knows of no lost GPU.
  static void forget();

  Driver();

  const Api& api() const { return api_; }
  /// As cuDriverGetVersion gives it; 0 without a driver.
  int version() const { return version_; }
  /// `cuda:0`, `cuda:1`, ...
  const std::vector<GpuInfo>& gpus() const { return gpus_; }
  /// The GPUs that Braze cannot use. They get no `cuda:N`.
  const std::vector<GpuInfo>& gpus_too_old() const { return too_old_; }

  /// Whether the GPU is there and may be called.
  bool is_usable(int gpu) const;
  std::string why_unusable(int gpu) const;
  /// False in a forked child and at exit, where the driver must not be called at all.
  static bool may_be_called();
  /// Puts the GPU out of use for good. The first cause is kept.
  void lose(int gpu, const std::string& cause);

  /// `cuMemAlloc_v2 failed with CUDA_ERROR_OUT_OF_MEMORY (2)`.
  std::string describe(const char* function, Result result) const;

 private:
  friend class Gpu;

  struct GpuState {
    std::atomic<bool> lost = false;
    std::string cause;
    std::mutex opening;
    std::weak_ptr<Gpu> opened;
    /// Retained for the life of the process, since making it again is slow.
    ContextHandle context = nullptr;
  };

  void open();
  void find_gpus();
  template <class Signature, class... Arguments>
  void call(const Function<Signature>& function, Arguments... arguments) const;

  Api api_;
  int version_ = 0;
  std::vector<GpuInfo> gpus_;
  std::vector<GpuInfo> too_old_;
  std::string why_none_;

  mutable std::mutex mutex_;
  std::deque<GpuState> states_;
};

/// `12.4` for a driver's 12040.
std::string version_text(int driver_version);
/// `8.6` for 86.
std::string capability_text(int capability);

}  // namespace brz::cuda
