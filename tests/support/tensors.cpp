#include "tests/support/tensors.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <utility>

namespace brz {
namespace {

std::string element_text(const Tensor& tensor, int64_t position) {
  if (is_float(tensor.dtype())) return fmt::format("{}", tensor.double_at(position));
  const int64_t value = tensor.int_at(position);
  return tensor.dtype() == DType::u64 ? std::to_string(static_cast<uint64_t>(value))
                                      : std::to_string(value);
}

}  // namespace

std::ostream& operator<<(std::ostream& out, const Tensor& tensor) {
  constexpr int64_t kShown = 32;
  const std::string elements = join(all_axes(std::min(tensor.count(), kShown)), ", ",
                                    [&](int64_t i) { return element_text(tensor, i); });
  return out << to_string(tensor.type()) << " {" << elements
             << (tensor.count() > kShown ? ", ...}" : "}");
}

namespace testing {
namespace {

bool floats_agree(double actual, double expected, Tolerance tolerance) {
  if (std::isnan(expected)) return std::isnan(actual);
  if (std::isinf(expected) || (tolerance.absolute == 0 && tolerance.relative == 0)) {
    return actual == expected && std::signbit(actual) == std::signbit(expected);
  }
  return std::abs(actual - expected) <=
         tolerance.absolute + tolerance.relative * std::abs(expected);
}

Ints index_of(int64_t position, const Ints& dims) {
  Ints index(dims.size());
  for (size_t axis = dims.size(); axis-- > 0; position /= dims[axis]) {
    index[axis] = position % dims[axis];
  }
  return index;
}

}  // namespace

// SplitMix64, by Steele, Lea and Flood.
uint64_t Random::bits() {
  state_ += 0x9e3779b97f4a7c15;
  uint64_t mixed = (state_ ^ (state_ >> 30U)) * 0xbf58476d1ce4e5b9;
  mixed = (mixed ^ (mixed >> 27U)) * 0x94d049bb133111eb;
  return mixed ^ (mixed >> 31U);
}

int64_t Random::integer(int64_t low, int64_t high) {
  const uint64_t count = static_cast<uint64_t>(high) - static_cast<uint64_t>(low) + 1;
  return static_cast<int64_t>(static_cast<uint64_t>(low) + (count == 0 ? bits() : bits() % count));
}

double Random::real(double low, double high) {
  return low + (high - low) * (static_cast<double>(bits() >> 11U) * 0x1p-53);
}

Tensor f32(Ints dims, const std::vector<double>& values) {
  return Tensor::from_doubles(DType::f32, std::move(dims), values);
}

Tensor i32(Ints dims, const Ints& values) {
  return Tensor::from_ints(DType::i32, std::move(dims), values);
}

Tensor i64(Ints dims, const Ints& values) {
  return Tensor::from_ints(DType::i64, std::move(dims), values);
}

Tensor bools(Ints dims, const Ints& values) {
  return Tensor::from_ints(DType::boolean, std::move(dims), values);
}

Tensor random_tensor(Random& random, DType dtype, Ints dims, double low, double high) {
  const int64_t count = element_count(to_shape(dims)).constant();
  if (is_float(dtype)) {
    std::vector<double> values(count);
    for (double& value : values) value = random.real(low, high);
    return Tensor::from_doubles(dtype, std::move(dims), values);
  }
  const auto first = static_cast<int64_t>(std::ceil(is_signed(dtype) ? low : std::max(low, 0.0)));
  const auto last = static_cast<int64_t>(dtype == DType::boolean ? 1 : std::floor(high));
  Ints values(count);
  for (int64_t& value : values) value = random.integer(first, last);
  return Tensor::from_ints(dtype, std::move(dims), values);
}

Tensor misaligned(const Tensor& tensor) {
  constexpr int64_t kReadableWhenEmpty = 8;
  const auto memory = allocate_bytes(1 + std::max(tensor.bytes(), kReadableWhenEmpty));
  std::memcpy(memory.get() + 1, tensor.data(), tensor.bytes());
  return Tensor::borrow(tensor.dtype(), tensor.dims(), memory.get() + 1, memory);
}

std::vector<double> to_doubles(const Tensor& tensor) {
  std::vector<double> values(tensor.count());
  for (int64_t i = 0; i < tensor.count(); ++i) values[i] = tensor.double_at(i);
  return values;
}

std::string difference(const Tensor& actual, const Tensor& expected, Tolerance tolerance) {
  if (actual.type() != expected.type()) {
    return fmt::format("the type is {}, not {}", actual.type(), expected.type());
  }
  int64_t first = 0;
  int64_t wrong = 0;
  for (int64_t i = 0; i < actual.count(); ++i) {
    const bool agree = is_float(actual.dtype())
                           ? floats_agree(actual.double_at(i), expected.double_at(i), tolerance)
                           : actual.int_at(i) == expected.int_at(i);
    if (!agree && wrong++ == 0) first = i;
  }
  if (wrong == 0) return "";
  return fmt::format("{} of {} differ; [{}] is {}, not {} (tolerance {} + {} relative)", wrong,
                     actual.type(), join(index_of(first, actual.dims())),
                     element_text(actual, first), element_text(expected, first), tolerance.absolute,
                     tolerance.relative);
}

std::string difference(const std::vector<Tensor>& actual, const std::vector<Tensor>& expected,
                       Tolerance tolerance) {
  return difference(actual, expected, std::vector<Tolerance>(expected.size(), tolerance));
}

std::string difference(const std::vector<Tensor>& actual, const std::vector<Tensor>& expected,
                       const std::vector<Tolerance>& tolerances) {
  if (actual.size() != expected.size()) {
    return fmt::format("there are {} tensors, not {}", actual.size(), expected.size());
  }
  for (size_t i = 0; i < actual.size(); ++i) {
    const std::string found = difference(actual[i], expected[i], tolerances[i]);
    if (!found.empty()) return fmt::format("tensor {}: {}", i, found);
  }
  return "";
}

}  // namespace testing
}  // namespace brz
