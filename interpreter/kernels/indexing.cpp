#include <algorithm>
#include <cstring>

#include "interpreter/kernels/dispatch.h"
#include "interpreter/kernels/kernels.h"
#include "interpreter/kernels/layout.h"
#include "interpreter/kernels/poller.h"
#include "interpreter/kernels/scalar/cast.h"
#include "interpreter/kernels/scalar/scalar_loops.h"

namespace brz::kernels {
namespace {

/// The data as [outer, middle, inner], and the positions on the middle axis that are addressed.
struct Addresses {
  AxisSplit split;
  Ints positions;
};

Addresses resolve_indices(const Call& call, size_t first_index) {
  const Ints& dims = call.operand(0).dims();
  const auto indices = call.operands.subspan(first_index);
  const bool wrap = call.node.integer("wrap") != 0;
  int64_t axis = call.node.integer("axis");
  Addresses addresses{{dims, axis, std::ssize(indices)}, {}};
  Poller poller(call.context);
  addresses.positions.reserve(indices.front()->count());
  poller.for_each(0, indices.front()->count(), [&](int64_t) { addresses.positions.push_back(0); });
  for (const Tensor* index : indices) {
    const int64_t size = dims[axis];
    const Tensor wide = convert(*index, DType::i64, call.context);
    const bool signed_index = is_signed(index->dtype());
    const int64_t lowest = wrap && signed_index ? -size : 0;
    poller.for_each(0, wide.count(), [&](int64_t i) {
      const int64_t value = wide.elements<int64_t>()[i];
      if (value < lowest || value >= size) {
        fail_invalid(
            "index {} is out of range for axis {} of size {}",
            signed_index ? std::to_string(value) : std::to_string(static_cast<uint64_t>(value)),
            axis, size);
      }
      addresses.positions[i] = addresses.positions[i] * size + (value < 0 ? value + size : value);
    });
    ++axis;
  }
  return addresses;
}

/// Combines a row of updates into the data. A 16-bit float is rounded after each update.
class RowCombiner {
 public:
  RowCombiner(Op combine, DType dtype, int64_t length)
      : loop_(binary_loop(combine, accumulator_dtype(dtype))), dtype_(dtype), length_(length) {
    if (accumulator_dtype(dtype) != dtype) wide_.resize(2 * length);
  }

  void operator()(std::byte* row, const std::byte* updates) {
    if (wide_.empty()) return loop_(row, updates, row, length_);
    float* wide_row = wide_.data();
    float* wide_updates = wide_row + length_;
    convert_elements(dtype_, row, DType::f32, wide_row, length_);
    convert_elements(dtype_, updates, DType::f32, wide_updates, length_);
    loop_(wide_row, wide_updates, wide_row, length_);
    convert_elements(DType::f32, wide_row, dtype_, row, length_);
  }

 private:
  BinaryLoop loop_;
  DType dtype_;
  int64_t length_;
  std::vector<float> wide_;
};

}  // namespace

Tensor gather(const Call& call) {
  Tensor result = call.allocate_result();
  if (result.count() == 0) return result;
  const Addresses addresses = resolve_indices(call, 1);
  const AxisSplit split = addresses.split;
  const int64_t count = std::ssize(addresses.positions);
  with_bits(result.dtype(), [&]<class T>(T) {
    parallel_for(call.context, split.outer * count, split.inner + 2,
                 [&](int64_t begin, int64_t end) {
                   Poller poller(call.context);
                   const int64_t slab = split.middle * split.inner;
                   const T* data = call.operand(0).elements<T>() + begin / count * slab;
                   T* out = result.elements<T>();
                   for (int64_t row = begin, i = begin % count; row < end; ++row, ++i) {
                     poller.count();
                     if (i == count) {
                       i = 0;
                       data += slab;
                     }
                     const T* source = data + addresses.positions[i] * split.inner;
                     if (split.inner == 1) {
                       out[row] = *source;
                     } else {
                       std::copy_n(source, split.inner, out + row * split.inner);
                     }
                   }
                 });
  });
  return result;
}

Tensor scatter(const Call& call) {
  const Tensor& data = call.operand(0);
  if (call.operand(1).count() == 0) return data;
  const auto [split, positions] = resolve_indices(call, 2);
  const bool in_place = call.spare == &data && std::ranges::count(call.operands, &data) == 1;
  Tensor result = in_place ? data : data.clone();
  std::optional<RowCombiner> combine;
  if (const auto op = call.node.combiner()) combine.emplace(*op, data.dtype(), split.inner);

  const int64_t row_bytes = split.inner * byte_width(data.dtype());
  const std::byte* updates = call.operand(1).data();
  Poller poller(call.context);
  for (int64_t outer = 0; outer < split.outer; ++outer) {
    for (const int64_t position : positions) {
      poller.count(split.inner);
      std::byte* row = result.data() + (outer * split.middle + position) * row_bytes;
      if (combine) {
        (*combine)(row, updates);
      } else {
        std::memcpy(row, updates, row_bytes);
      }
      updates += row_bytes;
    }
  }
  return result;
}

Tensor nonzero(const Call& call) {
  const Tensor mask = convert(call.operand(0), DType::boolean, call.context);
  const std::span flags(mask.elements<uint8_t>(), mask.count());
  Poller poller(call.context);
  int64_t count = 0;
  poller.for_each(0, mask.count(), [&](int64_t i) { count += flags[i] != 0 ? 1 : 0; });
  Tensor result = Tensor::allocate(DType::i64, {mask.rank(), count});
  auto* column = result.elements<int64_t>();
  Ints index(mask.rank());
  for (const uint8_t flag : flags) {
    poller.count();
    if (flag != 0) {
      for (int64_t axis = 0; axis < mask.rank(); ++axis) column[axis * count] = index[axis];
      if (mask.rank() > 0) ++column;
    }
    for (int64_t axis = mask.rank() - 1; axis >= 0 && ++index[axis] == mask.dims()[axis]; --axis) {
      index[axis] = 0;
    }
  }
  call.sizes.set(call.node.defines.front(), count);
  return result;
}

}  // namespace brz::kernels
