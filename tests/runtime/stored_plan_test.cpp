// Plans that are wrong although their checksum fits.
#include "ir/size/atoms.h"
#include "runtime/artifact/executable_format.h"
#include "tests/support/catch.h"
#include "tests/support/compiled.h"
#include "tests/support/samples.h"

namespace brz::testing {
namespace {

void store_and_load(const std::function<void(Executable&)>& damage) {
  Executable executable = compile_copy(*graph_of("graph(%x: f32[n]) { %y = neg(%x) return %y }"));
  damage(executable);
  Encoder out;
  encode_executable(executable, {}, out);
  const std::string bytes = out.take();
  Decoder in(bytes);
  decode_executable(in, {});
}

KernelCall& only_call(Executable& plan) { return plan.calls.begin()->second; }
Node& only_cluster(Executable& plan) { return *plan.graph->body.nodes.front(); }

void nest_regions(Executable& plan) {
  Node* node = &only_cluster(plan);
  for (int depth = 0; depth < 300; ++depth)
    node = node->regions.emplace_back().nodes.emplace_back(new Node{Op::cluster}).get();
}

TEST_CASE("a stored plan is checked as it is read") {
  CHECK_NOTHROW(store_and_load([](Executable&) {}));
  const std::vector<std::pair<std::string, void (*)(Executable&)>> damages = {
      {"calls a kernel", [](Executable& plan) { only_call(plan).kernel = 1; }},
      {"calls a kernel", [](Executable& plan) { only_call(plan).kernel = -1; }},
      {"starts outside", [](Executable& plan) { plan.kernels[0].entry_offset = 1 << 20; }},
      {"does not fit", [](Executable& plan) { plan.entries.begin()->second.buffer_count = -1; }},
      {"parameters", [](Executable& plan) { only_cluster(plan).operands.clear(); }},
      {"do not match", [](Executable& plan) { plan.graph->input_names.clear(); }},
      {"does not have it",
       [](Executable& plan) { plan.graph->body.parameters[0]->defines.emplace_back("m"); }},
      {"count of operands",
       [](Executable& plan) { only_call(plan).work_items = make_atom(Atom::Kind::min, {}); }},
      {"nested too deeply", nest_regions},
  };
  for (const auto& [message, damage] : damages)
    CHECK_THROWS_WITH(store_and_load(damage), mentions(message));
}

}  // namespace
}  // namespace brz::testing
