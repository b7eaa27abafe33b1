#include "compiler/gpu/products/widened_products.h"

#include "compiler/kernel/product.h"
#include "ir/analysis/views.h"
#include "ir/builder.h"
#include "passes/cloning.h"

namespace brz::gpu {
namespace {

/// `x` in `dtype`, if it is a constant that was folded from that type, and so fits it; or `x`.
Value narrowed_constant(Value x, DType dtype) {
  const Value source = under_views(x);
  if (source.op() != Op::constant) return x;
  const Tensor& wide = source.node->tensor();
  const Tensor narrow = Tensor::allocate(dtype, wide.dims());
  for (int64_t i = 0; i < wide.count(); ++i) {
    const uint16_t bits = narrow.elements<uint16_t>()[i] =
        to_float16_bits(dtype, wide.double_at(i));
    if (from_float16_bits(dtype, bits) != wide.double_at(i)) return x;
  }
  return with_views_of(x, constant(x.graph(), narrow));
}

}  // namespace

Value before_widening(Value x) {
  if (!is_widened(x) || x.dtype() != DType::f32) return x;
  return with_views_of(x, under_views(x).node->operands[0]);
}

Values narrowest_operands(const Node& product) {
  Values narrow = {before_widening(product.operands[0]), before_widening(product.operands[1])};
  for (const size_t side : {0, 1}) {
    if (byte_width(narrow[side].dtype()) > byte_width(narrow[1 - side].dtype()))
      narrow[side] = narrowed_constant(narrow[side], narrow[1 - side].dtype());
  }
  return narrow[0].dtype() == narrow[1].dtype() ? narrow : product.operands;
}

Value with_operands(const Node& product, Value left, Value right) {
  const DType dtype = product.type().dtype;
  const auto multiply = [&](const Values& in) -> Values {
    return product.graph
        ->add({product.op, {cast(in[0], dtype), cast(in[1], dtype)}, product.attributes})
        .results();
  };
  if (left.dtype() == dtype) return multiply({left, right}).front();
  return composite(Op::widened_product, {}, {left, right}, multiply).front();
}

const Node* product_in(const Node& fusion) {
  for (const auto& node : fusion.regions.front().nodes) {
    if (node->op == Op::widened_product || node->op == Op::packed_product) return node.get();
  }
  return tiled_product(fusion);
}

}  // namespace brz::gpu
