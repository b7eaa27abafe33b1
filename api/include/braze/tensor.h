// The values that go into a model and come out of it.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "braze/export.h"

namespace braze {

/// New element types are added at the end. A number of 4 or 2 bits lies in the low bits of a byte
/// of its own, as in ml_dtypes.
enum class DType {
  boolean,
  i8,
  i16,
  i32,
  i64,
  u8,
  u16,
  u32,
  u64,
  f16,
  bf16,
  f32,
  f64,
  f8e4m3fn,
  f8e4m3fnuz,
  f8e5m2,
  f8e5m2fnuz,
  f8e8m0,
  f4e2m1,
  i4,
  u4,
  i2,
  u2,
  string
};

BRAZE_API std::string_view to_string(DType dtype);

/// The element type of a C++ number type.
template <class T>
  requires std::is_arithmetic_v<T> && (sizeof(T) <= 8)
constexpr DType dtype_of() {
  constexpr bool is_signed = std::is_signed_v<T>;
  if (std::is_same_v<T, bool>) return DType::boolean;
  if (std::is_floating_point_v<T>) return sizeof(T) == 4 ? DType::f32 : DType::f64;
  if (sizeof(T) == 1) return is_signed ? DType::i8 : DType::u8;
  if (sizeof(T) == 2) return is_signed ? DType::i16 : DType::u16;
  if (sizeof(T) == 4) return is_signed ? DType::i32 : DType::u32;
  return is_signed ? DType::i64 : DType::u64;
}

/// A dense row-major array. Copies of a tensor share its elements.
class BRAZE_API Tensor {
 public:
  /// Elements for the caller to fill.
  static Tensor allocate(DType dtype, std::vector<int64_t> shape);
  /// Refers to the caller's elements, which Braze writes only for an output of `run_into`. They
  /// must stay valid while the tensor is in use; `owner`, if given, is kept for that long.
  static Tensor borrow(DType dtype, std::vector<int64_t> shape, const void* data,
                       std::shared_ptr<const void> owner = {});
  /// The same on `device`, which is `cpu` or `cuda:N`. Work that writes the elements must have
  /// finished before a run begins.
  static Tensor borrow_on(std::string_view device, DType dtype, std::vector<int64_t> shape,
                          const void* data, std::shared_ptr<const void> owner = {});
  /// The only way to make a tensor of strings, which may hold any bytes.
  static Tensor from_strings(std::vector<int64_t> shape, std::vector<std::string> strings);

  /// `cpu` or `cuda:N`. A tensor without elements is on the CPU.
  std::string device() const;
  DType dtype() const;
  const std::vector<int64_t>& shape() const;
  int64_t element_count() const;
  int64_t byte_count() const;
  /// Of a tensor of strings, these bytes are private.
  void* data() const;

  /// The string at a row-major position. It is valid for as long as the tensor.
  std::string_view string_at(int64_t position) const;

  /// Throws unless T is the element type, and the tensor is on the CPU.
  template <class T>
  std::span<T> elements() const {
    return {static_cast<T*>(data_of(dtype_of<std::remove_const_t<T>>())),
            static_cast<size_t>(element_count())};
  }

 private:
  friend struct TensorAccess;
  struct Impl;
  explicit Tensor(std::shared_ptr<const Impl> impl) : impl_(std::move(impl)) {}
  void* data_of(DType expected) const;

  std::shared_ptr<const Impl> impl_;
};

/// The type and the first values, for a person to read: `f32[2, 3] = [0.5, 1, 2, ...]`.
BRAZE_API std::string to_string(const Tensor& tensor);

}  // namespace braze
