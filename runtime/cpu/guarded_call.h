// Stand-ins for the memory of one call of generated code, each between guard pages. The ordinary
// memory is still allocated, so that limits and recycling work as they do without guards.
#pragma once

#include <deque>
#include <map>
#include <optional>

#include "ir/guard_pages.h"

namespace brz {

class GuardedCall {
 public:
  explicit GuardedCall(Guard side) : side_(side) {}

  const std::byte* operand(const Tensor& tensor);
  /// Memory for a result, which `deliver` copies to its real memory at `home`.
  std::byte* result(std::byte* home, int64_t bytes);
  std::byte* working_memory(int64_t buffer, int64_t bytes);
  const GuardedMemory& scratch(int64_t bytes, int64_t threads);

  void deliver() const;

 private:
  struct Result {
    int64_t bytes = 0;
    std::optional<GuardedMemory> memory;
  };

  const GuardedMemory& resized(std::optional<GuardedMemory>& memory, int64_t bytes,
                               int64_t count = 1) const;

  Guard side_;
  std::deque<Tensor> operands_;
  std::map<std::byte*, Result> results_;
  std::map<int64_t, std::optional<GuardedMemory>> buffers_;
  std::optional<GuardedMemory> scratch_;
};

}  // namespace brz
