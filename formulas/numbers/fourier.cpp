#include "formulas/numbers/fourier.h"

#include "formulas/formulas.h"

namespace brz {

Value dft_along(Value pairs, const Ints& axes, bool inverse) {
  for (const int64_t axis : axes)
    pairs = move_axis(dft(move_axis(pairs, axis, -2), inverse), -2, axis);
  return pairs;
}

Value with_length(Value x, const Size& length) { return pad_axis(x, 0, -2, 0, length - x.dim(-2)); }

// Each bin that has a mirror image counts twice. The real part is then that of the whole spectrum.
Value real_signal_of(Value half_spectrum, const Size& length) {
  const Value bins = with_length(widen(half_spectrum), one_sided_length(length));
  const Value bin = index_along(bins, -2);
  const Value is_mirrored = (bin > 0) & (bin * 2 < size_value(bins.graph(), length));
  const Value signal = dft(with_length(select(is_mirrored, bins * 2, bins), length), true);
  return cast(slice_axis(signal, signal.rank() - 1, 0, 1), half_spectrum.dtype());
}

}  // namespace brz
