// Steps through a planned region.
#pragma once

#include <span>
#include <vector>

#include "interpreter/interpreter.h"
#include "interpreter/kernels/kernels.h"
#include "interpreter/planned_region.h"

namespace brz::interpreter {

/// The values of one run of a region.
class Walker {
 public:
  Walker(PlannedRegion& planned, Bindings& sizes, RunContext& context)
      : planned_(planned), sizes_(sizes), context_(context), slots_(planned.slots) {}

  /// `value` must outlive the walker.
  void set_argument(size_t position, const Tensor& value);
  /// Computes the body's kept values, if no earlier call has.
  void prepare() { prepare(planned_.body); }
  std::vector<Tensor> run() { return run_block(planned_.body); }

  // For a caller that goes through the body's steps by itself, after `prepare`.
  void run_steps(std::span<const Step> steps);
  const Tensor& read(Place place) const;
  void write(Place place, Tensor value);
  void drop(std::span<const int> slots);
  Bindings& sizes() const { return sizes_; }
  std::vector<Tensor> take_results() { return take_results(planned_.body); }

 private:
  /// It holds a tensor of its own, or points at the caller's.
  struct Slot {
    const Tensor* borrowed = nullptr;
    Tensor owned;

    const Tensor& get() const { return borrowed == nullptr ? owned : *borrowed; }
  };

  void prepare(Block& block);
  std::vector<Tensor> run_block(Block& block);
  std::vector<Tensor> take_results(const Block& block);
  void run_step(const Step& step, bool runs_once);
  kernels::Results run_kernel(const Step& step, bool runs_once);
  kernels::Results run_watched_kernel(const Step& step, bool runs_once);
  std::optional<std::vector<Tensor>> run_watched_fusion(const Node& node);
  std::vector<Tensor> run_callee(const Step& step, bool runs_once);
  std::vector<Tensor> run_loop(const Step& step);

  /// The tensor of one of a step's `last_reads`, unless it is the caller's.
  Tensor* expiring_operand(const Step& step, int position);
  void point_at_operands(const Step& step);
  const Tensor* spare_operand(const Step& step) const;

  PlannedRegion& planned_;
  Bindings& sizes_;
  RunContext& context_;
  std::vector<Slot> slots_;
  std::vector<const Tensor*> operands_;  // of the running step
};

}  // namespace brz::interpreter
