#include "python/native/dlpack.h"

#include <cstdint>
#include <vector>

#include <nanobind/ndarray.h>

namespace nb = nanobind;

namespace brz {

nb::object dlpack_bits(nb::handle producer) {
  using Foreign = nb::ndarray<nb::ro, nb::device::cpu>;
  Foreign tensor;
  if (!nb::try_cast(producer, tensor, false)) return nb::none();
  const nb::dlpack::dtype dtype = tensor.dtype();
  if (dtype.lanes != 1 || (dtype.bits != 8 && dtype.bits != 16)) return nb::none();
  const std::vector<size_t> shape(tensor.shape_ptr(), tensor.shape_ptr() + tensor.ndim());
  const nb::capsule owner(new Foreign(tensor),
                          [](void* kept) noexcept { delete static_cast<Foreign*>(kept); });
  nb::ndarray<nb::numpy, nb::ro> bits(
      tensor.data(), shape.size(), shape.data(), owner, tensor.stride_ptr(),
      dtype.bits == 8 ? nb::dtype<uint8_t>() : nb::dtype<uint16_t>());
  return nb::make_tuple(dtype.code, bits.cast());
}

uintptr_t dlpack_address(const nb::capsule& capsule) {
  // A tensor starts with the address of its elements.
  return *static_cast<const uintptr_t*>(capsule.data("dltensor"));
}

}  // namespace brz
