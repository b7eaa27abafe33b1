#include "runtime/cuda/context.h"

namespace brz::cuda {
namespace {

/// The context of this thread's innermost Scope, or null.
const Context*& current_context() {
  thread_local const Context* context = nullptr;
  return context;
}

}  // namespace

Context::Context(std::shared_ptr<Driver> driver, int gpu, ContextHandle& retained)
    : driver_(std::move(driver)), gpu_(gpu), handle_(retained) {
  require_usable();
  if (handle_ == nullptr) call(&Api::retain_context, &handle_, info().handle);
  retained = handle_;
}

void Context::require_usable() const {
  if (!is_usable()) throw Failure(driver_->why_unusable(gpu_));
}

Context::Scope::Scope(const Context& context) : context_(context), outer_(current_context()) {
  context.require_usable();
  if (outer_ != &context) context.call(&Api::push_context, context.handle_);
  current_context() = &context;
}

Context::Scope::~Scope() {
  current_context() = outer_;
  if (outer_ == &context_ || !Driver::may_be_called()) return;
  ContextHandle popped = nullptr;
  // A sticky error is recorded, and thrown by the next call. Any other means that there is no
  // context left to pop.
  context_.attempt(&Api::pop_context, &popped);
}

}  // namespace brz::cuda
