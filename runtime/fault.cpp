#include "runtime/fault.h"

#include <charconv>

#include "support/error.h"

namespace brz {

InjectedFault parse_fault(std::string_view text) {
  const std::string_view stage = text.substr(0, text.find(':'));
  InjectedFault fault;
  if (text == "pass") fault.stage = InjectedFault::Stage::pass;
  if (text == "rewrite") fault.stage = InjectedFault::Stage::rewrite;
  if (stage == "kernel") fault.stage = InjectedFault::Stage::kernel;
  if (stage == "compile") fault.stage = InjectedFault::Stage::compile;
  if (stage == "llvm") fault.stage = InjectedFault::Stage::llvm;
  if (stage == "load") fault.stage = InjectedFault::Stage::load;
  bool valid = fault.stage != InjectedFault::Stage::none;
  if (valid && stage.size() < text.size()) {
    int kernel = -1;
    const char* end = text.data() + text.size();
    valid = std::from_chars(text.data() + stage.size() + 1, end, kernel).ptr == end && kernel >= 0;
    fault.kernel = kernel;
  }
  if (!valid) {
    fail_invalid(
        "'{}' is no fault to inject: give pass or rewrite, or compile, llvm, load or kernel with "
        ":K for kernel K alone",
        text);
  }
  return fault;
}

}  // namespace brz
