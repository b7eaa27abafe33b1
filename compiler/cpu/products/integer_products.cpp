#include "compiler/cpu/products/integer_products.h"

#include <algorithm>
#include <limits>

#include "ir/analysis/views.h"
#include "ir/builder.h"

namespace brz {
namespace {

struct Range {
  int64_t low = std::numeric_limits<int32_t>::min();
  int64_t high = std::numeric_limits<int32_t>::max();

  template <class T>
  bool fits() const {
    return low >= std::numeric_limits<T>::min() && high <= std::numeric_limits<T>::max();
  }
};

template <class T>
Range range_of(std::span<const T> values) {
  T low = 0;
  T high = 0;
  for (const T value : values) {
    low = std::min(low, value);
    high = std::max(high, value);
  }
  return {low, high};
}

Range range_of(const Tensor& tensor) {
  const auto count = static_cast<size_t>(tensor.count());
  if (tensor.dtype() == DType::i8) return range_of<int8_t>({tensor.elements<int8_t>(), count});
  if (tensor.dtype() == DType::i32)
    return range_of<int32_t>({tensor.aligned().elements<int32_t>(), count});
  return range_of<uint8_t>({tensor.elements<uint8_t>(), count});
}

/// Of an i32 value that is made of bytes and constants in a few steps.
Range range_of(Value x, int steps = 3) {
  x = under_views(x);
  const Values& operands = x.node->operands;
  if (x.op() == Op::constant) return range_of(x.node->tensor());
  if (x.op() == Op::cast && byte_width(operands[0].dtype()) == 1) {
    const Value bytes = under_views(operands[0]);
    if (bytes.op() == Op::constant) return range_of(bytes.node->tensor());
    return is_signed(bytes.dtype()) ? Range{-128, 127} : Range{0, 255};
  }
  if (x.op() != Op::sub || steps == 0) return {};
  const Range a = range_of(operands[0], steps - 1);
  const Range b = range_of(operands[1], steps - 1);
  const Range difference{a.low - b.high, a.high - b.low};
  return difference.fits<int32_t>() ? difference : Range{};
}

/// A scalar that, added to `x`, makes it fit a u8, if `x` is bytes less one zero point.
Value shift_to_unsigned(Value x) {
  x = under_views(x);
  Value zero_point = scalar(x.graph(), DType::i32, 0);
  if (x.op() == Op::sub) {
    const Value subtracted = under_views(x.node->operands[1]);
    if (element_count(subtracted.shape()) != 1) return {};
    zero_point = reshape(subtracted, {});
    x = x.node->operands[0];
  }
  const Range range = range_of(x);
  if (range.fits<uint8_t>()) return zero_point;
  return range.fits<int8_t>() ? zero_point + 128 : Value();
}

}  // namespace

std::optional<NarrowOperands> narrow_operands(const Node& product, const HostTarget& target) {
  if (product.type().dtype != DType::i32 || !target.is_x86()) return std::nullopt;
  const Value left = product.operands[0];
  const Value right = product.operands[1];
  const Range weights = range_of(right);
  if (!weights.fits<int16_t>() || !range_of(left).fits<int16_t>()) return std::nullopt;
  // Without such an instruction, pairs of products pass through 16 bits, where these cannot
  // saturate.
  const bool has_seven_bits = weights.low >= -64 && weights.high <= 64;
  if (target.has_byte_products ? weights.fits<int8_t>() : has_seven_bits) {
    if (const Value shift = shift_to_unsigned(left))
      return NarrowOperands{cast(left + shift, DType::u8), cast(right, DType::i8), shift};
  }
  return NarrowOperands{cast(left, DType::i16), cast(right, DType::i16)};
}

kir::Value add_packed_products(kir::Value left, kir::Value right, kir::Value sum, int64_t count,
                               const HostTarget& target) {
  kir::Builder& builder = *sum.builder;
  const int bits = 32 * sum.lanes();
  const bool is_register =
      bits == 128 || bits == 256 || (bits == 512 && target.has_feature("avx512bw"));
  const auto for_width = [&](const char* sse, const char* avx2, const char* avx512) {
    return bits == 128 ? sse : (bits == 256 ? avx2 : avx512);
  };
  if (count == 4 && is_register && !target.has_byte_products) {
    const kir::Type words = {kir::Scalar::i16, 2 * sum.lanes()};
    left = builder
               .intrinsic(for_width("llvm.x86.ssse3.pmadd.ub.sw.128", "llvm.x86.avx2.pmadd.ub.sw",
                                    "llvm.x86.avx512.pmaddubs.w.512"),
                          {words}, {left, right})
               .front();
    right = splat(builder.integer(words.scalar, 1), words.lanes);
    count = 2;
  }
  if (count == 2 && is_register) {
    const char* name = for_width("llvm.x86.sse2.pmadd.wd", "llvm.x86.avx2.pmadd.wd",
                                 "llvm.x86.avx512.pmaddw.d.512");
    return sum + builder.intrinsic(name, {sum.type()}, {left, right}).front();
  }
  if (is_register &&
      (target.has_feature("avx512vnni") || (bits < 512 && target.has_feature("avxvnni")))) {
    return builder
        .intrinsic(fmt::format("llvm.x86.avx512.vpdpbusd.{}", bits), {sum.type()},
                   {sum, left, right})
        .front();
  }
  const int64_t each = 32 / count;
  for (int64_t above = 0; above < 32; above += each) {
    const kir::Value a =
        count == 2 ? signed_shr(left << above, 32 - each) : (left << above) >> (32 - each);
    sum = mul_add(a, signed_shr(right << above, 32 - each), sum);
  }
  return sum;
}

}  // namespace brz
