// A dry run of a section's work: the launches that it would make, on buffers that have no memory
// yet.
#pragma once

#include <optional>

#include "runtime/cuda/dispatcher.h"
#include "runtime/cuda/replay/sections.h"

namespace brz::cuda {

struct Recording {
  struct Buffer {
    enum class Source : uint8_t {
      computed,
      uploaded,  // an input from the host, which each replay brings anew
      given,     // an input that is on the GPU already
      constant,  // computed on the host from the sizes
    };
    Source source;
    int64_t bytes;
    int input = -1;   // among the section's, if it is uploaded or given
    Tensor contents;  // of a constant
    // The positions of the launches that use it.
    int first_use = -1;
    int last_use = -1;
  };

  struct Command {
    Launch launch;
    size_t first_argument;
    size_t argument_count;
  };

  /// An argument that is the address of a buffer.
  struct Relocation {
    size_t argument;
    int buffer;
  };

  std::vector<Buffer> buffers;
  std::vector<Command> commands;
  std::vector<int64_t> arguments;
  std::vector<Relocation> relocations;
  /// For each output of the section: a stand-in, or a tensor that is the same in every replay.
  std::vector<Tensor> outputs;
  Ints defined_sizes;
};

/// If so, a recording holds for any input of this type. Otherwise it holds only for the same value.
bool is_read_by_gpu_only(const Section& section, size_t position, const Tensor& input);

/// The section must have run before with the same sizes and values, to have uploaded its weights.
/// `inputs` has the operands of the uploads in place of their results. Nothing if the work is too
/// long, or needs the host on the way, as an interpreted kernel does.
std::optional<Recording> record(const Section& section, std::span<const Tensor> inputs,
                                const Bindings& sizes, interpreter::PlannedRegion& region,
                                Dispatcher& run);

}  // namespace brz::cuda
