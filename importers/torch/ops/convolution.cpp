// Convolutions and their gradients. PyTorch has the channels first, and the IR last.
#include "formulas/images/convolutions.h"
#include "importers/torch/rules.h"

namespace brz::aten {
namespace {

Value channels_last(Value x) { return move_axis(x, 1, -1); }

/// From `[o, c / groups, window...]`.
Value by_window(Value weights) { return move_axis(move_axis(weights, 1, -1), 0, -1); }

struct Convolution {
  Value x;
  Value weights;
  Sliding sliding;
  int64_t groups;
  bool is_transposed;

  explicit Convolution(const AtenNode& node)
      : x(channels_last(widen(node.input("input")))),
        weights(widen(node.input("weight"))),
        groups(node.integer("groups")),
        is_transposed(node.flag("transposed")) {
    // One number may stand for all axes.
    const auto for_each_axis = [&](auto list) {
      list.resize(x.rank() - 2, list.front());
      return list;
    };
    const Shape padding = for_each_axis(node.sizes("padding"));
    sliding = {for_each_axis(node.integers("stride")), for_each_axis(node.integers("dilation")),
               padding, padding};
  }

  Value slid(Value image) const { return conv(image, by_window(weights), sliding, groups); }
  Value spread(Value image, const Shape& space) const {
    return transposed_conv(image, weights, sliding, groups, space, image.dtype());
  }

  Value weights_gradient(Value image, Value gradient) const {
    const Shape window = sub_shape(weights.shape(), 2, weights.rank());
    const Windows windows = {window, sliding, space_of(image), space_of(gradient)};
    // With the operands swapped, a matrix comes out as PyTorch keeps it.
    if (groups == 1 && windows.is_pointwise())
      return reshape(conv_weights_gradient(gradient, image, windows, 1), weights.shape());
    const Value sums = conv_weights_gradient(image, gradient, windows, groups);
    return move_axis(move_axis(sums, -1, 0), -1, 1);
  }
};

Value convolution(const AtenNode& node) {
  const Convolution how(node);
  Value y = how.is_transposed ? how.spread(how.x, sub_shape(node.shape(), 2, how.x.rank()))
                              : how.slid(how.x);
  if (node.has("bias")) y = y + node.operand("bias");
  return move_axis(cast(y, node.dtype()), -1, 1);
}

Values convolution_gradients(const AtenNode& node) {
  const Convolution how(node);
  const Value gradient = channels_last(widen(node.input("grad_output")));
  const int64_t rank = gradient.rank();
  Values results(3);
  if (node.wants(0)) {
    // The padding of a transposed convolution's output may leave room for one more window.
    const Value y = how.is_transposed
                        ? slice(how.slid(gradient), Shape(rank, 0), how.x.shape(), Ints(rank, 1))
                        : how.spread(gradient, space_of(how.x));
    results[0] = move_axis(y, -1, 1);
  }
  if (node.wants(1)) {
    results[1] = how.is_transposed ? how.weights_gradient(gradient, how.x)
                                   : how.weights_gradient(how.x, gradient);
  }
  if (node.wants(2)) results[2] = reduce(gradient, Op::add, axes_between(0, rank - 1));
  return results;
}

}  // namespace

Rules convolution_rules() {
  return {
      {"convolution _convolution", convolution},
      {"convolution_backward", convolution_gradients},
  };
}

}  // namespace brz::aten
