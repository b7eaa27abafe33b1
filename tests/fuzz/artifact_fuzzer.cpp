// An artifact's machine code is loaded, but never run: its graphs are interpreted.
#include "braze/session.h"
#include "runtime/loaded_executable.h"
#include "runtime/report.h"
#include "session/artifact.h"
#include "tests/fuzz/harness.h"
#include "tests/fuzz/mutators.h"

using namespace brz;
using namespace brz::fuzz;

namespace {

void load_plan(const Artifact& artifact, const StoredPlan& plan) {
  if (plan.header().version != kPlanVersion) return;
  plan.obstacle();
  const LoadedExecutable program(artifact.load(plan, {}), {});
  report_clusters(program.executable(), [&](const Node&) { return std::string(); }, "");
  run_briefly(program.graph());
}

void open_session(std::string_view bytes) {
  const auto session = braze::Session::from_bytes(
      std::string(bytes),
      {.mode = braze::Mode::interpret, .device = "cpu", .threads = 1, .log = [](auto, auto) {}});
  session.report();
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  allow_refusal([&] {
    const auto artifact = Artifact::open(as_text(data, size), nullptr, "the input");
    for (const StoredPlan& plan : artifact->plans())
      allow_refusal([&] { load_plan(*artifact, plan); });
    allow_refusal([&] { open_session(as_text(data, size)); });
    run_briefly(*artifact->import({}));
  });
  return 0;
}

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t room, unsigned seed) {
  return mutate_artifact({data, room}, size, seed);
}
