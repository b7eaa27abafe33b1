#include "python/native/torch_tensors.h"

#include <algorithm>
#include <bit>

#include <nanobind/ndarray.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/vector.h>

#include "python/native/dlpack.h"
#include "python/native/gil.h"

namespace nb = nanobind;

namespace brz {
namespace {

using braze::DType;

nb::object interned(const char* name) { return nb::steal(PyUnicode_InternFromString(name)); }

braze::Tensor from_number(nb::handle number, DType dtype) {
  const auto holding = [&](auto value) {
    const auto kept = std::make_shared<decltype(value)>(value);
    return braze::Tensor::borrow(dtype, {}, kept.get(), kept);
  };
  if (dtype == DType::boolean) return holding(nb::cast<bool>(number));
  return dtype == DType::f64 ? holding(nb::cast<double>(number))
                             : holding(nb::cast<int64_t>(number));
}

nb::object to_capsule(braze::Tensor tensor, const std::vector<int64_t>& order) {
  std::vector<size_t> shape(order.size());
  std::vector<int64_t> strides(order.size());
  int64_t stride = 1;
  for (size_t i = order.size(); i-- > 0;) {
    shape[order[i]] = tensor.shape()[i];
    strides[order[i]] = stride;
    stride *= std::max<int64_t>(tensor.shape()[i], 1);
  }
  const SharedType& type = *std::ranges::find(kSharedTypes, tensor.dtype(), &SharedType::dtype);
  void* data = tensor.data();
  const nb::capsule owner(new braze::Tensor(std::move(tensor)),
                          [](void* kept) noexcept { delete static_cast<braze::Tensor*>(kept); });
  return nb::ndarray<>(data, shape.size(), shape.data(), owner, strides.data(),
                       {type.code, type.bits, 1}, nb::device::cpu::value)
      .cast();
}

}  // namespace

TorchPorts::TorchPorts(std::vector<Port> inputs, std::vector<Port> outputs, nb::object arrange,
                       nb::object adopt)
    : inputs_(std::move(inputs)),
      outputs_(std::move(outputs)),
      arrange_(std::move(arrange)),
      adopt_(std::move(adopt)),
      dtype_(interned("dtype")),
      is_cpu_(interned("is_cpu")),
      shape_(interned("shape")),
      stride_(interned("stride")),
      data_ptr_(interned("data_ptr")) {}

/// Nothing unless it is dense in the port's order.
std::optional<braze::Tensor> TorchPorts::in_place(nb::handle tensor, const Port& port,
                                                  DType dtype) const {
  const auto& [expected, order] = port;
  const auto sizes = nb::borrow<nb::tuple>(nb::getattr(tensor, shape_));
  if (sizes.size() != order.size() || !nb::getattr(tensor, dtype_).is(expected) ||
      !nb::cast<bool>(nb::getattr(tensor, is_cpu_))) {
    return std::nullopt;
  }
  const auto strides = nb::borrow<nb::tuple>(tensor.attr(stride_)());
  std::vector<int64_t> shape(order.size());
  int64_t count = 1;
  bool is_dense = true;
  for (size_t i = order.size(); i-- > 0;) {
    shape[i] = nb::cast<int64_t>(sizes[order[i]]);
    is_dense = is_dense && (shape[i] == 1 || nb::cast<int64_t>(strides[order[i]]) == count);
    count *= shape[i];
  }
  const auto address = nb::cast<uintptr_t>(tensor.attr(data_ptr_)());
  // PyTorch gives some tensors of zeros no memory.
  if (count > 0 && (!is_dense || address == 0)) return std::nullopt;
  return braze::Tensor::borrow(dtype, std::move(shape), std::bit_cast<const void*>(address));
}

TorchPorts::Loan TorchPorts::borrow(const braze::Session& session, const nb::tuple& inputs,
                                    const nb::list& outputs) const {
  Loan loan;
  loan.inputs.reserve(inputs_.size());
  for (size_t i = 0; i < inputs_.size(); ++i) {
    const braze::Port& port = session.inputs().at(i);
    const nb::object given = inputs[i];
    std::optional<braze::Tensor> tensor = inputs_[i].first.is_none()
                                              ? from_number(given, *port.dtype)
                                              : in_place(given, inputs_[i], *port.dtype);
    if (!tensor) {
      loan.kept_alive.push_back(
          call_python([&] { return arrange_(given, inputs_[i].first, inputs_[i].second); }));
      tensor = in_place(loan.kept_alive.back(), inputs_[i], *port.dtype);
    }
    loan.inputs.push_back({port.name, std::move(tensor.value())});
  }
  loan.outputs.resize(outputs_.size());
  for (size_t i = 0; i < outputs_.size(); ++i) {
    if (!outputs[i].is_none())
      loan.outputs[i] = in_place(outputs[i], outputs_[i], *session.outputs().at(i).dtype).value();
  }
  return loan;
}

void TorchPorts::add_results(Loan& loan, nb::list& outputs) const {
  for (size_t i = 0; i < outputs_.size(); ++i) {
    if (!outputs[i].is_none()) continue;
    const nb::object capsule = to_capsule(std::move(*loan.outputs[i]), outputs_[i].second);
    outputs[i] = call_python([&] { return adopt_(capsule); });
  }
}

void bind_torch_ports(nb::module_& module) {
  using Ports = std::vector<TorchPorts::Port>;
  nb::class_<TorchPorts>(module, "TorchPorts")
      .def(nb::init<Ports, Ports, nb::object, nb::object>());
}

}  // namespace brz
