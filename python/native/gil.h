// Giving up the GIL in a way that survives the end of the interpreter.
//
// Once Python is finalizing, it ends each daemon thread that asks for the GIL with pthread_exit.
// That unwinds the stack, and aborts the process at the first destructor or `noexcept` function.
// Such a thread sleeps here until the process exits, as Python 3.14 has it do.
#pragma once

#include <cxxabi.h>
#include <nanobind/nanobind.h>

namespace brz {

[[noreturn]] void sleep_until_exit();

/// The result of `body`, which runs Python code or NumPy's, and so may lose the GIL for a while.
template <class Body>
auto call_python(const Body& body) {
  try {
    return body();
  } catch (const abi::__forced_unwind&) {
    sleep_until_exit();
  }
}

/// Releases the GIL for as long as it lives.
class WithoutGil {
 public:
  WithoutGil();
  WithoutGil(const WithoutGil&) = delete;
  WithoutGil& operator=(const WithoutGil&) = delete;
  ~WithoutGil();

  /// Holds the GIL again for as long as it lives.
  class Pause {
   public:
    explicit Pause(const WithoutGil& outer);
    Pause(const Pause&) = delete;
    Pause& operator=(const Pause&) = delete;
    ~Pause() { PyEval_SaveThread(); }
  };

 private:
  PyThreadState* thread_;
};

/// Keeps the library whole at exit for the threads that are then still in it.
void protect_threads_at_exit();

}  // namespace brz
