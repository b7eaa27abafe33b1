#include "python/native/gil.h"

#include <atomic>

#include <unistd.h>

#include "toolchain/tools.h"

namespace brz {
namespace {

std::atomic<int> threads_without_gil = 0;

void take_gil(PyThreadState* thread) {
  call_python([&] { PyEval_RestoreThread(thread); });
}

}  // namespace

void sleep_until_exit() {
  while (true) pause();
}

WithoutGil::WithoutGil() {
  ++threads_without_gil;
  thread_ = PyEval_SaveThread();
}

WithoutGil::~WithoutGil() {
  take_gil(thread_);
  --threads_without_gil;
}

WithoutGil::Pause::Pause(const WithoutGil& outer) { take_gil(outer.thread_); }

void protect_threads_at_exit() {
  Py_AtExit([] {
    if (threads_without_gil > 0) braze::tools::skip_exit_handlers();
  });
}

}  // namespace brz
