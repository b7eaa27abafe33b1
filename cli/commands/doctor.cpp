#include <cstdio>
#include <stdexcept>

#include <fmt/core.h>

#include "cli/commands/commands.h"

namespace brz::cli {

void doctor() {
  bool healthy = true;
  braze::tools::examine_machine([&](const braze::tools::Finding& finding) {
    fmt::print("{:<14} {}\n", finding.subject, finding.text);
    // A broken driver may hang in the next probe.
    std::fflush(stdout);
    healthy = healthy && finding.healthy;
  });
  if (!healthy) throw std::runtime_error("a probe failed");
}

}  // namespace brz::cli
