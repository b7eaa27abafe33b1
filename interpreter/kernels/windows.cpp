// A window is a product of intervals, so it is reduced one axis after another.
#include <algorithm>
#include <array>
#include <utility>

#include "interpreter/kernels/dispatch.h"
#include "interpreter/kernels/kernels.h"
#include "interpreter/kernels/layout.h"
#include "interpreter/kernels/poller.h"
#include "interpreter/kernels/scalar/cast.h"
#include "interpreter/kernels/scalar/scalar_loops.h"

namespace brz::kernels {
namespace {

constexpr int64_t kBlockElements = 1024;
constexpr int64_t kLongRow = 16;

/// How the window moves along one axis.
struct Slide {
  int64_t window;
  int64_t stride;
  int64_t dilation;
  int64_t low;
  int64_t positions;

  /// The first position at which `tap` reads `index` or a later one.
  int64_t first_reaching(int64_t index, int64_t tap) const {
    const int64_t distance = index + low - tap * dilation;
    return distance <= 0 ? 0 : (distance - 1) / stride + 1;
  }
};

/// Combines every `stride`-th row of `rows` into `count` adjacent rows of `out`.
template <class T>
void combine_rows(BinaryLoop loop, const T* rows, int64_t stride, int64_t count, int64_t length,
                  T* out) {
  if (stride == 1 || count == 1) {
    loop(out, rows, out, count * length);
  } else if (length >= kLongRow) {
    for (int64_t row = 0; row < count; ++row) {
      loop(out + row * length, rows + row * stride * length, out + row * length, length);
    }
  } else {
    std::array<T, kBlockElements> adjacent;
    for (int64_t i = 0; i < length; ++i) {
      for (int64_t row = 0; row < count; ++row) {
        adjacent[row * length + i] = rows[row * stride * length + i];
      }
    }
    loop(out, adjacent.data(), out, count * length);
  }
}

template <class T>
Tensor slide_along(const Tensor& x, int64_t axis, Slide slide, Op combine, RunContext& context) {
  const AxisSplit split(x.dims(), axis);
  Ints dims = x.dims();
  dims[axis] = slide.positions;
  Tensor result = Tensor::allocate(x.dtype(), std::move(dims));
  const BinaryLoop loop = binary_loop(combine, x.dtype());
  const Tensor identity = identity_of(combine, x.dtype());
  const int64_t block = std::clamp<int64_t>(kBlockElements / split.inner, 1, slide.positions);
  const int64_t blocks = block_count(slide.positions, block);

  const auto run_block = [&](int64_t task, Poller& poller) {
    const int64_t outer = task / blocks;
    const int64_t first = task % blocks * block;
    const int64_t last = std::min(first + block, slide.positions);
    const T* rows = x.elements<T>() + outer * split.middle * split.inner;
    T* out = result.elements<T>() + outer * slide.positions * split.inner;
    std::fill(out + first * split.inner, out + last * split.inner, *identity.elements<T>());
    for (int64_t tap = 0; tap < slide.window; ++tap) {
      const int64_t begin = std::max(first, slide.first_reaching(0, tap));
      const int64_t end = std::min(last, slide.first_reaching(split.middle, tap));
      poller.count(1 + std::max<int64_t>(end - begin, 0) * split.inner);
      if (begin >= end) continue;
      const int64_t row = begin * slide.stride + tap * slide.dilation - slide.low;
      combine_rows(loop, rows + row * split.inner, slide.stride, end - begin, split.inner,
                   out + begin * split.inner);
    }
  };
  parallel_items(context, split.outer * blocks, block * split.inner * slide.window, run_block);
  return result;
}

}  // namespace

Tensor reduce_window(const Call& call) {
  const Node& node = call.node;
  const Op combine = node.combiner().value_or(Op::add);
  const Ints dims = call.result_dims();
  Tensor x = widen(call.operand(0), call.context);
  if (x.count() == 0 || std::ranges::count(dims, 0) > 0) {
    return result_of_no_terms(call, combine, x.dtype());
  }
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    const Slide slide{node.integers("window")[axis], node.integers("strides")[axis],
                      node.integers("dilations")[axis],
                      call.sizes.evaluate(node.sizes("low")[axis]), dims[axis]};
    if (slide.window == 1 && slide.stride == 1 && slide.positions == x.dims()[axis]) continue;
    x = with_bits(x.dtype(), [&]<class T>(T) {
      return slide_along<T>(x, axis, slide, combine, call.context);
    });
  }
  return convert(x, call.result_dtype(), call.context);
}

}  // namespace brz::kernels
