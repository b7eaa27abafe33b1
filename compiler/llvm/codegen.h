// From the loop IR to machine code.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "compiler/gpu/ptx_target.h"
#include "compiler/kernel/loop_ir.h"
#include "compiler/target.h"
#include "runtime/executable.h"

namespace brz {

struct CodegenJob {
  std::string name;
  kir::Function function;
  bool optimize = true;  // otherwise it compiles several times faster, into slower code
  bool keep_listings = false;
  std::optional<PtxTarget> gpu;  // in place of the host
};

struct CodegenResult {
  HostImage image;       // of a job for a GPU, only the name and any failure
  std::string llvm_ir;   // with `keep_listings`
  std::string assembly;  // likewise, but PTX is always here
};

/// For one thread. Some failures end that thread instead of throwing: use a CodegenQueue.
class Codegen {
 public:
  explicit Codegen(const HostTarget& target);
  ~Codegen();

  /// Fills in `result` as far as it gets.
  void compile(const CodegenJob& job, CodegenResult& result);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace brz
