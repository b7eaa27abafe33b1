// What the compiler needs to know of a CPU or a GPU.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "runtime/executable.h"

namespace brz {

struct HostTarget {
  std::string triple;  // these three are LLVM's names
  std::string cpu;
  std::string features;

  int vector_bytes = 16;
  int vector_registers = 16;
  bool has_masks = false;          // whether masked loads and stores cost no more than plain ones
  bool has_byte_products = false;  // whether one instruction sums four products of bytes
  bool has_f16_conversions = false;
  int64_t l1_bytes = 32 << 10;
  int64_t l2_bytes = 512 << 10;

  bool is_x86() const { return triple.starts_with("x86_64"); }
  bool has_feature(std::string_view name) const;
};

/// `host`, `x86-64-v2`, `x86-64-v3`, `x86-64-v4`, `aarch64` or `aarch64-dotprod`; or it throws.
HostTarget find_target(std::string_view name);

struct GpuTarget {
  int capability = 0;      // 80 for compute capability 8.0
  int driver_version = 0;  // as cuDriverGetVersion gives it; 0 if any driver must do
  int processors = 0;      // 0 if kernels must be chosen for any number

  friend bool operator==(const GpuTarget&, const GpuTarget&) = default;
};

}  // namespace brz
