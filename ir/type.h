// The type of a value in a graph.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "ir/dtype.h"
#include "ir/size/size.h"

namespace brz {

using Ints = std::vector<int64_t>;
using Shape = std::vector<Size>;

Shape to_shape(std::span<const int64_t> dims);
/// The sizes of a shape that `is_static`.
Ints to_dims(const Shape& shape);
bool is_static(const Shape& shape);
Size element_count(const Shape& shape);

/// A dense row-major tensor of known rank.
struct Type {
  DType dtype = DType::f32;
  Shape shape;

  int64_t rank() const { return std::ssize(shape); }
  Size bytes() const { return element_count(shape) * byte_width(dtype); }
  friend bool operator==(const Type&, const Type&) = default;
};

/// As in the text form: `f32[batch, 3]`.
std::string to_string(const Type& type);

/// 0, 1, ..., count - 1.
Ints all_axes(int64_t count);
Ints inverse_permutation(const Ints& permutation);

/// `items[permutation[0]]`, `items[permutation[1]]`, ...
template <class T>
std::vector<T> permuted(const std::vector<T>& items, const Ints& permutation) {
  std::vector<T> result;
  result.reserve(permutation.size());
  for (const int64_t position : permutation) result.push_back(items[position]);
  return result;
}

}  // namespace brz

template <>
struct fmt::formatter<brz::Type> : brz::ToStringFormatter<brz::Type> {};
