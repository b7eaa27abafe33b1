#include "ir/type.h"

#include <algorithm>
#include <numeric>

namespace brz {

Shape to_shape(std::span<const int64_t> dims) { return {dims.begin(), dims.end()}; }

Ints to_dims(const Shape& shape) {
  Ints dims;
  dims.reserve(shape.size());
  for (const Size& size : shape) dims.push_back(size.constant());
  return dims;
}

bool is_static(const Shape& shape) { return std::ranges::all_of(shape, &Size::is_constant); }

Size element_count(const Shape& shape) {
  Size count = 1;
  for (const Size& size : shape) count *= size;
  return count;
}

std::string to_string(const Type& type) {
  return fmt::format("{}[{}]", type.dtype, join(type.shape));
}

Ints all_axes(int64_t count) {
  Ints axes(count);
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

Ints inverse_permutation(const Ints& permutation) {
  Ints inverse(permutation.size());
  for (int64_t i = 0; i < std::ssize(permutation); ++i) inverse[permutation[i]] = i;
  return inverse;
}

}  // namespace brz
