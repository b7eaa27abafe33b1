#include <algorithm>
#include <utility>

#include "interpreter/kernels/dispatch.h"
#include "interpreter/kernels/gemm.h"
#include "interpreter/kernels/kernels.h"
#include "interpreter/kernels/layout.h"
#include "interpreter/kernels/poller.h"
#include "interpreter/kernels/scalar/cast.h"
#include "interpreter/kernels/scalar/scalar_loops.h"

namespace brz::kernels {
namespace {

/// Integer sums wrap, so a wider unsigned type gives the same low bits.
DType product_dtype(DType dtype) {
  if (is_float(dtype)) return accumulator_dtype(dtype);
  return byte_width(dtype) == 8 ? DType::u64 : DType::u32;
}

using Product = void (*)(const Call& call, const Tensor& a, const Tensor& b, const Tensor& result);

/// `product` sees only the types of `product_dtype`, and neither `b` nor its result is empty.
Tensor run_product(const Call& call, Product product) {
  const DType dtype = product_dtype(call.result_dtype());
  if (call.operand(1).count() == 0) return result_of_no_terms(call, Op::add, dtype);
  const Tensor result = Tensor::allocate(dtype, call.result_dims());
  if (result.count() > 0) {
    product(call, convert(call.operand(0), dtype, call.context),
            convert(call.operand(1), dtype, call.context), result);
  }
  return convert(result, call.result_dtype(), call.context);
}

void multiply_matrices(const Call& call, const Tensor& a, const Tensor& b, const Tensor& result) {
  const auto [batches, depth, columns] = AxisSplit(b.dims(), b.rank() - 2);
  const int64_t rows = a.count() / batches / depth;
  multiply({.batches = batches,
            .rows = rows,
            .columns = columns,
            .depth = depth,
            .row_stride = columns,
            .a_batch_stride = rows * depth,
            .b_batch_stride = depth * columns,
            .c_batch_stride = rows * columns},
           a, b, result, call.context);
}

/// Replaces each offset by `count` of them, `step * stride` apart.
void add_axis(Ints& offsets, int64_t count, int64_t step, int64_t stride, Poller& poller) {
  Ints expanded;
  expanded.reserve(offsets.size() * count);
  for (const int64_t offset : offsets) {
    poller.for_each(0, count, [&](int64_t i) { expanded.push_back(offset + i * step * stride); });
  }
  offsets = std::move(expanded);
}

Tensor pad_spatial_axes(const Call& call, const Tensor& x) {
  Ints low = call.sizes.evaluate(call.node.sizes("low"));
  const Ints high = call.sizes.evaluate(call.node.sizes("high"));
  Ints dims = x.dims();
  for (size_t axis = 0; axis < low.size(); ++axis) dims[axis + 1] += low[axis] + high[axis];
  low.insert(low.begin(), 0);
  low.push_back(0);
  return padded(x, identity_of(Op::add, x.dtype()), dims, low, {}, call.context);
}

Tensor repeat_channels(const Tensor& x, int64_t times, RunContext& context) {
  Ints dims = x.dims();
  dims.back() *= times;
  return materialize(x.dtype(), {x.count(), times}, {x.data(), {1, 0}}, context).reshaped(dims);
}

/// Each output channel reads the input channel of the same number, so vectors run along them.
template <class T>
void convolve_depthwise(const Tensor& x, const Tensor& weights, const Tensor& result,
                        const Ints& windows, const Ints& taps, RunContext& context) {
  const int64_t channels = result.dims().back();
  parallel_for(context, std::ssize(windows), weights.count(), [&](int64_t begin, int64_t end) {
    Poller poller(context);
    const int64_t count = channels;  // a local, which the stores cannot alias
    for (int64_t position = begin; position < end; ++position) {
      poller.count(weights.count());
      T* out = result.elements<T>() + position * count;
      std::fill_n(out, count, T{});
      const T* weight = weights.elements<T>();
      for (const int64_t tap : taps) {
        const T* in = x.elements<T>() + windows[position] + tap;
#pragma omp simd
        for (int64_t i = 0; i < count; ++i) out[i] += in[i] * weight[i];
        weight += count;
      }
    }
  });
}

void convolve(const Call& call, const Tensor& input, const Tensor& weights, const Tensor& result) {
  const int64_t groups = call.node.integer("groups");
  const int64_t outputs = result.dims().back();
  const int64_t group_inputs = input.dims().back() / groups;
  const int64_t group_outputs = outputs / groups;
  const bool depthwise = group_inputs == 1 && groups > group_outputs;
  Tensor x = pad_spatial_axes(call, input);
  if (depthwise && group_outputs > 1) x = repeat_channels(x, group_outputs, call.context);

  const Ints strides = strides_of(x.dims());
  Ints windows{0};
  Ints taps{0};
  Poller poller(call.context);
  add_axis(windows, x.dims()[0], 1, strides[0], poller);
  for (int64_t axis = 1; axis < x.rank() - 1; ++axis) {
    add_axis(windows, result.dims()[axis], call.node.integers("strides")[axis - 1], strides[axis],
             poller);
    add_axis(taps, weights.dims()[axis - 1], call.node.integers("dilations")[axis - 1],
             strides[axis], poller);
  }
  if (depthwise) {
    return with_product_type(x.dtype(), [&]<class T>(T) {
      convolve_depthwise<T>(x, weights, result, windows, taps, call.context);
    });
  }
  add_axis(taps, group_inputs, 1, 1, poller);
  multiply({.batches = groups,
            .rows = std::ssize(windows),
            .columns = group_outputs,
            .depth = std::ssize(taps),
            .row_offsets = std::move(windows),
            .depth_offsets = std::move(taps),
            .row_stride = outputs,
            .a_batch_stride = group_inputs,
            .b_batch_stride = group_outputs,
            .c_batch_stride = group_outputs},
           x, weights, result, call.context);
}

}  // namespace

Tensor dot(const Call& call) { return run_product(call, multiply_matrices); }
Tensor conv(const Call& call) { return run_product(call, convolve); }

}  // namespace brz::kernels
