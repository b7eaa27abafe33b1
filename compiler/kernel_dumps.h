// The listings of generated code, each headed by the model's nodes that it computes.
#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "compiler/llvm/codegen.h"
#include "passes/dump_folder.h"

namespace brz {

class KernelDumps {
 public:
  KernelDumps(DumpFolder& folder, const HostTarget& host) : folder_(folder), host_(host) {}

  /// For each job in turn. Makes it keep its listings.
  void note(CodegenJob& job);
  /// Once all fusions have their kernels, which several may share.
  void write_loop_ir(const Executable& executable);
  void write_listings(size_t job, const CodegenResult& result);

 private:
  struct Job {
    std::string name;
    bool is_for_gpu;
    std::string loop_ir;
  };

  void write(const Job& job, std::string_view extension, std::string_view comment,
             std::string_view code);

  DumpFolder& folder_;
  const HostTarget& host_;
  std::vector<Job> jobs_;
  std::unordered_map<std::string, std::vector<std::string>> uses_;  // by the job's name
};

}  // namespace brz
