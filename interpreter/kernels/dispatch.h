// From element types known at run time to C++ types, and from work to threads.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>

#include "interpreter/interpreter.h"

namespace brz::kernels {

/// `visit(T{})` for the type T that stores `dtype`, which is not a 16-bit float. A bool is a byte.
template <class Visit>
auto with_type(DType dtype, const Visit& visit) {
  switch (dtype) {
    case DType::i8: return visit(int8_t{});
    case DType::i16: return visit(int16_t{});
    case DType::i32: return visit(int32_t{});
    case DType::i64: return visit(int64_t{});
    case DType::boolean:
    case DType::u8: return visit(uint8_t{});
    case DType::u16: return visit(uint16_t{});
    case DType::u32: return visit(uint32_t{});
    case DType::u64: return visit(uint64_t{});
    case DType::f32: return visit(float{});
    case DType::f64: return visit(double{});
    default: fail_internal("{} must be widened before it is computed with", dtype);
  }
}

/// `visit(T{})` for the unsigned integer type T that is as wide as `dtype`.
template <class Visit>
auto with_bits(DType dtype, const Visit& visit) {
  switch (byte_width(dtype)) {
    case 1: return visit(uint8_t{});
    case 2: return visit(uint16_t{});
    case 4: return visit(uint32_t{});
    default: return visit(uint64_t{});
  }
}

/// RunContext::parallel_for, without allocating a closure.
template <class Body>
void parallel_for(RunContext& context, int64_t count, int64_t item_cost, const Body& body) {
  if (count > 0) context.parallel_for(count, item_cost, std::cref(body));
}

/// How many blocks of `block` items cover `count` of them.
constexpr int64_t block_count(int64_t count, int64_t block) { return (count + block - 1) / block; }

/// Calls `body(begin, end)` on ranges of `count` elements, cut where no cache line is shared.
template <class Body>
void parallel_elements(RunContext& context, int64_t count, int64_t element_cost, const Body& body) {
  constexpr int64_t kBlock = 1024;
  if (count <= kBlock) return body(int64_t{0}, count);
  parallel_for(
      context, block_count(count, kBlock), kBlock * element_cost,
      [&](int64_t begin, int64_t end) { body(begin * kBlock, std::min(end * kBlock, count)); });
}

}  // namespace brz::kernels
