#include "python/native/torch_tensors.h"

#include <algorithm>
#include <array>

#include <nanobind/ndarray.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/vector.h>

#include "braze/error.h"
#include "python/native/dlpack.h"
#include "python/native/gil.h"

namespace nb = nanobind;

namespace brz {

/// DLPack's `DLPackExchangeAPI`, as far as it is used.
struct ExchangeTable {
  uint32_t major_version;
  uint32_t minor_version;
  const ExchangeTable* earlier;
  std::array<void*, 3> for_owned_tensors;
  /// Gives 0, or else sets Python's error. The description borrows from the tensor.
  int (*describe)(PyObject* tensor, nb::dlpack::dltensor* description);
};

namespace {

using braze::DType;

const ExchangeTable& table_in(const nb::capsule& capsule) {
  const auto* table = static_cast<const ExchangeTable*>(capsule.data());
  while (table != nullptr && table->major_version != 1) table = table->earlier;
  if (table == nullptr || table->describe == nullptr)
    throw braze::Error(braze::ErrorKind::unsupported, "this PyTorch lacks version 1 of DLPack");
  return *table;
}

const SharedType& shared_type(DType dtype) {
  return *std::ranges::find(kSharedTypes, dtype, &SharedType::dtype);
}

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
  const SharedType& type = shared_type(tensor.dtype());
  void* data = tensor.data();
  const nb::capsule owner(new braze::Tensor(std::move(tensor)),
                          [](void* kept) noexcept { delete static_cast<braze::Tensor*>(kept); });
  return nb::ndarray<>(data, shape.size(), shape.data(), owner, strides.data(),
                       {type.code, type.bits, 1}, nb::device::cpu::value)
      .cast();
}

}  // namespace

TorchPorts::TorchPorts(std::vector<Port> inputs, std::vector<Port> variables,
                       std::vector<Port> outputs, const nb::capsule& exchange, nb::object arrange,
                       nb::object adopt)
    : inputs_(std::move(inputs)),
      variables_(std::move(variables)),
      outputs_(std::move(outputs)),
      arrange_(std::move(arrange)),
      adopt_(std::move(adopt)),
      exchange_(table_in(exchange)) {}

/// Nothing unless it is dense in the port's order.
std::optional<braze::Tensor> TorchPorts::in_place(nb::handle tensor, const Port& port,
                                                  DType dtype) const {
  const std::vector<int64_t>& order = port.second;
  nb::dlpack::dltensor given;
  if (exchange_.describe(tensor.ptr(), &given) != 0) {
    // It has no plain memory. Copying it either works, or raises the error that fits.
    PyErr_Clear();
    return std::nullopt;
  }
  const SharedType& type = shared_type(dtype);
  if (given.ndim != std::ssize(order) || given.device.device_type != nb::device::cpu::value ||
      given.dtype != nb::dlpack::dtype{type.code, type.bits, 1}) {
    return std::nullopt;
  }
  std::vector<int64_t> shape(order.size());
  int64_t count = 1;
  bool is_dense = true;
  for (size_t i = order.size(); i-- > 0;) {
    shape[i] = given.shape[order[i]];
    is_dense = is_dense && (shape[i] == 1 || given.strides[order[i]] == count);
    count *= shape[i];
  }
  // PyTorch gives some tensors of zeros no memory.
  if (count > 0 && (!is_dense || given.data == nullptr)) return std::nullopt;
  return braze::Tensor::borrow(dtype, std::move(shape),
                               static_cast<const std::byte*>(given.data) + given.byte_offset);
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
  for (size_t i = 0; i < variables_.size(); ++i) {
    std::optional<braze::Tensor> tensor =
        in_place(inputs[inputs_.size() + i], variables_[i], *session.variables().at(i).dtype);
    if (!tensor) {
      throw braze::Error(braze::ErrorKind::invalid,
                         "a tensor that the graph writes to does not lie as it was traced");
    }
    loan.variables.push_back(std::move(*tensor));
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
      .def(nb::init<Ports, Ports, Ports, const nb::capsule&, nb::object, nb::object>());
}

}  // namespace brz
