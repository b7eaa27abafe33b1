// What NumPy cannot take through DLPack by itself.
#pragma once

#include <array>

#include <nanobind/nanobind.h>

#include "braze/tensor.h"

namespace brz {

/// DLPack's code for an element type, and its width.
struct SharedType {
  braze::DType dtype;
  uint8_t code;
  uint8_t bits;
};

inline constexpr auto kSharedTypes = std::to_array<SharedType>({
    {braze::DType::boolean, 6, 8},
    {braze::DType::i8, 0, 8},
    {braze::DType::i16, 0, 16},
    {braze::DType::i32, 0, 32},
    {braze::DType::i64, 0, 64},
    {braze::DType::u8, 1, 8},
    {braze::DType::u16, 1, 16},
    {braze::DType::u32, 1, 32},
    {braze::DType::u64, 1, 64},
    {braze::DType::f16, 2, 16},
    {braze::DType::f32, 2, 32},
    {braze::DType::f64, 2, 64},
    {braze::DType::bf16, 4, 16},
    {braze::DType::f8e4m3fn, 10, 8},
    {braze::DType::f8e4m3fnuz, 11, 8},
    {braze::DType::f8e5m2, 12, 8},
    {braze::DType::f8e5m2fnuz, 13, 8},
    {braze::DType::f8e8m0, 14, 8},
});

/// For a tensor of 8 or 16 bits on the CPU: DLPack's code for its type, and a NumPy array of
/// unsigned integers that shares its memory. None for any other object.
nanobind::object dlpack_bits(nanobind::handle producer);

/// Where the elements of an unversioned DLPack capsule lie, on any device. It stays unused.
uintptr_t dlpack_address(const nanobind::capsule& capsule);

}  // namespace brz
