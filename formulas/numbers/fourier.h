// Fourier transforms beyond the IR's. The last axis holds the two parts of a complex number.
#pragma once

#include "ir/builder.h"

namespace brz {

/// The transform over each of these axes in turn.
Value dft_along(Value pairs, const Ints& axes, bool inverse);

/// How many bins of a real signal's spectrum are not the mirror images of others.
inline Size one_sided_length(const Size& length) { return floor_div(length, 2) + 1; }

/// `x[..., n, parts]`, cut or filled up with zeros.
Value with_length(Value x, const Size& length);

/// The signal `[..., length, 1]` that has those first bins.
Value real_signal_of(Value half_spectrum, const Size& length);

}  // namespace brz
