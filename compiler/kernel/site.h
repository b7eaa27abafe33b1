// A place inside a kernel's loops.
#pragma once

#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "compiler/kernel/frame.h"
#include "compiler/kernel/size_values.h"
#include "ir/analysis/indexing.h"

namespace brz {

/// Knows what the loop variables are here, and so turns symbolic positions into loads and stores:
/// scalar where all lanes agree, contiguous where they follow each other, and gathers otherwise.
/// It also remembers the elements computed here. A site sees all that its outer sites hold.
class Site {
 public:
  explicit Site(KernelFrame& frame) : frame_(frame) {}
  static Site inside(const Site& outer) { return Site(outer.frame_, &outer); }
  Site(const Site&) = delete;
  Site& operator=(const Site&) = delete;

  KernelFrame& frame() const { return frame_; }
  kir::Builder& builder() const { return frame_.builder(); }
  int lanes() const { return lanes_; }
  /// The lanes that stand for real elements; no value if all do. At least one always does.
  kir::Value mask() const { return mask_; }
  /// Whether this place is reached for only some of the elements of the loops.
  bool is_conditional() const { return conditional_; }

  /// Gives a loop variable its value here. A loop of one trip has the constant 0 for a variable,
  /// which `bind` and `define` ignore.
  void bind(const Size& variable, kir::Value value);
  /// A new variable below `extent`, which has that value here.
  Size bind_fresh(const Size& extent, kir::Value value);
  /// Makes `variable` stand for a formula, which may use variables that are bound anywhere, or
  /// defined further inside.
  void define(const Size& variable, Size meaning);
  /// Gives `variable` the values from `first` on, one per lane. If `count` is given, only that many
  /// lanes are real.
  void spread(const Size& variable, const Size& first, int lanes, kir::Value count = {});
  /// Enters code that runs only where `condition`, a scalar or one per lane, holds.
  void restrict(kir::Value condition);
  /// Loops over all values of `variable`, each at a site inside this one.
  void for_each(const Size& variable, const std::function<void(Site&)>& body) const;

  /// The lane's number, to lay vectors out in scratch memory.
  Size lane() const;

  /// See SizeValues::value.
  kir::Value value(const Size& size) const;
  /// Whether none of `slacks` is negative.
  kir::Value holds(const Shape& slacks) const;
  /// The address of the element at a position that all lanes share.
  kir::Value address(kir::Value base, DType dtype, const Size& position) const;

  /// A position as `first + lane * stride`, if it has that form.
  struct Run {
    Size first;
    Size stride;
  };
  std::optional<Run> run_of(const Size& position) const { return as_run(resolve(position)); }

  kir::Value load(kir::Value base, DType dtype, const Size& position, kir::Motion motion) const;
  void store(kir::Value base, DType dtype, const Size& position, kir::Value element) const;

  /// Without an index, `element` stands for `value` at whatever index it is asked for.
  void remember(Value value, std::optional<Index> index, kir::Value element);
  kir::Value recall(Value value, const Index& index) const;

 private:
  Site(KernelFrame& frame, const Site* outer);

  Size resolve(Size size) const;
  kir::Value find(const std::string& name) const;
  SizeValues sizes() const;
  bool has_vector_variable(const Size& resolved) const;
  std::optional<Run> as_run(const Size& resolved) const;
  kir::Value is_nonnegative(const Size& resolved) const;
  kir::Value first_lanes(kir::Value count) const;
  int64_t alignment(const Run& run, DType dtype) const;
  kir::Value load_run(kir::Value base, DType dtype, const Run& run, kir::Motion motion) const;
  kir::Value load_every(int64_t stride, kir::Value first, DType dtype, kir::Motion motion) const;
  kir::Value gather(kir::Value base, DType dtype, const Size& resolved, kir::Motion motion) const;

  KernelFrame& frame_;
  const Site* outer_ = nullptr;
  int lanes_ = 1;
  kir::Value mask_;
  bool conditional_ = false;
  std::vector<std::pair<std::string, kir::Value>> bound_;
  std::vector<std::pair<std::string, Size>> defined_;
  std::unordered_multimap<Value, std::pair<std::optional<Index>, kir::Value>> elements_;
};

/// Loads with a stride up to this take whole vectors and shuffle them, which beats a gather.
inline constexpr int64_t kMaxShuffledStride = 8;

}  // namespace brz
