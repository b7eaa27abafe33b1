// What all schedules share: a kernel's arguments, its scratch memory and its status.
#pragma once

#include <string>
#include <vector>

#include "compiler/kernel/loop_builder.h"
#include "compiler/kernel/size_values.h"
#include "compiler/target.h"
#include "ir/analysis/indexing.h"
#include "ir/graph.h"
#include "runtime/cpu/abi.h"
#include "runtime/executable.h"

namespace brz {

struct Kernel {
  kir::Function function;
  KernelCall call;

  /// Notes its schedule, for profiles.
  Kernel described(std::string schedule) && {
    call.schedule = std::move(schedule);
    return std::move(*this);
  }
};

/// A fusion's special cases, each with the conditions in its call, and last its general kernel.
using Kernels = std::vector<Kernel>;

enum class Processor : uint8_t { cpu, gpu };

/// The function being written for one `fusion` node. Its signature is KernelFunction on a CPU, and
/// that of a DeviceImage on a GPU.
class KernelFrame {
 public:
  explicit KernelFrame(const Node& fusion, Processor processor = Processor::cpu);
  KernelFrame(const Node& fusion, const HostTarget& target) : KernelFrame(fusion) {
    builder_.has_f16_conversions = target.has_f16_conversions;
  }

  bool on_gpu() const { return processor_ == Processor::gpu; }

  const Node& fusion() const { return fusion_; }
  const Region& region() const { return fusion_.regions.front(); }
  kir::Builder& builder() { return builder_; }

  // On a CPU.
  kir::Value first_item() { return builder_.argument(1); }
  kir::Value end_item() { return builder_.argument(2); }
  static Size threads() { return Size::symbol(std::string(kThreadsSymbol)); }
  // On a GPU: the block's number in the grid, and the thread's in the block.
  kir::Value block() const { return block_; }
  kir::Value thread() const { return thread_; }
  kir::Value parameter(DeviceParameter which) {
    return builder_.argument(static_cast<size_t>(which));
  }

  /// The memory of one of the region's parameters.
  kir::Value operand(Value parameter);
  kir::Value result(size_t index);
  /// Whether a result may lie in that parameter's memory: see passes/partition/update_in_place.h.
  bool may_overwrite(Value parameter) const;
  /// Where an element goes in that memory, which may have room for other rows between its own: see
  /// compiler/cpu/concat_in_place.h.
  Size position_in_result(size_t result, const Index& index) const;
  /// The value of one of the graph's symbols, which becomes an argument of the kernel.
  kir::Value symbol(const std::string& name);
  /// A symbol or a constant as an argument.
  kir::Value number(const Size& size);
  /// Memory of this thread's own, aligned to a cache line.
  kir::Value scratch(const Size& bytes);
  /// Scratch memory that is filled with zeros here.
  kir::Value zeros(const Size& bytes);
  /// The address of an i64 that starts at 0 in each launch, to note what the thread's scratch
  /// memory holds from earlier items. It must be asked for before any other scratch memory.
  kir::Value memo();

  /// A loop variable whose name is new in this kernel.
  Size fresh_index(const Size& extent);
  Index fresh_indices(const Shape& extents);

  /// Makes the kernel report an index out of range if `condition` holds.
  void flag_error_if(kir::Value condition);

  Kernel finish(Size work_items, Size item_cost);
  Kernel finish_grid(Size blocks, int block_threads);

 private:
  kir::Value argument(kir::Scalar scalar, size_t position);
  void start_on_gpu();
  SizeValues sizes();

  const Node& fusion_;
  Processor processor_;
  kir::Builder builder_;
  kir::Value status_;  // its address
  kir::Value block_;
  kir::Value thread_;
  Shape numbers_;
  Size scratch_bytes_;
  int index_count_ = 0;
};

}  // namespace brz
