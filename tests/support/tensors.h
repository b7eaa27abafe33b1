// Making and comparing tensors in tests.
#pragma once

#include <cstdint>
#include <limits>
#include <ostream>
#include <string>
#include <vector>

#include "ir/tensor.h"

namespace brz {

/// The type and the first elements, so that Catch2 can show a tensor.
std::ostream& operator<<(std::ostream& out, const Tensor& tensor);

}  // namespace brz

namespace brz::testing {

inline constexpr double kInf = std::numeric_limits<double>::infinity();
inline constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();

/// Seeded random numbers that are the same with every standard library.
class Random {
 public:
  explicit Random(uint64_t seed) : state_(seed) {}

  uint64_t bits();
  /// From `low` to `high`, both included.
  int64_t integer(int64_t low, int64_t high);
  double real(double low, double high);
  bool chance(double probability) { return real(0, 1) < probability; }

  template <class T>
  T pick(const std::vector<T>& items) {
    return items[integer(0, std::ssize(items) - 1)];
  }
  template <class T>
  T pick(std::initializer_list<T> items) {
    return items.begin()[integer(0, std::ssize(items) - 1)];
  }

 private:
  uint64_t state_;
};

/// In these, one value fills the whole tensor.
Tensor f32(Ints dims, const std::vector<double>& values);
Tensor i32(Ints dims, const Ints& values);
Tensor i64(Ints dims, const Ints& values);
Tensor bools(Ints dims, const Ints& values);

/// Uniform elements from `low` to `high`. An integer type gets the whole numbers among them, and an
/// unsigned one none below 0.
Tensor random_tensor(Random& random, DType dtype, Ints dims, double low = -1, double high = 1);

/// The same elements at an odd address, as they may lie in a mapped file.
Tensor misaligned(const Tensor& tensor);

std::vector<double> to_doubles(const Tensor& tensor);

/// A float may be off by `absolute + relative * |expected|`. With the default, which allows
/// nothing, the signs of zeros must agree too. A NaN matches any NaN, and integers match exactly.
struct Tolerance {
  double absolute = 0;
  double relative = 0;
};

/// Empty if the tensors agree, and otherwise what differs.
std::string difference(const Tensor& actual, const Tensor& expected, Tolerance tolerance = {});
std::string difference(const std::vector<Tensor>& actual, const std::vector<Tensor>& expected,
                       Tolerance tolerance = {});
/// With a tolerance for each tensor.
std::string difference(const std::vector<Tensor>& actual, const std::vector<Tensor>& expected,
                       const std::vector<Tolerance>& tolerances);

}  // namespace brz::testing

/// Takes the arguments of `difference`, and needs tests/support/catch.h.
#define CHECK_SAME(...) \
  CHECK_THAT(::brz::testing::difference(__VA_ARGS__), Catch::Matchers::Equals(""))
