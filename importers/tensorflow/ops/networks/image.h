// What the ops that sample images share.
#pragma once

#include "importers/tensorflow/node.h"

namespace brz::tf {

/// An input that holds two positive sizes.
Shape height_and_width(const TfNode& node, int64_t index);

/// The sum of two f32 values that were each rounded, though they be products.
Value unfused_sum(Value a, Value b);

Value round_half_up(Value x);

}  // namespace brz::tf
