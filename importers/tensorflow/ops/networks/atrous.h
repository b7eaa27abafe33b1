// TensorFlow writes a dilated convolution, and each of its gradients, as a plain one between ops
// that move blocks of pixels to the batch and back. Those pad the image to whole blocks, which at
// large rates makes many times the work. These functions give the dilated form.
#pragma once

#include "importers/tensorflow/node.h"

namespace brz::tf {

/// The result, which has that shape, of a BatchToSpaceND that ends a convolution or the gradient of
/// its input. Null for any other.
Value dilated_result(const TfNode& to_space, const Shape& shape);

/// The gradient of a filter of that shape, if both images come from SpaceToBatchND, or else null.
Value dilated_filter_gradient(const TfNode& node, const Shape& filter);

}  // namespace brz::tf
