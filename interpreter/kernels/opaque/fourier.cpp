#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>
#include <utility>

#include "interpreter/kernels/dispatch.h"
#include "interpreter/kernels/kernels.h"
#include "interpreter/kernels/poller.h"
#include "interpreter/kernels/scalar/cast.h"

namespace brz::kernels {
namespace {

/// Unlike std::complex, its products do not branch on NaN, so loops over them vectorize.
struct Complex {
  double real = 0;
  double imaginary = 0;
};

using Signal = std::vector<Complex>;

Complex operator+(Complex a, Complex b) { return {a.real + b.real, a.imaginary + b.imaginary}; }
Complex operator-(Complex a, Complex b) { return {a.real - b.real, a.imaginary - b.imaginary}; }
Complex operator/(Complex a, double b) { return {a.real / b, a.imaginary / b}; }
Complex operator*(Complex a, Complex b) {
  return {a.real * b.real - a.imaginary * b.imaginary, a.real * b.imaginary + a.imaginary * b.real};
}
Complex conjugate(Complex a) { return {a.real, -a.imaginary}; }

Signal zeros(int64_t size, Poller& poller) {
  Signal signal;
  signal.reserve(size);
  poller.for_each(0, size, [&](int64_t /*k*/) { signal.emplace_back(); });
  return signal;
}

/// exp(-2 pi i k / n), exact at the quarter turns.
Complex root_of_unity(int64_t k, int64_t n) {
  const double angle =
      std::numbers::pi / 2 * static_cast<double>(4 * k % n) / static_cast<double>(n);
  Complex root = {std::cos(angle), -std::sin(angle)};
  for (int64_t quarter = 0; quarter < 4 * k / n; ++quarter) root = {root.imaginary, -root.real};
  return root;
}

/// A pass costs as many products per element as its radix, so larger primes go through a chirp.
constexpr int64_t kLargestRadix = 31;

/// The prime factors of `length`, if none is above kLargestRadix.
std::optional<Ints> small_factors(int64_t length) {
  Ints factors;
  for (int64_t factor = 2; factor <= kLargestRadix; ++factor) {
    for (; length % factor == 0; length /= factor) factors.push_back(factor);
  }
  return length == 1 ? std::optional(factors) : std::nullopt;
}

/// The forward transform of one length. A length with small factors takes one Stockham pass for
/// each. Any other becomes a convolution with a chirp, at a power of two (Bluestein's algorithm).
class Transform {
 public:
  Transform(int64_t length, Poller& poller) : length_(length) {
    const int64_t size = small_factors(length)
                             ? length
                             : static_cast<int64_t>(std::bit_ceil<uint64_t>(2 * length - 1));
    radices_ = small_factors(size).value_or(Ints());
    roots_.reserve(size);
    poller.for_each(0, size, [&](int64_t k) { roots_.push_back(root_of_unity(k, size)); });
    if (size != length) prepare_chirp(poller);
  }

  /// The length of the signals that it works in, which a chirp makes longer than the data.
  int64_t size() const { return std::ssize(roots_); }

  /// Transforms the first `length` elements of `x`.
  void apply(Signal& x, Signal& scratch, Poller& poller) const {
    if (chirp_.empty()) return run_passes(x, scratch, poller);
    poller.for_each(0, length_, [&](int64_t k) { x[k] = x[k] * chirp_[k]; });
    poller.for_each(length_, size(), [&](int64_t k) { x[k] = {}; });
    run_passes(x, scratch, poller);
    poller.for_each(0, size(), [&](int64_t k) { x[k] = conjugate(x[k] * filter_[k]); });
    run_passes(x, scratch, poller);
    poller.for_each(0, length_, [&](int64_t k) { x[k] = conjugate(x[k]) * chirp_[k]; });
  }

 private:
  void prepare_chirp(Poller& poller) {
    filter_ = zeros(size(), poller);
    chirp_.reserve(length_);
    int64_t square = 0;  // of k, modulo a whole turn
    poller.for_each(0, length_, [&](int64_t k) {
      chirp_.push_back(root_of_unity(square, 2 * length_));
      filter_[k] = conjugate(chirp_[k]) / static_cast<double>(size());
      if (k > 0) filter_[size() - k] = filter_[k];
      square = (square + 2 * k + 1) % (2 * length_);
    });
    Signal scratch = zeros(size(), poller);
    run_passes(filter_, scratch, poller);
  }

  void run_passes(Signal& x, Signal& scratch, Poller& poller) const {
    int64_t stride = 1;
    for (const int64_t radix : radices_) {
      if (radix == 2) {
        halving_pass(stride, x.data(), scratch.data(), poller);
      } else {
        odd_pass(radix, stride, x.data(), scratch.data(), poller);
      }
      std::swap(x, scratch);
      stride *= radix;
    }
  }

  // A pass splits each of `stride` interleaved transforms into `radix` shorter ones.
  void halving_pass(int64_t stride, const Complex* from, Complex* to, Poller& poller) const {
    const int64_t half = size() / 2;
    for (int64_t start = 0; start < half; start += stride) {
      poller.count(stride);
      const Complex twiddle = roots_[start];
      for (int64_t i = start; i < start + stride; ++i) {
        const Complex a = from[i];
        const Complex b = from[i + half];
        to[start + i] = a + b;
        to[start + i + stride] = (a - b) * twiddle;
      }
    }
  }

  void odd_pass(int64_t radix, int64_t stride, const Complex* from, Complex* to,
                Poller& poller) const {
    const int64_t part = size() / radix;
    for (int64_t start = 0; start < part; start += stride) {
      for (int64_t k = 0; k < radix; ++k) {
        poller.count(stride * radix);
        const Complex twiddle = roots_[start * k];
        for (int64_t i = 0; i < stride; ++i) {
          Complex sum = from[start + i];
          for (int64_t term = 1, turn = 0; term < radix; ++term) {
            turn += turn + k < radix ? k : k - radix;
            sum = sum + from[start + i + term * part] * roots_[turn * part];
          }
          to[start * radix + k * stride + i] = sum * twiddle;
        }
      }
    }
  }

  int64_t length_;
  Ints radices_;
  Signal roots_;
  Signal chirp_;
  Signal filter_;  // the spectrum of the chirp's conjugate, divided by the size
};

}  // namespace

Tensor dft(const Call& call) {
  const Tensor& x = call.operand(0);
  Tensor result = call.allocate_result();
  if (result.count() == 0) return result;
  const int64_t length = x.dims()[x.rank() - 2];
  const int64_t row_bytes = 2 * length * byte_width(x.dtype());
  const bool inverse = call.node.integer("inverse") != 0;
  Poller planning(call.context);
  const Transform transform(length, planning);
  const auto transform_rows = [&](int64_t begin, int64_t end) {
    Poller poller(call.context);
    Signal signal = zeros(transform.size(), poller);
    Signal scratch = zeros(transform.size(), poller);
    for (int64_t row = begin; row < end; ++row) {
      convert_elements(x.dtype(), x.data() + row * row_bytes, DType::f64, signal.data(),
                       2 * length);
      transform.apply(signal, scratch, poller);
      if (inverse) {  // the forward transform at the negated frequencies
        std::reverse(signal.begin() + 1, signal.begin() + length);
        for (int64_t k = 0; k < length; ++k) signal[k] = signal[k] / static_cast<double>(length);
      }
      convert_elements(DType::f64, signal.data(), x.dtype(), result.data() + row * row_bytes,
                       2 * length);
    }
  };
  parallel_for(call.context, x.bytes() / row_bytes, 64 * transform.size(), transform_rows);
  return result;
}

}  // namespace brz::kernels
