#include "importers/read_model.h"
#include "ir/text/text.h"
#include "tests/fuzz/harness.h"
#include "tests/fuzz/mutators.h"

using namespace brz;
using namespace brz::fuzz;

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  allow_refusal([&] {
    const std::unique_ptr<Graph> graph = parse_graph(as_text(data, size));
    check_round_trip(*graph);
    allow_refusal([&] { run_briefly(*graph); });
    exercise(*read_model({as_text(data, size), nullptr}));
  });
  return 0;
}

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t room, unsigned seed) {
  return mutate_text({data, room}, size, seed);
}
