// The values that a session keeps from one call to the next.
#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "session/program_builder.h"

namespace brz {

/// For any number of threads. A call reads one consistent state, and changes it only once it has
/// succeeded. It does so in place only if no other call is reading.
class Variables {
  /// A variable that is viewed after each sparse update takes turns between two blocks. This is the
  /// one that is an update behind.
  struct Spare {
    std::weak_ptr<const Tensor> view;
    std::function<Tensor()> catch_up;  // repeats that update in the block, and gives the block
  };

  struct Slot {
    const Port* port;
    std::optional<Tensor> on_host;
    std::optional<Tensor> on_gpu;
    int lost_with = -1;  // the GPU that held the only copy
    /// If given, a failed call may have written to `on_gpu`, and this gives the value.
    std::function<Tensor()> restore;
    std::weak_ptr<const Tensor> view;  // of `on_host`
    Spare spare;
  };

 public:
  explicit Variables(const std::vector<Port>& ports);

  /// Host copies of the named variables or, without names, of all that have a value.
  std::map<std::string, Tensor> get(const std::vector<std::string>& names);
  /// Stores copies of all the values, or throws and stores none.
  void set(std::span<const braze::Input> values);

  /// The variable's value on the host, without a copy. While it lives, no update is made in its
  /// memory.
  Tensor view(std::string_view name);

  /// One call's use of the variables. Calls that write take turns.
  class Use {
   public:
    Use(Variables& variables, const Program& program);
    Use(const Use&) = delete;
    Use& operator=(const Use&) = delete;
    ~Use();

    /// Puts the variables in their places among the graph's inputs.
    void fill(std::span<Tensor> operands);
    /// Takes the new values out of the graph's results.
    void take(std::vector<Tensor>& results);
    PendingUpdates& pending_updates() { return pending_; }
    void commit();

   private:
    std::string_view name_of(size_t result) const;
    void choose_memory();
    Spare switch_blocks(Update& update, Slot& slot);
    void apply_updates();

    Variables& variables_;
    const Program& program_;
    std::unique_lock<std::mutex> turn_;
    std::map<std::string_view, std::optional<Tensor>> written_;
    PendingUpdates pending_;
    std::map<std::string_view, Spare> spares_;
    bool is_reader_ = false;
  };

  /// Lets go of the copies on GPUs that have failed. False if there were none.
  bool forget_lost_copies();

 private:
  Slot& slot(std::string_view name);
  static void require_value(const Slot& slot);
  static void repair(Slot& slot);
  static const Tensor& host_value(Slot& slot);
  static void store(Slot& slot, std::optional<Tensor> value);

  std::mutex turn_mutex_;
  std::mutex mutex_;  // of the slots' values
  std::map<std::string_view, Slot> slots_;
  int readers_ = 0;  // the calls that hold some of those values
};

}  // namespace brz
