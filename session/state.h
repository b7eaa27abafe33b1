// What stands behind a braze::State: the tensors that outputs of one call hand to the next.
#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "runtime/growth.h"
#include "session/program_builder.h"
#include "support/machine/memory_limit.h"

namespace brz {

class CarriedState {
 public:
  struct Carry {
    std::string output;
    std::string input;
    size_t output_position;  // among the session's outputs
    size_t input_position;   // and the model's inputs
  };

  /// Tells one session from another, and may outlive it.
  struct Owner {
    std::shared_ptr<MemoryLimit> memory_limit;  // null for none
  };

  /// Throws if a name is unknown, or an output cannot feed its input.
  CarriedState(const std::map<std::string, std::string>& carried, const Signature& signature,
               const std::vector<braze::Port>& outputs, std::shared_ptr<const Owner> owner);
  CarriedState(const CarriedState& other);
  CarriedState& operator=(const CarriedState&) = delete;

  const std::vector<Carry>& carries() const { return *carries_; }
  bool carries(std::string_view output) const;
  bool belongs_to(const Owner& owner) const { return owner_.get() == &owner; }
  MemoryLimit* memory_limit() const { return owner_->memory_limit.get(); }
  /// Copies for those inputs, or else for all that have a value.
  std::map<std::string, Tensor> values(const std::vector<std::string>& inputs) const;

  /// One call's use of the state, which changes only with `commit`.
  class Use {
   public:
    /// `given` are the caller's arguments. The shapes of `graph`, which may be null, tell the
    /// sizes of the first values.
    Use(CarriedState& state, Arguments given, const Signature& signature, const Graph* graph);

    /// With those of the state. Before `lend_to`, only their types mean anything.
    Arguments arguments() const { return arguments_; }
    /// `outputs` has the position among the program's outputs of each carried one.
    void lend_to(const Program& program, std::vector<size_t> outputs);
    Growth* growth() { return &*growth_; }
    /// Has the results that are inputs unchanged stay where they are.
    void add_destinations(std::vector<const Tensor*>& destinations) const;
    /// Takes the next values from the graph's results. The caller gets copies of those outputs that
    /// are `fetched`, and nothing of use for the others.
    void take(std::vector<Tensor>& results, std::span<const size_t> fetched);
    void commit();

   private:
    size_t result_of(size_t carry) const;

    CarriedState& state_;
    std::unique_lock<std::mutex> turn_;
    std::vector<std::optional<GrowingTensor>> next_;
    std::vector<Tensor> stand_ins_;
    std::vector<bool> is_given_;
    std::vector<const Tensor*> arguments_;
    const Program* program_ = nullptr;
    std::vector<size_t> outputs_;
    std::optional<Growth> growth_;
  };

 private:
  std::shared_ptr<const std::vector<Carry>> carries_;
  std::shared_ptr<const Owner> owner_;
  mutable std::mutex mutex_;
  std::vector<std::optional<GrowingTensor>> values_;  // one for each carry
};

}  // namespace brz

namespace braze {

struct State::Impl : brz::CarriedState {
  using CarriedState::CarriedState;
};

}  // namespace braze
