// Makes each exit handler of the library first stop the compiles in the background.
//
// One handler of our own would not do. Handlers run last to first, and LLVM registers the
// destructors of static variables while it compiles, so those would run under its feet. The linker
// sends all of the library's registrations here, with `--wrap=__cxa_atexit`.
#include <atomic>
#include <memory>
#include <new>

#include "support/background.h"
#include "toolchain/tools.h"

namespace {

std::atomic<bool> are_skipped = false;

struct Handler {
  void (*function)(void*);
  void* argument;
};

void stop_and_run(void* registered) {
  const std::unique_ptr<Handler> handler(static_cast<Handler*>(registered));
  brz::Background::shut_down();
  if (!are_skipped) handler->function(handler->argument);
}

}  // namespace

void braze::tools::skip_exit_handlers() { are_skipped = true; }

extern "C" int __real___cxa_atexit(void (*function)(void*), void* argument, void* library);

extern "C" int __wrap___cxa_atexit(void (*function)(void*), void* argument, void* library) {
  auto* handler = new (std::nothrow) Handler{function, argument};
  return handler == nullptr ? -1 : __real___cxa_atexit(stop_and_run, handler, library);
}
