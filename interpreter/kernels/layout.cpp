#include "interpreter/kernels/layout.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <utility>
#include <vector>

#include "interpreter/kernels/dispatch.h"

namespace brz::kernels {
namespace {

struct Axis {
  int64_t size = 1;
  int64_t from = 0;
  int64_t to = 0;
};

/// At least two axes, with those of size 1 dropped and neighbours that act as one merged.
std::vector<Axis> collapse(const Ints& dims, const Ints& from, const Ints& to) {
  std::vector<Axis> axes;
  axes.reserve(dims.size() + 2);
  for (size_t i = 0; i < dims.size(); ++i) {
    if (dims[i] == 1) continue;
    Axis axis{dims[i], from[i], to[i]};
    if (!axes.empty() && axes.back().from == axis.from * axis.size &&
        axes.back().to == axis.to * axis.size) {
      axis.size *= axes.back().size;
      axes.pop_back();
    }
    axes.push_back(axis);
  }
  while (axes.size() < 2) axes.insert(axes.begin(), Axis{});
  return axes;
}

template <class T>
void copy_tile(const T* from, T* to, Axis rows, Axis columns) {
  constexpr int64_t kShortRow = 8;  // calling memcpy costs more than copying this
  for (int64_t row = 0; row < rows.size; ++row) {
    const T* source = from + row * rows.from;
    T* target = to + row * rows.to;
    if (columns.to == 1 && columns.from == 1 && columns.size > kShortRow) {
      std::memcpy(target, source, columns.size * sizeof(T));
    } else if (columns.to == 1 && columns.from == 0) {
      const T element = *source;
#pragma omp simd
      for (int64_t i = 0; i < columns.size; ++i) target[i] = element;
    } else {
      for (int64_t i = 0; i < columns.size; ++i) target[i * columns.to] = source[i * columns.from];
    }
  }
}

/// The last two axes are cut into tiles. Where the source's closest elements lie along another
/// axis than the target's, those two make square tiles, so that both use whole cache lines.
template <class T>
void copy_axes(const T* from, T* to, std::vector<Axis> axes, RunContext& context) {
  constexpr int64_t kTileElements = 4096;
  constexpr int64_t kSquareSide = 64;
  const Axis columns = axes.back();
  axes.pop_back();
  const auto closest = std::ranges::find_if(axes, [](Axis a) { return std::abs(a.from) == 1; });
  const bool transposing = closest != axes.end() && std::abs(columns.from) > 1;
  if (transposing) std::rotate(closest, closest + 1, axes.end());
  const Axis rows = axes.back();
  axes.pop_back();

  const int64_t width = std::min(columns.size, transposing ? kSquareSide : kTileElements);
  const int64_t height = std::min(rows.size, kTileElements / width);
  const int64_t across = block_count(columns.size, width);
  const int64_t down = block_count(rows.size, height);
  int64_t tiles = across * down;
  for (const Axis& axis : axes) tiles *= axis.size;

  parallel_for(context, tiles, width * height, [&](int64_t begin, int64_t end) {
    for (int64_t tile = begin; tile < end; ++tile) {
      const int64_t column = tile % across * width;
      const int64_t row = tile / across % down * height;
      int64_t source = row * rows.from + column * columns.from;
      int64_t target = row * rows.to + column * columns.to;
      int64_t rest = tile / across / down;
      for (size_t i = axes.size(); i-- > 0; rest /= axes[i].size) {
        source += rest % axes[i].size * axes[i].from;
        target += rest % axes[i].size * axes[i].to;
      }
      copy_tile(from + source, to + target, {std::min(height, rows.size - row), rows.from, rows.to},
                {std::min(width, columns.size - column), columns.from, columns.to});
    }
  });
}

bool is_empty(const Ints& dims) { return std::ranges::find(dims, 0) != dims.end(); }

}  // namespace

Ints strides_of(const Ints& dims) {
  Ints strides(dims.size());
  if (is_empty(dims)) return strides;
  int64_t stride = 1;
  for (size_t i = dims.size(); i-- > 0; stride *= dims[i]) strides[i] = dims[i] == 1 ? 0 : stride;
  return strides;
}

AxisSplit::AxisSplit(const Ints& dims, int64_t axis, int64_t count) {
  for (int64_t i = 0; i < axis; ++i) outer = checked_mul(outer, dims[i]);
  for (int64_t i = axis; i < axis + count; ++i) middle = checked_mul(middle, dims[i]);
  for (int64_t i = axis + count; i < std::ssize(dims); ++i) inner = checked_mul(inner, dims[i]);
}

void copy_strided(DType dtype, const Ints& dims, const Strided& from, const Strided& to,
                  RunContext& context) {
  if (is_empty(dims)) return;
  with_bits(dtype, [&]<class T>(T) {
    copy_axes(reinterpret_cast<const T*>(from.data), reinterpret_cast<T*>(to.data),
              collapse(dims, from.strides, to.strides), context);
  });
}

Tensor materialize(DType dtype, Ints dims, const Strided& from, RunContext& context) {
  Tensor result = Tensor::allocate(dtype, std::move(dims));
  copy_strided(dtype, result.dims(), from, row_major(result), context);
  return result;
}

Tensor filled(Ints dims, const Tensor& scalar, RunContext& context) {
  const Strided everywhere{scalar.data(), Ints(dims.size())};
  return materialize(scalar.dtype(), std::move(dims), everywhere, context);
}

Tensor padded(const Tensor& x, const Tensor& scalar, Ints dims, const Ints& low,
              const Ints& interior, RunContext& context) {
  if (dims == x.dims()) return x;
  Tensor result = filled(std::move(dims), scalar, context);
  if (x.count() == 0) return result;
  Strided inside = row_major(result);
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    inside.data += low[axis] * inside.strides[axis] * byte_width(x.dtype());
    if (!interior.empty() && x.dims()[axis] > 1) inside.strides[axis] *= interior[axis] + 1;
  }
  copy_strided(x.dtype(), x.dims(), row_major(x), inside, context);
  return result;
}

}  // namespace brz::kernels
