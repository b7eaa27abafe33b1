// TensorFlow's convolutions and their gradients, for the rules that see more than one node.
#pragma once

#include "importers/tensorflow/ops/networks/window.h"

namespace brz::tf {

/// A convolution of an input and a filter of these shapes, with the channels last.
struct Convolution {
  Convolution(const TfNode& node, const Shape& input, const Shape& filter);

  Value of(Value x, Value filter) const;
  Value input_gradient(Value filter, Value gradient) const;
  /// In the shape `weights`.
  Value filter_gradient(Value x, Value gradient) const;

  Windows windows;
  int64_t groups = 1;
  Shape weights;  // the filter's shape as the IR has it
  Shape result;
};

}  // namespace brz::tf
