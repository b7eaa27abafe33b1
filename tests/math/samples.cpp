#include "tests/math/samples.h"

#include <bit>
#include <cmath>
#include <limits>
#include <numbers>
#include <random>

namespace brz::testing {
namespace {

using Real = long double;
constexpr Real kHalfPi = std::numbers::pi_v<Real> / 2;

template <class T>
std::vector<T> edges() {
  using Limits = std::numeric_limits<T>;
  const T whole = 1 / Limits::epsilon();  // from here on, all floats are integers
  std::vector<T> centres = {0, 0.25, 0.5, 1, 2, 3, 4, 6, 10, 20, 40, 176, 1418, 0x1p20, 0x1p70};
  centres.insert(centres.end(), {whole, 2 * whole, std::numbers::sqrt2_v<T>, T(kHalfPi)});
  for (const T limit : {Limits::denorm_min(), Limits::min(), Limits::max()})
    centres.insert(centres.end(), {limit, limit / 2, std::sqrt(limit), std::log(limit)});
  centres.push_back(std::log(Limits::denorm_min()) - std::numbers::ln2_v<T>);
  // Of all floats of their types, these lie closest to a multiple of pi / 2.
  centres.push_back(sizeof(T) == 4 ? T(16367173 * 0x1p72) : T(6381956970095103 * 0x1p797));

  std::vector<T> values = {Limits::quiet_NaN(), -Limits::quiet_NaN()};
  for (const T centre : centres) {
    const T above = std::nextafter(centre, Limits::infinity());
    const T below = std::nextafter(centre, -Limits::infinity());
    values.insert(values.end(), {centre, above, below, -centre, -above, -below});
  }
  return values;
}

template <class T>
class Sampler {
 public:
  /// Kinds of argument take turns, so each vector mixes them.
  T argument(int turn) {
    switch (turn % 8) {
      case 0: return any_number();
      case 1: return uniform(1.1 * kLargestLog);
      case 2: return uniform(8);
      case 3: return uniform(2);
      case 4: return uniform(1);
      case 5: return scattered(-30, 30);
      case 6: return 1 + scattered(-std::numeric_limits<T>::digits, 0);
      default: return std::round(Real{scattered(0, 24)}) * kHalfPi;
    }
  }

  T partner(const MathFunction& function, T x) {
    const uint64_t kind = bits_() % 4;
    if (kind == 0) return argument(static_cast<int>(bits_() % 8));
    if (function.name == "atan2") return x * uniform(3);
    // Quotients near a whole number, which a division rounds the wrong way.
    if (function.name == "fmod") return x / std::round(scattered(0, 30));
    if (kind == 1) return std::round(uniform(20));
    return uniform(1.1 * kLargestLog) / std::log(std::abs(x));  // results of every size
  }

 private:
  static constexpr double kLargestLog = std::numeric_limits<T>::max_exponent * std::numbers::ln2;

  T any_number() {
    using Bits = std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>;
    const T number = std::bit_cast<T>(static_cast<Bits>(bits_()));
    // libm treats a signalling NaN apart, and widening it for the reference would quiet it.
    return std::isnan(number) ? std::numeric_limits<T>::quiet_NaN() : number;
  }

  T uniform(double bound) { return static_cast<int64_t>(bits_()) * 0x1p-63 * bound; }

  T scattered(int low, int high) {
    const int exponent = low + static_cast<int>(bits_() % (high - low));
    return std::ldexp(uniform(2), exponent);
  }

  std::mt19937_64 bits_{1};  // NOLINT(bugprone-random-generator-seed): runs must repeat
};

}  // namespace

template <class T>
Samples<T> samples_for(const MathFunction& function, int count) {
  const std::vector<T> values = edges<T>();
  Samples<T> samples;
  for (const T y : function.arity == 2 ? values : std::vector<T>(1)) {
    samples.x.insert(samples.x.end(), values.begin(), values.end());
    samples.y.resize(samples.x.size(), y);
  }
  Sampler<T> sampler;
  for (int turn = 0; turn < count; ++turn) {
    samples.x.push_back(sampler.argument(turn));
    samples.y.push_back(function.arity == 2 ? sampler.partner(function, samples.x.back()) : 0);
  }
  return samples;
}

template Samples<float> samples_for(const MathFunction&, int);
template Samples<double> samples_for(const MathFunction&, int);

}  // namespace brz::testing
