#include "compiler/llvm/codegen_queue.h"

#include <chrono>
#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>

#include <llvm/Support/ErrorHandling.h>
#include <unistd.h>

namespace brz {
namespace {

/// What a compile thread does before it is parked.
thread_local std::function<void(const char*)> report_fatal_error;

void on_fatal_error(void* /*data*/, const char* reason, bool /*wants_crash_report*/) {
  if (report_fatal_error) report_fatal_error(reason);
  while (true) pause();
}

}  // namespace

class CodegenQueue::Shared {
 public:
  Shared(HostTarget target, int threads) : target_(std::move(target)), threads_(threads) {}

  size_t submit(CodegenJob job) {
    const std::scoped_lock lock(mutex_);
    tasks_.push_back({std::move(job)});
    start_worker_if_needed();
    changed_.notify_all();
    return tasks_.size() - 1;
  }

  /// Waits a little for the last job to start, and tells whether there is no need to wait more.
  bool await_last_start() {
    std::unique_lock lock(mutex_);
    return changed_.wait_for(lock, std::chrono::milliseconds(5),
                             [&] { return started_ == tasks_.size() || living_ == 0; });
  }

  size_t started() {
    const std::scoped_lock lock(mutex_);
    return started_;
  }

  /// Waits for the jobs that have started, and for the others too unless they are dropped.
  std::vector<CodegenResult> close(bool drop_waiting) {
    std::unique_lock lock(mutex_);
    if (drop_waiting) tasks_.resize(started_);
    closed_ = true;
    changed_.notify_all();
    changed_.wait(lock, [&] { return living_ == 0; });
    lock.unlock();
    for (std::thread& worker : workers_) {
      if (worker.joinable()) worker.join();
    }
    std::vector<CodegenResult> results;
    for (; started_ < tasks_.size(); ++started_)
      fail(tasks_[started_], "no thread could be started");
    for (Task& task : tasks_) results.push_back(std::move(task.result));
    tasks_.clear();
    started_ = 0;
    return results;
  }

 private:
  struct Task {
    CodegenJob job;
    CodegenResult result;
  };

  static void fail(Task& task, std::string_view cause) {
    // LLVM follows the cause with a dump of its nodes.
    task.result.image = {.name = task.job.name,
                         .failure = std::string(cause.substr(0, cause.find('\n')))};
  }

  void start_worker_if_needed() {
    if (living_ >= threads_ || started_ == tasks_.size()) return;
    try {
      workers_.emplace_back([this, index = workers_.size()] { work(index); });
      ++living_;
    } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): `close` reports it
    }
  }

  Task* next_task() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return closed_ || started_ < tasks_.size(); });
    if (started_ < tasks_.size()) return &tasks_[started_++];
    --living_;
    changed_.notify_all();
    return nullptr;
  }

  void work(size_t index) {
    std::optional<Codegen> codegen;
    while (Task* task = next_task()) {
      report_fatal_error = [&](const char* reason) {
        const std::scoped_lock lock(mutex_);
        fail(*task, std::string("fatal error in LLVM: ") + reason);
        workers_[index].detach();
        --living_;
        start_worker_if_needed();
        changed_.notify_all();
      };
      try {
        if (!codegen) codegen.emplace(target_);
        codegen->compile(task->job, task->result);
      } catch (const std::exception& error) {
        fail(*task, error.what());
      }
      task->job.function = {};
    }
  }

  const HostTarget target_;
  const int threads_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Task> tasks_;
  std::deque<std::thread> workers_;
  size_t started_ = 0;
  int living_ = 0;
  bool closed_ = false;
};

CodegenQueue::CodegenQueue(const HostTarget& target, int threads)
    : shared_(std::make_unique<Shared>(target, threads)) {
  static std::once_flag once;
  std::call_once(once, [] {
    llvm::install_fatal_error_handler(on_fatal_error);
    llvm::install_bad_alloc_error_handler(on_fatal_error);
  });
}

CodegenQueue::~CodegenQueue() { shared_->close(true); }

size_t CodegenQueue::submit(CodegenJob job) { return shared_->submit(std::move(job)); }

std::vector<CodegenResult> CodegenQueue::finish(const std::function<void(size_t)>& poll) {
  while (poll && !shared_->await_last_start()) poll(shared_->started());
  return shared_->close(false);
}

}  // namespace brz
