#include "tests/support/random/elements.h"

#include <cmath>
#include <cstring>

namespace brz::testing {
namespace {

Tensor extremes_of(DType dtype) {
  if (is_float(dtype)) {
    // Among them are each float type's largest and smallest numbers, and each integer type's ends.
    const std::vector<double> values{
        kNaN,     kNaN,     kInf,      -kInf,          0.0,         -0.0,  -0.0,   0.5,
        -1.5,     2.5,      127.5,     -129,           256,         65504, -32769, 0x1p-24,
        0x1p-133, 0x1p-149, 0x1p-1074, 0x1.fffffep127, -0x1.fep127, 1e308, 0x1p31, -0x1p31,
        0x1p32,   0x1p63,   -0x1p63,   0x1p64,         8388607.5};
    return Tensor::from_doubles(dtype, {std::ssize(values)}, values);
  }
  const int64_t bits = 8 * byte_width(dtype);
  const auto top = static_cast<int64_t>(uint64_t{1} << static_cast<uint64_t>(bits - 1));
  const Ints values{0, 1, -1, -1, top, top, ~top, top + 1, bits, bits - 1, 0x5a5a5a5a5a5a5a5b};
  return Tensor::from_ints(dtype, {std::ssize(values)}, values);
}

}  // namespace

Tensor draw_elements(Random& random, DType dtype, const Ints& dims, const InputDomain& domain) {
  Tensor tensor = random_tensor(random, dtype, dims, domain.low, domain.high);
  if (is_float(dtype) && domain.low <= -1 && domain.high >= 1 && random.chance(0.25)) {
    // Coarse elements make ties, zeros and halves.
    std::vector<double> values = to_doubles(tensor);
    for (double& value : values) value = std::trunc(value * 2) / 2;
    tensor = Tensor::from_doubles(dtype, dims, values);
  }
  if (!domain.extremes || dtype == DType::boolean) return tensor;
  const Tensor extremes = extremes_of(dtype);
  const int64_t width = byte_width(dtype);
  const double share = random.pick({0.02, 0.3});
  for (int64_t i = 0; i < tensor.count(); ++i) {
    if (!random.chance(share)) continue;
    const int64_t choice = random.integer(0, extremes.count() - 1);
    std::memcpy(tensor.data() + i * width, extremes.data() + choice * width, width);
  }
  return tensor;
}

}  // namespace brz::testing
