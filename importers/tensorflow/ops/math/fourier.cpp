// Fourier transforms over the last axes. Here a complex tensor has its parts on one more axis.
#include "formulas/numbers/fourier.h"

#include "formulas/formulas.h"
#include "importers/tensorflow/ops/math/complex.h"
#include "importers/tensorflow/rules.h"

namespace brz::tf {
namespace {

Value pairs_input(const TfNode& node, int64_t axes) {
  const Value pairs = Complex::of_input(node, 0).pairs();
  if (pairs.rank() <= axes) fail_invalid("{} must have at least rank {}", node.input_role(0), axes);
  return pairs;
}

/// Over the axes before the last of `axes`.
Value transform_outer(Value pairs, int64_t axes, bool inverse) {
  return dft_along(pairs, axes_between(-axes - 1, -2), inverse);
}

template <int axes, bool inverse>
Data transform(const TfNode& node) {
  return {Complex::of_pairs(transform_outer(dft(pairs_input(node, axes), inverse), axes, inverse))
              .datum()};
}

Shape lengths_of(const TfNode& node, int64_t axes) {
  const Shape lengths = node.shape_input(1);
  if (std::ssize(lengths) != axes) fail_invalid("{} must be {} lengths", node.input_role(1), axes);
  return lengths;
}

/// A real signal's other frequencies are the conjugates of these.
Size distinct_frequencies(const Size& length) { return min(floor_div(length, 2) + 1, length); }

Value cropped(Value pairs, const Shape& lengths) {
  for (int64_t i = 0; i < std::ssize(lengths); ++i) {
    const int64_t axis = pairs.rank() - 1 - std::ssize(lengths) + i;
    require_nonnegative(pairs.graph(), pairs.dim(axis) - lengths[i],
                        "the input is too short for the length of the transform");
    pairs = slice_axis(pairs, axis, 0, lengths[i]);
  }
  return pairs;
}

template <int axes>
Data real_transform(const TfNode& node) {
  const Shape lengths = lengths_of(node, axes);
  const Value pairs =
      pad_axis(unsqueeze(node.input_of_min_rank(0, axes), {-1}), 0, node.input(0).rank(), 0, 1);
  const Value spectrum =
      cropped(dft(cropped(pairs, lengths), false), {distinct_frequencies(lengths.back())});
  return {Complex::of_pairs(transform_outer(spectrum, axes, false)).datum()};
}

template <int axes>
Value inverse_real_transform(const TfNode& node) {
  Shape lengths = lengths_of(node, axes);
  const Size length = std::exchange(lengths.back(), distinct_frequencies(lengths.back()));
  const Value half = transform_outer(cropped(pairs_input(node, axes), lengths), axes, true);
  const int64_t axis = half.rank() - 2;
  const Size missing = length - lengths.back();
  const Value mirrored = reverse(slice_axis(half, axis, min(length, 1), missing), axis);
  const Value conjugates = mirrored * constant_vector(node.graph(), half.dtype(), {1, -1});
  return Complex::of_pairs(dft(concat({half, conjugates}, axis), true)).real;
}

}  // namespace

Rules fourier_rules() {
  return {
      {"FFT", transform<1, false>},           {"FFT2D", transform<2, false>},
      {"FFT3D", transform<3, false>},         {"IFFT", transform<1, true>},
      {"IFFT2D", transform<2, true>},         {"IFFT3D", transform<3, true>},
      {"IRFFT", inverse_real_transform<1>},   {"IRFFT2D", inverse_real_transform<2>},
      {"IRFFT3D", inverse_real_transform<3>}, {"RFFT", real_transform<1>},
      {"RFFT2D", real_transform<2>},          {"RFFT3D", real_transform<3>},
  };
}

}  // namespace brz::tf
