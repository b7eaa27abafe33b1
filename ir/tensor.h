// Tensors in host memory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "ir/type.h"

namespace brz {

/// A dense row-major array. Copies share their elements, which only the maker of a tensor writes.
class Tensor {
 public:
  Tensor() = default;

  /// Uninitialized elements, aligned to a cache line. Throws if the memory is not there.
  static Tensor allocate(DType dtype, Ints dims);
  /// Elements that live elsewhere, such as in a mapped file, for as long as `owner` does. The
  /// owner may be null, and `data` need not be aligned.
  static Tensor borrow(DType dtype, Ints dims, const void* data, std::shared_ptr<const void> owner);
  /// Each value converted to `dtype`. One value fills the whole tensor.
  static Tensor from_doubles(DType dtype, Ints dims, const std::vector<double>& values);
  static Tensor from_ints(DType dtype, Ints dims, const Ints& values);

  DType dtype() const { return dtype_; }
  const Ints& dims() const { return dims_; }
  int64_t rank() const { return std::ssize(dims_); }
  int64_t count() const { return count_; }
  int64_t bytes() const { return count_ * byte_width(dtype_); }
  Type type() const { return {dtype_, to_shape(dims_)}; }

  /// Never null: an empty tensor points at a few readable bytes.
  std::byte* data() const { return data_; }
  const std::shared_ptr<const void>& owner() const { return owner_; }
  /// The elements of a tensor that is `aligned`.
  template <class T>
  T* elements() const {
    return reinterpret_cast<T*>(data_);
  }

  /// One element, of any type and alignment. Slow: not for kernels.
  double double_at(int64_t position) const;
  int64_t int_at(int64_t position) const;
  Ints to_ints() const;

  /// The same elements under other sizes.
  Tensor reshaped(Ints dims) const;
  Tensor clone() const;
  /// This tensor if its elements have their natural alignment, and otherwise a copy.
  Tensor aligned() const;

 private:
  Tensor(DType dtype, Ints dims);

  DType dtype_ = DType::f32;
  Ints dims_;
  int64_t count_ = 0;
  std::byte* data_ = nullptr;
  std::shared_ptr<const void> owner_;
};

/// The same type and the same bits.
bool operator==(const Tensor& a, const Tensor& b);

/// Cache-line-aligned memory, on huge pages where it is large. Throws if it is not there.
std::shared_ptr<std::byte> allocate_bytes(int64_t bytes);

/// Memory of which most may never be touched, and which takes none of the machine's until it is.
/// Null if the system does not grant that, or if it would count against a session's limit.
std::shared_ptr<std::byte> reserve_address_space(int64_t bytes);

}  // namespace brz
