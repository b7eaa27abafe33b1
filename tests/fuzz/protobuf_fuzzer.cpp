// The fuzzers of ONNX models and of GraphDefs, which differ in their seeds. A model's format is
// told by its content.
#include "importers/read_model.h"
#include "tests/fuzz/harness.h"
#include "tests/fuzz/mutators.h"

using namespace brz;
using namespace brz::fuzz;

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  allow_refusal([&] { exercise(*read_model({as_text(data, size), nullptr})); });
  return 0;
}

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t room, unsigned seed) {
  return mutate_protobuf({data, room}, size, seed);
}

extern "C" size_t LLVMFuzzerCustomCrossOver(const uint8_t* message, size_t message_size,
                                            const uint8_t* donor, size_t donor_size, uint8_t* out,
                                            size_t room, unsigned seed) {
  return cross_protobuf(as_text(message, message_size), as_text(donor, donor_size), {out, room},
                        seed);
}
