// Converts between the public types and the internal ones, which are free to change.
#pragma once

#include "braze/error.h"
#include "braze/tensor.h"
#include "ir/tensor.h"
#include "support/machine/float_modes.h"
#include "support/machine/memory_limit.h"

namespace braze {

struct Tensor::Impl {
  brz::Tensor value;
};

struct TensorAccess {
  static Tensor wrap(brz::Tensor value) {
    return Tensor(std::make_shared<const Tensor::Impl>(Tensor::Impl{std::move(value)}));
  }
  static const brz::Tensor& unwrap(const Tensor& tensor) { return tensor.impl_->value; }
};

}  // namespace braze

namespace brz {

static_assert(static_cast<int>(braze::DType::string) == static_cast<int>(DType::string));
inline braze::DType to_public(DType dtype) { return static_cast<braze::DType>(dtype); }
inline DType to_internal(braze::DType dtype) { return static_cast<DType>(dtype); }

static_assert(static_cast<int>(braze::ErrorKind::interrupted) ==
              static_cast<int>(ErrorKind::interrupted));

/// The result of `body`, whose internal errors leave as public ones. It runs in the default
/// floating-point modes, and so do the threads that it starts.
template <class Body>
auto with_public_errors(const Body& body) {
  const DefaultFloatModes modes;
  try {
    return body();
  } catch (const Error& error) {
    throw braze::Error(static_cast<braze::ErrorKind>(error.kind()), error.what());
  } catch (const MemoryLimitExceeded& error) {
    throw braze::Error(braze::ErrorKind::memory_limit, error.what());
  }
}

}  // namespace brz
