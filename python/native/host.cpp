#include "python/native/host.h"

#include <algorithm>
#include <array>

#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "python/native/arrays.h"
#include "python/native/gil.h"

namespace nb = nanobind;

namespace brz {
namespace {

constexpr std::array kOperandKinds = {"tensor", "foreign", "complex", "variable"};

braze::Tensor copy_of(nb::handle array) {
  nb::object kept = nb::borrow(array);
  braze::Tensor borrowed = borrow_array(kept, "result");
  if (borrowed.dtype() == braze::DType::string) return borrowed;
  braze::Tensor copy = braze::Tensor::allocate(borrowed.dtype(), borrowed.shape());
  std::copy_n(static_cast<const std::byte*>(borrowed.data()), borrowed.byte_count(),
              static_cast<std::byte*>(copy.data()));
  return copy;
}

Host::Plan plan(nb::handle host, const Host::Request& request) {
  nb::list kinds;
  for (const Host::Operand kind : request.operands)
    kinds.append(kOperandKinds.at(static_cast<size_t>(kind)));
  const auto bytes = [](std::string_view text) { return nb::bytes(text.data(), text.size()); };
  const nb::object answer =
      host.attr("plan")(bytes(request.name), bytes(request.node), kinds, bytes(request.reason));
  Host::Plan planned{nb::cast<int64_t>(answer[0])};
  for (const nb::handle result : answer[1]) {
    Host::Result& type = planned.results.emplace_back();
    if (result.is_none()) continue;
    type = {static_cast<DType>(copy_of(result[0]).dtype()), nb::cast<Ints>(result[1])};
  }
  return planned;
}

std::vector<braze::Tensor> call(nb::handle host, int64_t function,
                                std::vector<braze::Tensor> operands) {
  nb::list arrays;
  for (braze::Tensor& operand : operands) arrays.append(to_array(std::move(operand)));
  const nb::object answer = host.attr("call")(function, arrays);
  std::vector<braze::Tensor> results;
  for (const nb::handle result : answer) results.push_back(copy_of(result));
  return results;
}

}  // namespace

braze::tools::HostProgram python_host(nb::handle reference) {
  const auto with_host = [reference](const auto& body) {
    return call_python([&] {
      const nb::gil_scoped_acquire gil;
      return body(reference());
    });
  };
  return {
      .takes_ops = nb::cast<bool>(reference().attr("takes_ops")),
      .plan =
          [with_host](const Host::Request& request) {
            return with_host([&](const nb::object& host) { return plan(host, request); });
          },
      .call =
          [with_host](int64_t function, std::vector<braze::Tensor> operands) {
            return with_host(
                [&](const nb::object& host) { return call(host, function, std::move(operands)); });
          },
  };
}

}  // namespace brz
