// Normalizations. Most are composites: see ir/composites.cpp.
#pragma once

#include <optional>

#include "ir/builder.h"

namespace brz {

/// A vector with one element per channel of `x`, ready to broadcast against it.
Value per_channel(Value x, Value vector);

/// `bias` may be null. With a type for `statistics`, the mean and the inverse deviation follow.
Values layer_norm(Value x, Value scale, Value bias, int64_t axis, float epsilon,
                  std::optional<DType> statistics = {});
/// The result has the type of the scale.
Value rms_norm(Value x, Value scale, int64_t axis, float epsilon);
Value instance_norm(Value x, Value scale, Value bias, float epsilon);
Value group_norm(Value x, Value scale, Value bias, int64_t groups, float epsilon);

/// The same as plain nodes that never join the channels of `x` with its pixels, which would rule
/// out a channels-last layout. The moments of each line of pixels are taken while it is in the
/// cache, and then pooled.
Value norm_by_lines(Value x, Value scale, Value bias, int64_t groups, float epsilon);

/// Those of a batch norm's input, scale and offset, with the channels last. The result was
/// `standard` times the scale, and `factor` is the scale over the deviation.
Values batch_norm_gradients(Value gradient, Value standard, Value factor, bool is_training);

}  // namespace brz
