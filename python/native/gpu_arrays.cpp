#include "python/native/gpu_arrays.h"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <string>
#include <vector>

#include <nanobind/ndarray.h>
#include <nanobind/stl/vector.h>

#include "api/gpu_tensors.h"
#include "python/native/arrays.h"
#include "python/native/dlpack.h"
#include "python/native/gil.h"

namespace nb = nanobind;

namespace brz {
namespace {

using braze::DType;

using Foreign = nb::ndarray<nb::ro, nb::device::cuda>;

[[noreturn]] void refuse(const std::string& why) { throw nb::buffer_error(why.c_str()); }

DType element_type(const Foreign& foreign) {
  const nb::dlpack::dtype given = foreign.dtype();
  const auto* found = std::ranges::find_if(kSharedTypes, [&](const SharedType& type) {
    return type.code == given.code && type.bits == given.bits && given.lanes == 1;
  });
  if (found != kSharedTypes.end()) return found->dtype;
  refuse("Braze has no element type for DLPack's code " + std::to_string(given.code) + " with " +
         std::to_string(given.bits * given.lanes) + " bits");
}

void require_row_major(const Foreign& foreign) {
  int64_t stride = 1;
  for (size_t axis = foreign.ndim(); axis-- > 0 && foreign.size() > 0;) {
    if (foreign.shape(axis) > 1 && foreign.stride(axis) != stride) {
      refuse(
          "a tensor on a GPU must be contiguous and row-major\n  copy it first, as with "
          "PyTorch's .contiguous()");
    }
    stride *= static_cast<int64_t>(foreign.shape(axis));
  }
}

/// `ordinal` is the driver's number for the producer's GPU.
GpuTensor borrow(nb::handle producer, int ordinal) {
  struct Loan {
    braze::tools::GpuEntrance entrance;
    Foreign foreign;
  };
  const auto loan = std::make_shared<Loan>(Loan{braze::tools::GpuEntrance(ordinal)});
  const nb::object capsule = call_python(
      [&] { return producer.attr("__dlpack__")(nb::arg("stream") = loan->entrance.stream()); });
  loan->entrance.note_arrival();
  Foreign& foreign = loan->foreign;
  if (!nb::try_cast(capsule, foreign, false) || foreign.device_id() != ordinal)
    refuse("its __dlpack__ gives no tensor on the GPU that its __dlpack_device__ names");
  require_row_major(foreign);
  const int gpu = loan->entrance.gpu();
  return {braze::Tensor::borrow_on("cuda:" + std::to_string(gpu), element_type(foreign),
                                   {foreign.shape_ptr(), foreign.shape_ptr() + foreign.ndim()},
                                   foreign.data(), loan),
          gpu};
}

nb::object to_capsule(const GpuTensor& self, intptr_t stream) {
  const braze::Tensor& tensor = self.tensor;
  const auto* type = std::ranges::find(kSharedTypes, tensor.dtype(), &SharedType::dtype);
  if (type == kSharedTypes.end()) {
    refuse("DLPack packs " + std::string(to_string(tensor.dtype())) +
           " values, and Braze gives each a byte");
  }
  if (stream > 0) braze::tools::note_reader(tensor, stream);
  const std::vector<size_t> shape(tensor.shape().begin(), tensor.shape().end());
  const nb::capsule owner(new braze::Tensor(tensor),
                          [](void* kept) noexcept { delete static_cast<braze::Tensor*>(kept); });
  return nb::ndarray<>(tensor.element_count() > 0 ? tensor.data() : nullptr, shape.size(),
                       shape.data(), owner, nullptr, {type->code, type->bits, 1},
                       nb::device::cuda::value, braze::tools::ordinal_of(self.gpu))
      .cast();
}

nb::object to_numpy(const GpuTensor& self) {
  const auto download = [&] {
    const WithoutGil without_gil;
    return braze::tools::copy_to_host(self.tensor);
  };
  return to_array(download());
}

/// Memory at an address, with the element type of the array `like`. It keeps `owner` alive.
GpuTensor view(int gpu, uintptr_t address, nb::object like, std::vector<int64_t> shape,
               const GpuTensor* owner) {
  const auto kept = owner != nullptr ? std::make_shared<braze::Tensor>(owner->tensor) : nullptr;
  return {
      braze::Tensor::borrow_on("cuda:" + std::to_string(gpu), borrow_array(like, "buffer").dtype(),
                               std::move(shape), std::bit_cast<const void*>(address), kept),
      gpu};
}

}  // namespace

void bind_gpu_arrays(nb::module_& module) {
  nb::class_<GpuTensor>(module, "GpuTensor")
      .def_ro("gpu", &GpuTensor::gpu)
      .def("ordinal", [](const GpuTensor& self) { return braze::tools::ordinal_of(self.gpu); })
      .def("shape", [](const GpuTensor& self) { return self.tensor.shape(); })
      .def("dtype", [](const GpuTensor& self) { return numpy_dtype(self.tensor.dtype()); })
      .def("address",
           [](const GpuTensor& self) { return std::bit_cast<uintptr_t>(self.tensor.data()); })
      .def("to_capsule", to_capsule)
      .def("to_numpy", to_numpy);
  module.def("borrow_on_gpu", borrow);
  module.def("view_on_gpu", view, nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg().none());
}

}  // namespace brz
