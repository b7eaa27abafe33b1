#include "braze/tensor.h"

#include <algorithm>

#include "ir/origin.h"
#include "ir/strings.h"
#include "ir/text/names.h"
#include "runtime/cuda/caller_memory.h"
#include "session/boundary.h"

namespace braze {
namespace {

void check_shape(const std::vector<int64_t>& shape) {
  if (std::ranges::any_of(shape, [](int64_t size) { return size < 0; })) {
    brz::fail_invalid("a tensor's sizes cannot be negative, as in [{}]", brz::join(shape));
  }
}

void check_numeric(DType dtype) {
  if (dtype < DType::boolean || dtype > DType::string) {
    brz::fail_invalid("there is no element type {}", static_cast<int>(dtype));
  }
  if (dtype == DType::string) brz::fail_invalid("strings are made by Tensor::from_strings");
}

std::string element_text(const brz::Tensor& tensor, int64_t position) {
  if (tensor.dtype() == brz::DType::string) return brz::quote(text_at(tensor, position));
  if (is_float(tensor.dtype()) || is_narrow(tensor.dtype()))
    return fmt::format("{:.6g}", tensor.double_at(position));
  const int64_t value = tensor.int_at(position);
  if (tensor.dtype() == brz::DType::boolean) return value != 0 ? "true" : "false";
  if (is_unsigned(tensor.dtype())) return std::to_string(static_cast<uint64_t>(value));
  return std::to_string(value);
}

}  // namespace

std::string_view to_string(DType dtype) { return to_string(brz::to_internal(dtype)); }

Tensor Tensor::allocate(DType dtype, std::vector<int64_t> shape) {
  return brz::with_public_errors([&] {
    check_numeric(dtype);
    check_shape(shape);
    return TensorAccess::wrap(brz::Tensor::allocate(brz::to_internal(dtype), std::move(shape)));
  });
}

Tensor Tensor::borrow(DType dtype, std::vector<int64_t> shape, const void* data,
                      std::shared_ptr<const void> owner) {
  if (std::ranges::find(shape, 0) != shape.end()) return allocate(dtype, std::move(shape));
  return brz::with_public_errors([&] {
    check_numeric(dtype);
    check_shape(shape);
    if (data == nullptr) brz::fail_invalid("a tensor that has elements cannot borrow null");
    return TensorAccess::wrap(
        brz::Tensor::borrow(brz::to_internal(dtype), std::move(shape), data, std::move(owner)));
  });
}

Tensor Tensor::borrow_on(std::string_view device, DType dtype, std::vector<int64_t> shape,
                         const void* data, std::shared_ptr<const void> owner) {
  Tensor checked = borrow(dtype, std::move(shape), data, std::move(owner));
  if (device == "cpu") return checked;
  return brz::with_public_errors([&] {
    const brz::Tensor& value = TensorAccess::unwrap(checked);
    const int gpu = brz::parse_device(device).value_or(brz::Device()).index;
    if (gpu < 0) brz::fail_invalid("a tensor's device is cpu or cuda:N, not '{}'", device);
    if (reinterpret_cast<uintptr_t>(value.data()) % byte_width(value.dtype()) != 0) {
      brz::fail_invalid("the address of {} on {} must be a multiple of {}", value.type(), device,
                        byte_width(value.dtype()));
    }
    return TensorAccess::wrap(
        brz::cuda::borrow_on_gpu(gpu, value.dtype(), value.dims(), data, value.owner()));
  });
}

Tensor Tensor::from_strings(std::vector<int64_t> shape, std::vector<std::string> strings) {
  return brz::with_public_errors([&] {
    check_shape(shape);
    return TensorAccess::wrap(brz::string_tensor(std::move(shape), std::move(strings)));
  });
}

std::string Tensor::device() const {
  const int gpu = brz::cuda::callers_gpu(impl_->value);
  return gpu < 0 ? "cpu" : to_string(brz::Device::cuda(gpu));
}

DType Tensor::dtype() const { return brz::to_public(impl_->value.dtype()); }
const std::vector<int64_t>& Tensor::shape() const { return impl_->value.dims(); }
int64_t Tensor::element_count() const { return impl_->value.count(); }
int64_t Tensor::byte_count() const { return impl_->value.bytes(); }
void* Tensor::data() const { return impl_->value.data(); }

std::string_view Tensor::string_at(int64_t position) const {
  if (dtype() != DType::string || position < 0 || position >= element_count()) {
    throw Error(ErrorKind::invalid,
                fmt::format("{} has no string at position {}", impl_->value.type(), position));
  }
  return text_at(impl_->value, position);
}

void* Tensor::data_of(DType expected) const {
  if (dtype() != expected) {
    throw Error(ErrorKind::invalid, fmt::format("the tensor is {}, so its elements are not {}",
                                                impl_->value.type(), to_string(expected)));
  }
  if (brz::cuda::callers_gpu(impl_->value) >= 0) {
    throw Error(ErrorKind::invalid,
                fmt::format("the tensor is on {}, so the host cannot read it", device()));
  }
  return data();
}

std::string to_string(const Tensor& tensor) {
  constexpr int64_t kShownElements = 10;
  const brz::Tensor& value = TensorAccess::unwrap(tensor);
  if (tensor.device() != "cpu") return fmt::format("{} on {}", value.type(), tensor.device());
  std::string elements;
  for (int64_t position = 0; position < std::min(value.count(), kShownElements); ++position) {
    elements += (position == 0 ? "" : ", ") + element_text(value, position);
  }
  if (value.count() > kShownElements) elements += ", ...";
  return fmt::format("{} = {}", value.type(), value.rank() == 0 ? elements : "[" + elements + "]");
}

}  // namespace braze
