// What a C program and an object file exchange: one structure of 8-byte words, and a status.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "ir/graph.h"

namespace brz {

/// The numbers are public, and never change.
enum class ObjectStatus : uint8_t {
  ok,
  invalid_input,
  scratch_too_small,
  output_too_small,
  unsupported_cpu,
};

/// The position of each word of the structure.
struct CallLayout {
  static constexpr int64_t kScratch = 0;
  static constexpr int64_t kScratchBytes = 1;
  static constexpr int64_t kThreads = 2;
  static constexpr int64_t kParallelFor = 3;
  static constexpr int64_t kPool = 4;
  static constexpr int64_t kFirstSymbol = 5;
  /// Counted from the first word of an output.
  static constexpr int64_t kOutputBytes = 1;
  static constexpr int64_t kOutputShape = 2;

  explicit CallLayout(const Graph& graph);

  /// Whether the sizes of the inputs decide it.
  bool is_known(const Size& size) const;

  std::vector<std::string> symbols;  // those that the inputs define
  int64_t first_input = 0;
  Ints outputs;
};

}  // namespace brz
