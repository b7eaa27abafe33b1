// Changes to an input that keep its framing, so that it reaches the code behind the parser. Each
// gives the new size, and leaves some of its turns to libFuzzer's own mutations.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t room);

namespace brz::fuzz {

/// Changes, drops or repeats one field at any depth. It needs no schema.
size_t mutate_protobuf(std::span<uint8_t> room, size_t size, unsigned seed);
/// Copies a field of `donor` to the same kind of place in `message`.
size_t cross_protobuf(std::string_view message, std::string_view donor, std::span<uint8_t> room,
                      unsigned seed);

/// Replaces one number, name or word of the text form, or drops or repeats one line.
size_t mutate_text(std::span<uint8_t> room, size_t size, unsigned seed);

/// Changes one section. All turns give a checksum that fits, but for a few.
size_t mutate_artifact(std::span<uint8_t> room, size_t size, unsigned seed);

}  // namespace brz::fuzz
