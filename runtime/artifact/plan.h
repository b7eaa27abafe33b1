// An executable for one target, with what it needs of a machine.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/artifact/executable_format.h"

namespace brz {

/// Raise this when a stored plan would be read or run differently: after a change to the encoding,
/// to the meaning of a lowered op, or to how the runtime calls generated code.
inline constexpr int64_t kPlanVersion = 6;

struct PlanHeader {
  int64_t version = kPlanVersion;
  std::string target;  // as its maker named it; the rest is known only if `version` is this one

  std::string architecture;
  std::vector<std::string> features;  // of the CPU
  bool is_for_gpus = false;           // compiled for GPUs, even if they got no work
  std::vector<int64_t> capabilities;  // by a GPU's number, the least that it needs; 0 if unused
  int64_t home_gpu = 0;               // of the nodes that requested no device
  bool has_requests = false;          // whether any node requested a device
  std::vector<std::string> warnings;  // about requests that the plan does not meet
};

std::string encode_plan(const PlanHeader& header, const Executable& executable,
                        const StoreConstant& store);

class StoredPlan {
 public:
  /// Reads just the header. `bytes` must outlive this.
  explicit StoredPlan(std::string_view bytes);

  const PlanHeader& header() const { return header_; }
  /// Why this release cannot run the plan on this machine's CPU, if it cannot.
  std::optional<std::string> obstacle() const;
  Executable decode(const FindConstant& find) const;

 private:
  PlanHeader header_;
  Decoder rest_;
};

}  // namespace brz
