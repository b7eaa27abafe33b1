#include "support/background.h"

#include <set>
#include <system_error>

#include <pthread.h>

#include "support/machine/float_modes.h"

namespace brz {
namespace {

thread_local bool is_worker = false;

}  // namespace

struct Background::Registry {
  Registry() {
    // A child would inherit the locks that a job holds, in LLVM too, without the thread. A job's
    // own fork, which the CUDA driver may make, leads only to another program.
    const auto unlock = [] {
      if (!is_worker) registry().mutex.unlock();
    };
    const auto lock_and_stop = [] {
      if (is_worker) return;
      registry().mutex.lock();
      registry().stop_all();
    };
    pthread_atfork(lock_and_stop, unlock, unlock);
  }

  void stop_all() const {
    for (Background* member : members) member->stopping_ = true;
    for (Background* member : members) member->join();
  }

  std::mutex mutex;
  std::set<Background*> members;
  bool is_shut_down = false;
};

Background::Registry& Background::registry() {
  // Never destroyed: a session in a static variable may outlive any other.
  static auto* const registry = new Registry;
  return *registry;
}

Background::Background() {
  const std::scoped_lock lock(registry().mutex);
  registry().members.insert(this);
}

Background::~Background() {
  stopping_ = true;
  const std::scoped_lock lock(registry().mutex);
  join();
  registry().members.erase(this);
}

void Background::add(Job job) {
  const std::scoped_lock lock(registry().mutex);
  {
    const std::scoped_lock jobs_lock(mutex_);
    jobs_.push_back(std::move(job));
  }
  start();
}

void Background::resume() {
  if (working_) return;
  const std::scoped_lock lock(registry().mutex);
  start();
}

void Background::start() {
  const std::scoped_lock lock(mutex_);
  if (working_ || jobs_.empty() || registry().is_shut_down) return;
  join();
  stopping_ = false;
  try {
    thread_ = std::thread([this] { work(); });
    working_ = true;
  } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): `resume` tries again
  }
}

void Background::join() {
  if (thread_.joinable()) thread_.join();
}

void Background::work() {
  is_worker = true;
  const DefaultFloatModes modes;
  const std::function<void()> poll = [this] {
    if (stopping_) throw Stop();
  };
  std::unique_lock lock(mutex_);
  while (!jobs_.empty() && !stopping_) {
    const Job& job = jobs_.front();
    lock.unlock();
    try {
      job(poll);
      lock.lock();
      jobs_.pop_front();
    } catch (const Stop&) {
      lock.lock();
    }
  }
  working_ = false;
}

bool Background::is_this_thread() { return is_worker; }

void Background::shut_down() {
  const std::scoped_lock lock(registry().mutex);
  registry().is_shut_down = true;
  registry().stop_all();
}

}  // namespace brz
