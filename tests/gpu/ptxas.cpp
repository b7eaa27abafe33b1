#include "tests/gpu/ptxas.h"

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <unordered_set>

#include <unistd.h>

#include "tests/support/catch.h"
#include "tests/support/compiled.h"

namespace brz::testing {
namespace {

bool succeeds(const std::string& command) {
  return std::system(command.c_str()) == 0;  // NOLINT(bugprone-command-processor)
}

std::string replaced(std::string text, const std::string& from, const std::string& to) {
  for (size_t at = text.find(from); at != std::string::npos; at = text.find(from, at + to.size()))
    text.replace(at, from.size(), to);
  return text;
}

}  // namespace

bool has_ptxas() { return succeeds("ptxas --version > /dev/null 2>&1"); }

void check_assembles(const Graph& graph) {
  static std::unordered_set<size_t> seen;
  const std::filesystem::path file =
      std::filesystem::temp_directory_path() / fmt::format("braze-{}.ptx", getpid());
  for (const int capability : {75, 80, 90, 120}) {
    // The kernels go into one module, as starting ptxas takes longer than most of them do.
    std::string module;
    for (const DeviceImage& kernel :
         compile_copy(graph, {.gpus = {{capability}}, .allow_tf32 = capability == 90})
             .device_kernels) {
      REQUIRE_THAT(kernel.failure, Catch::Matchers::Equals(""));
      if (!seen.insert(std::hash<std::string>()(replaced(kernel.ptx, kernel.name, ""))).second)
        continue;
      const size_t body =
          module.empty() ? 0 : kernel.ptx.find('\n', kernel.ptx.find(".address_size"));
      module += replaced(kernel.ptx.substr(body), "table", kernel.name + "_table");
    }
    if (module.empty()) continue;
    std::ofstream(file) << module;
    INFO("for sm_" << capability);
    CHECK(succeeds(fmt::format("ptxas -O1 --warning-as-error -arch sm_{} '{}' -o /dev/null",
                               capability, file.string())));
  }
  std::filesystem::remove(file);
}

}  // namespace brz::testing
