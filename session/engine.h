// What stands behind a braze::Session: it finds or builds the program for each call, and runs it.
#pragma once

#include "runtime/cpu/memory_demand.h"
#include "session/boundary.h"
#include "session/calls/entropy.h"
#include "session/calls/values.h"
#include "session/fed_models.h"
#include "session/session_access.h"
#include "session/state.h"
#include "session/variables.h"

namespace braze {

struct Session::Impl {
  /// What the executor calls now and then. It throws to end the run, and may be empty.
  using Poll = std::function<void()>;

  Impl(SessionOptions checked_options, std::shared_ptr<brz::MemoryLimit> limit,
       const SessionAccess::ReadModel& read, brz::ThreadPool::OpenMp open_mp);
  // Without closing, the store would trim its files again for each program that is destroyed.
  ~Impl() { weights.close(); }

  /// Makes one call of the public API, as `body(poll)`.
  template <class Body>
  auto serve(const RunOptions& call, const Body& body) {
    return brz::with_public_errors([&] {
      const Poll poll = make_poll(call);
      if (!memory_limit) return body(poll);
      const brz::MemoryLimit::Scope scope(memory_limit.get());
      try {
        return body(poll);
      } catch (const brz::MemoryLimitExceeded&) {
        // What is kept only for speed must not make a run fail.
        free_idle_memory();
        return body(poll);
      }
    });
  }

  std::vector<Tensor> run(std::span<const Input> given, const RunOptions& run, const Poll& poll);
  void run_into(std::span<const Input> given, std::span<const Tensor> tensors,
                const RunOptions& run, const Poll& poll);
  void run_partly_into(std::span<const Input> given, std::span<const Tensor> lent,
                       std::span<std::optional<Tensor>> tensors, const RunOptions& run,
                       const Poll& poll);
  std::vector<Value> run_values(std::span<const NamedValue> given, const RunOptions& run,
                                const Poll& poll);

  const SessionOptions options;
  const std::shared_ptr<brz::MemoryLimit> memory_limit;  // null for none
  const std::shared_ptr<const brz::CarriedState::Owner> state_owner;
  std::mutex build_mutex;
  brz::WeightStore weights;
  brz::MemoryDemand demand;
  brz::ProgramBuilder builder;
  brz::FedModels fed_models;
  const brz::Model& model;
  brz::Variables variables;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::vector<Port> variable_ports;
  brz::Entropy entropy;

 private:
  /// What one call runs on.
  struct Call {
    brz::FedModel& fed;
    brz::Arguments arguments;
    std::shared_ptr<const brz::Program> program;
    /// The positions of the call's results among the program's outputs, unless they are just those.
    std::optional<std::vector<size_t>> picked;
    std::unique_ptr<brz::CarriedState::Use> state;

    void commit(brz::Variables::Use& variables) const;
  };

  static Poll make_poll(const RunOptions& options);
  brz::OpenFile file_opener();
  void free_idle_memory();
  /// Notes that a run used about that many bytes, and frees idle memory if it is time to.
  void note_demand(int64_t bytes);
  std::shared_ptr<const brz::Program> program_for(brz::FedModel& fed,
                                                  const std::vector<std::string>& fetches,
                                                  brz::Arguments arguments);
  Call prepare(brz::FedModel& fed, const RunOptions& run, brz::Arguments arguments);
  Call prepare(brz::FedModel& fed, const std::vector<std::string>& fetches,
               brz::Arguments arguments);
  Call prepare(brz::FedModel& fed, std::vector<std::string> fetches, brz::Arguments arguments,
               brz::CarriedState& state);
  /// `Use` is Variables::Use or LentVariables. `feed` may be null if the program takes only
  /// tensors.
  template <class Use>
  std::vector<brz::Tensor> execute(const Call& call, Use& use, const brz::Feed* feed,
                                   const Poll& poll, brz::Arguments destinations, int gpu);
  /// One tensor for each of the program's outputs.
  template <class Use>
  std::vector<brz::Tensor> execute_plain(const Call& call, Use& use, const Poll& poll,
                                         brz::Arguments destinations, int gpu);
};

}  // namespace braze
