// Failures on request, to rehearse the fallback.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace brz {

struct InjectedFault {
  enum class Stage : uint8_t {
    none,
    pass,  // a pass fails, so that nothing can be compiled
    compile,
    llvm,  // LLVM gets code that it cannot select, and raises a real fatal error
    load,
    // These two give wrong results, for `braze verify` to find: they turn each a - b around.
    rewrite,
    kernel,
  };
  Stage stage = Stage::none;
  std::optional<int> kernel;  // counted from 0; all kernels if empty

  bool hits(Stage at, int kernel_index) const {
    return stage == at && kernel.value_or(kernel_index) == kernel_index;
  }
};

/// Reads `pass` or `rewrite`, or another stage with an optional `:K`. Throws if it is anything
/// else.
InjectedFault parse_fault(std::string_view text);

}  // namespace brz
