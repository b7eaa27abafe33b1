#include "compiler/cpu/products/integer_products.h"

#include <algorithm>
#include <bit>

#include "compiler/cpu/products/product_tile.h"
#include "compiler/kernel/product.h"
#include "ir/analysis/integer_ranges.h"
#include "ir/analysis/views.h"
#include "ir/analysis/work.h"
#include "ir/builder.h"
#include "passes/cloning.h"

namespace brz {
namespace {

/// In a shallow product, most weights are near their channel's largest, and the guard often fails.
/// Unless the activations are mostly small, as they are where 0 is their least value.
bool suits_guard(const Node& product, const HostTarget& target) {
  constexpr int64_t kDeep = 256;
  const ProductShape shape(product);
  if (!target.is_x86() || !provably_le(target.vector_bytes, shape.channels) ||
      choose_tile(product, target).lanes * 4 != target.vector_bytes ||
      (target.vector_bytes == 64 && !target.has_feature("avx512bw"))) {
    return false;
  }
  return provably_le(kDeep, shape.depth()) || range_of_integers(product.operands[0]).low >= 0;
}

/// Of LLVM's intrinsic for vectors of that many bits.
const char* for_width(int bits, const char* sse, const char* avx2, const char* avx512) {
  return bits == 128 ? sse : (bits == 256 ? avx2 : avx512);
}

/// Each two neighbouring products of u8 and i8, added with saturation.
kir::Value sums_of_pairs(kir::Value left, kir::Value right) {
  const int bits = left.lanes() * bit_width(left.scalar());
  const char* name = for_width(bits, "llvm.x86.ssse3.pmadd.ub.sw.128", "llvm.x86.avx2.pmadd.ub.sw",
                               "llvm.x86.avx512.pmaddubs.w.512");
  return left.builder->intrinsic(name, {{kir::Scalar::i16, bits / 16}}, {left, right}).front();
}

/// The operand in `dtype`, which is u8 or i8, if it is bytes less one zero point. The second value
/// is the i32 scalar that this has added to it.
std::optional<std::pair<Value, Value>> as_bytes(Value operand, DType dtype) {
  Value x = under_views(operand);
  Value shift = scalar(x.graph(), DType::i32, 0);
  if (x.op() == Op::sub) {
    const Value subtracted = under_views(x.node->operands[1]);
    if (element_count(subtracted.shape()) != 1) return std::nullopt;
    shift = reshape(subtracted, {});
    x = x.node->operands[0];
  }
  const IntegerRange range = range_of_integers(x);
  if (!range.fits<uint8_t>() && !range.fits<int8_t>()) return std::nullopt;
  Value bytes = computed_in(x, dtype);
  if (dtype == DType::u8 ? !range.fits<uint8_t>() : !range.fits<int8_t>()) {
    const int64_t half = dtype == DType::u8 ? 128 : -128;
    bytes = bytes ^ half;
    shift = shift + half;
  }
  return std::pair(with_views_of(operand, bytes), shift);
}

}  // namespace

std::optional<NarrowOperands> narrow_operands(const Node& product, bool has_constant_weights,
                                              const HostTarget& target) {
  if (product.type().dtype != DType::i32) return std::nullopt;
  const Value left = product.operands[0];
  const Value right = product.operands[1];
  const IntegerRange weights = range_of_integers(right);
  if (!weights.fits<int16_t>() || !range_of_integers(left).fits<int16_t>()) return std::nullopt;
  // Pairs of these cannot saturate.
  const bool is_safe = target.has_byte_products || (target.is_x86() && weights.magnitude() <= 64);
  if (weights.fits<int8_t>() &&
      (is_safe || (has_constant_weights && suits_guard(product, target)))) {
    if (const auto bytes = as_bytes(left, target.is_x86() ? DType::u8 : DType::i8))
      return NarrowOperands{bytes->first, computed_in(right, DType::i8), bytes->second, !is_safe};
  }
  if (!target.is_x86()) return std::nullopt;
  return NarrowOperands{computed_in(left, DType::i16), computed_in(right, DType::i16)};
}

Value bounds_of_panels(Value panels, int64_t per_step) {
  Shape split = panels.shape();
  split.back() = floor_div(split.back(), per_step);
  split.emplace_back(per_step);
  const Value weights = reshape(panels, split);
  // The magnitude of -128 wraps to itself, and so does its negative.
  const Value bounds = reduce(-abs(weights), Op::min, {-2});
  split.resize(split.size() - 2);
  split.back() *= per_step;
  return stored(reshape(bounds, split));
}

kir::Value lowest_bound(kir::Value bytes, kir::Value bounds, kir::Value lowest) {
  return min(lowest, sums_of_pairs(bytes, bounds));
}

Value by_way_of_f32(const Node& product, const std::function<Value(const Node&)>& lower) {
  if (product.type().dtype != DType::i32) return {};
  const int64_t left = range_of_integers(product.operands[0]).magnitude();
  const int64_t right = range_of_integers(product.operands[1]).magnitude();
  const auto stays_below = [&](int bits) {
    return provably_le(terms_per_element(product),
                       ((1 << bits) - 1) / std::max<int64_t>(left * right, 1));
  };
  if (std::max(left, right) > UINT8_MAX || !stays_below(24)) return {};
  const Values operands = {computed_in(product.operands[0], DType::f32),
                           computed_in(product.operands[1], DType::f32)};
  const Value sums = lower(product.graph->add({product.op, operands, product.attributes}));
  if (!stays_below(22)) return cast(sums, DType::i32);
  // Beside this number, the last bits of a float count ones. That spares a cast its tests.
  constexpr float kOffset = 0x1.8p23F;
  return bitcast(sums + kOffset, DType::i32) - std::bit_cast<int32_t>(kOffset);
}

kir::Value add_packed_products(kir::Value left, kir::Value right, kir::Value sum, int64_t count,
                               const HostTarget& target) {
  kir::Builder& builder = *sum.builder;
  const int bits = 32 * sum.lanes();
  if (!target.is_x86() && (bits == 64 || bits == 128)) {
    const kir::Value bytes =
        builder.pure(kir::Opcode::bitcast, {kir::Scalar::i8, bits / 8}, {right});
    return builder.intrinsic("llvm.aarch64.neon.sdot", {sum.type()}, {sum, left, bytes}).front();
  }
  const bool is_register =
      bits == 128 || bits == 256 || (bits == 512 && target.has_feature("avx512bw"));
  if (count == 4 && is_register && !target.has_byte_products) {
    left = sums_of_pairs(left, right);
    right = splat(like(left, 1), left.lanes());
    count = 2;
  }
  if (count == 2 && is_register) {
    const char* name = for_width(bits, "llvm.x86.sse2.pmadd.wd", "llvm.x86.avx2.pmadd.wd",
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

kir::Value add_small_products(kir::Value codes, kir::Value bytes, kir::Value sum,
                              const HostTarget& target) {
  if (target.has_byte_products || (codes.lanes() == 16 && !target.has_feature("avx512bw")))
    return add_packed_products(codes, bytes, sum ? sum : codes.builder->zero(codes.type()), 4,
                               target);
  return sum ? sum + sums_of_pairs(codes, bytes) : sums_of_pairs(codes, bytes);
}

kir::Value widened_sums(kir::Value sum, const HostTarget& target) {
  if (sum.scalar() == kir::Scalar::i32) return sum;
  const kir::Value zero = sum.builder->zero({kir::Scalar::i32, sum.lanes() / 2});
  return add_packed_products(sum, splat(like(sum, 1), sum.lanes()), zero, 2, target);
}

}  // namespace brz
