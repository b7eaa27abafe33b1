// A region prepared for running: where each value lives, when it dies, and which are kept.
#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "ir/graph.h"

namespace brz::interpreter {

/// Runs an action until it has once succeeded. Unlike std::call_once, it survives exceptions on
/// every platform.
class Once {
 public:
  template <class Action>
  void run(const Action& action) {
    if (done_.load(std::memory_order_acquire)) return;
    const std::scoped_lock lock(mutex_);
    if (done_.load(std::memory_order_relaxed)) return;
    action();
    done_.store(true, std::memory_order_release);
  }

 private:
  std::atomic<bool> done_ = false;
  std::mutex mutex_;
};

/// A value that all runs share.
struct Kept {
  Tensor tensor;
  Tensor aligned;  // made when a kernel first reads an unaligned `tensor`
  Once aligning;
};

/// A value is either kept, or in a slot of the current run's walker.
struct Place {
  Kept* kept = nullptr;
  int slot = -1;
};

struct Block;
struct PlannedRegion;

/// The region of a composite, `fusion` or `cluster`, which is planned only if it is interpreted.
struct Callee {
  Once planning;
  std::unique_ptr<PlannedRegion> planned;
};

struct Step {
  const Node* node = nullptr;
  std::vector<Requirement> requirements;
  std::vector<Place> operands;
  /// Set for the operands that are kept. A run fills in the others, whose positions are `varying`.
  std::vector<const Tensor*> kept_operands;
  std::vector<int> varying;
  std::vector<Place> results;
  std::vector<int> dying;       // the slots that no later step reads
  std::vector<int> last_reads;  // the positions of the operands that are a dying slot's one use
  std::vector<std::unique_ptr<Block>> blocks;  // of `if` and `while`
  std::unique_ptr<Callee> callee;
};

struct Block {
  const Region* region = nullptr;
  std::vector<Place> parameters;
  std::vector<Step> steps;
  std::vector<Place> results;
  /// For each result, whether nothing reads its slot afterwards.
  std::vector<bool> movable;

  /// These run when the block is first entered, and fill its kept values.
  std::vector<Step> invariant_steps;
  std::vector<std::pair<std::string, int64_t>> invariant_sizes;
  Once preparing;
};

/// A region that uses no outside values. It shares one walker with the `if`s and `while`s in it.
struct PlannedRegion {
  Block body;
  int slots = 0;
  bool runs_once = false;
  std::deque<Kept> kept;
};

/// `arguments` has the place of each parameter's value in the calling region: a parameter shares a
/// kept one. A region that `runs_once` keeps nothing but its constants. `order` is the region's
/// nodes in the order of their steps, if that is not their own.
std::unique_ptr<PlannedRegion> plan_region(const Region& region, std::span<const Place> arguments,
                                           bool runs_once, std::span<const Node* const> order = {});

/// Replaces each kept value that kernels would have to copy for its alignment by that copy, so that
/// the original is not needed as well. For a prepared region that no thread is running yet.
void align_kept_values(PlannedRegion& planned);

/// The constants and kept values that runs may read, once the body's invariant steps have run.
std::vector<Tensor> tensors_read_after_preparing(const PlannedRegion& planned);

/// Appends the slots that `step` or its blocks read, and -1 for each kept value.
void list_reads(const Step& step, std::vector<int>& slots);

}  // namespace brz::interpreter
