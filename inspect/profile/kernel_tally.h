// Adds up the runs of one fusion, transfer or opaque op.
#pragma once

#include <map>
#include <optional>

#include "inspect/inspect.h"
#include "inspect/kernel_variants.h"
#include "inspect/profile/kernel_summary.h"

namespace brz {

/// It is called between the kernels of a run, so it does little while the sizes stay the same.
class KernelTally {
 public:
  KernelTally(const Executable& executable, const Node& node, const braze::tools::CpuLimits& limits,
              int threads);

  /// Each of these gives the kernel that ran. Its address stays valid.
  const braze::tools::KernelProfile& add(const Bindings& sizes, double seconds);
  /// `arguments` and `symbols` are those of TimingCallbacks::end_fusion.
  const braze::tools::KernelProfile& add(const int64_t* arguments, const int64_t* symbols,
                                         double seconds);

  /// The mean per run of each variant that ran.
  std::vector<braze::tools::KernelProfile> means(int64_t runs) const;

  const std::vector<std::string>& sources() const { return sources_; }

 private:
  struct Row {
    braze::tools::KernelProfile sum;
    SeenShapes shapes;
  };

  /// What follows from the sizes of the latest run.
  struct Work {
    Row* row = nullptr;
    double operations = 0;
    double items = 0;
    double bytes = 0;
    double scattered_bytes = 0;
    Ints tensor_bytes;  // of each operand, and then of each result
  };

  void set_sizes(Bindings sizes);
  int64_t bytes_left_in_place(const int64_t* arguments) const;
  const braze::tools::KernelProfile& count(double bytes, double seconds);

  const Node& node_;
  int threads_;
  const KernelCall* call_ = nullptr;               // of a fusion on a CPU
  std::optional<braze::tools::CpuLimits> limits_;  // if they apply
  std::vector<std::string> sources_;
  std::vector<KernelVariant> variants_;
  std::vector<std::string> symbols_;
  Size operations_;
  Size bytes_;
  Shape tensor_bytes_;
  Size scattered_bytes_;
  bool may_stay_in_place_ = false;

  std::map<size_t, Row> rows_;  // by variant
  Ints symbol_values_;
  Work work_;
};

}  // namespace brz
