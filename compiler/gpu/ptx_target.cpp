#include "compiler/gpu/ptx_target.h"

#include <array>

#include "support/error.h"

namespace brz {

PtxTarget choose_ptx_target(const GpuTarget& gpu) {
  struct Known {
    PtxTarget target;
    int oldest_driver;
  };
  constexpr std::array<Known, 11> kNewestFirst = {{
      {{121, 88}, 12090},
      {{120, 87}, 12080},
      {{110, 90}, 13000},
      {{103, 88}, 12090},
      {{100, 86}, 12070},
      {{90, 78}, 11080},
      {{89, 78}, 11080},
      {{87, 74}, 11040},
      {{86, 71}, 11010},
      {{80, 70}, 11000},
      {{75, 63}, 10000},
  }};
  for (const auto& [target, oldest_driver] : kNewestFirst) {
    if (target.sm <= gpu.capability &&
        (gpu.driver_version == 0 || oldest_driver <= gpu.driver_version))
      return target;
  }
  fail_unsupported(
      "Braze needs compute capability 7.5 and a driver that knows it, not {}.{} and {}.{}",
      gpu.capability / 10, gpu.capability % 10, gpu.driver_version / 1000,
      gpu.driver_version % 1000 / 10);
}

}  // namespace brz
