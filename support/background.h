// Work on a thread of its own, which is never running when the process forks or exits.
#pragma once

#include <atomic>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>

namespace brz {

/// Runs jobs one after another. Many threads may use it at once.
class Background {
 public:
  /// A job must call `poll` often, which throws to stop it, and throw nothing else. A job that was
  /// stopped is begun anew by `resume`.
  using Job = std::function<void(const std::function<void()>& poll)>;
  /// What `poll` throws. No handler of errors takes it for one.
  struct Stop {};

  Background();
  /// Stops the running job, and drops the others.
  ~Background();

  void add(Job job);
  /// Goes on with the jobs that a fork has stopped. It is cheap if there are none.
  void resume();

  /// Whether a job is calling.
  static bool is_this_thread();
  /// Stops all work of the process for good.
  static void shut_down();

 private:
  struct Registry;
  static Registry& registry();

  // `start` and `join` need the registry's lock.
  void start();
  void join();
  void work();

  std::mutex mutex_;
  std::deque<Job> jobs_;  // the running one first
  std::atomic<bool> working_ = false;
  std::atomic<bool> stopping_ = false;
  std::thread thread_;
};

}  // namespace brz
