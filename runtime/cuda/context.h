// A GPU's primary context, through which every call about that GPU goes.
#pragma once

#include <memory>
#include <string>

#include "runtime/cuda/driver.h"

namespace brz::cuda {

class Context {
 public:
  /// Retains the context into `retained`, unless that holds it already.
  Context(std::shared_ptr<Driver> driver, int gpu, ContextHandle& retained);
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;

  /// Makes the context current on this thread, and then restores the host program's. Throws if the
  /// GPU is not usable. Within another scope of the same context, it makes no driver call.
  class Scope {
   public:
    explicit Scope(const Context& context);
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope();

   private:
    const Context& context_;
    const Context* outer_;
  };

  int gpu() const { return gpu_; }
  const GpuInfo& info() const { return driver_->gpus()[gpu_]; }
  ContextHandle handle() const { return handle_; }
  bool is_usable() const { return driver_->is_usable(gpu_); }
  void require_usable() const;
  void lose(const std::string& cause) const { driver_->lose(gpu_, cause); }

  template <class Signature>
  bool has(Function<Signature> Api::* member) const {
    return (driver_->api().*member).address != nullptr;
  }

  /// Calls the driver. A sticky error puts the GPU out of use.
  template <class Signature, class... Arguments>
  Result attempt(Function<Signature> Api::* member, Arguments... arguments) const {
    const Function<Signature>& function = driver_->api().*member;
    const Result result = function.address(arguments...);
    if (is_sticky(result) && is_usable()) lose(driver_->describe(function.name, result));
    return result;
  }

  /// The same, but any error is thrown as a Failure.
  template <class Signature, class... Arguments>
  void call(Function<Signature> Api::* member, Arguments... arguments) const {
    const Result result = attempt(member, arguments...);
    if (result != kSuccess) throw Failure(describe(member, result));
  }

  template <class Signature>
  std::string describe(Function<Signature> Api::* member, Result result) const {
    return driver_->describe((driver_->api().*member).name, result) +
           " on cuda:" + std::to_string(gpu_);
  }

  /// A call for cleaning up, which ignores failure: the process's end frees what is left.
  template <class Signature, class... Handle>
  void release(Function<Signature> Api::* member, Handle... handle) const {
    try {
      const Scope scope(*this);
      attempt(member, handle...);
    } catch (const Failure&) {
      return;
    }
  }

 private:
  std::shared_ptr<Driver> driver_;
  int gpu_;
  ContextHandle handle_ = nullptr;
};

/// Owns one of the driver's objects. `Destroy` is the member of Api that ends it.
template <class Handle, auto Destroy>
class Owned {
 public:
  explicit Owned(const Context& context) : context_(context) {}
  Owned(const Owned&) = delete;
  Owned& operator=(const Owned&) = delete;
  ~Owned() {
    if (handle_ != nullptr) context_.release(Destroy, handle_);
  }

  Handle get() const { return handle_; }
  /// For the call that creates the object.
  Handle* receive() { return &handle_; }

 private:
  const Context& context_;
  Handle handle_ = nullptr;
};

}  // namespace brz::cuda
