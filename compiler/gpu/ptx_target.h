#pragma once

#include "compiler/target.h"

namespace brz {

/// What a PTX module declares.
struct PtxTarget {
  int sm = 0;   // 80 for sm_80
  int isa = 0;  // 70 for version 7.0

  bool has_tensor_cores() const { return sm >= 80; }
  bool has_asynchronous_copies() const { return sm >= 80; }
};

/// The newest plain target that LLVM knows, that the GPU runs and that its driver accepts, with the
/// oldest version that has it. Such PTX also runs on every later GPU. Throws if there is none.
PtxTarget choose_ptx_target(const GpuTarget& gpu);

}  // namespace brz
