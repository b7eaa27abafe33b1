// The ops of com.microsoft whose weights are quantized in blocks. They are spelled out as formulas,
// and a back end keeps the weights packed: see compiler/kernel/packed_weights.h.
#include "formulas/formulas.h"
#include "formulas/numbers/blocks.h"
#include "formulas/numbers/conversions.h"
#include "importers/onnx/rules.h"

namespace brz::onnx {
namespace {

int64_t positive(const OnnxNode& node, std::string_view name,
                 std::optional<int64_t> fallback = {}) {
  const int64_t number = node.integer(name, fallback);
  if (number < 1) fail_invalid("'{}' cannot be {}", name, number);
  return number;
}

/// Exporters store these inputs flat or with their axes.
Value input_as(const OnnxNode& node, int64_t index, const Shape& shape) {
  const Value x = node.input(index);
  require_equal(
      node.graph(), element_count(x.shape()), element_count(shape),
      fmt::format("{} is {}, but must hold [{}]", node.input_role(index), x.type(), join(shape)));
  return reshape(x, shape);
}

Value bytes_as(const OnnxNode& node, int64_t index, const Shape& shape) {
  if (node.input(index).dtype() != DType::u8)
    fail_invalid("{} is {}, but must hold u8", node.input_role(index), node.input(index).type());
  return input_as(node, index, shape);
}

Value rows_of_depth(const OnnxNode& node, const Size& depth) {
  const Value x = widen(node.input_of_min_rank(0, 1));
  return with_shape(x, joined(outer_shape(x), {depth}));
}

/// `[N, K]`, with the last block whole.
Value weights_of_few_bits(const OnnxNode& node, int64_t bits, int64_t block) {
  const Size columns = positive(node, "N");
  const Size blocks = ceil_div(positive(node, "K"), block);
  const Size depth = blocks * block;
  const auto spread = [&](Value parameter) {
    if (!node.has_input(4)) return over_blocks(parameter, 1, block, depth);
    const Value owners = node.input_of_rank(4, 1);
    return gather(parameter, {pad_axis(owners, 0, 0, 0, depth - owners.dim(0))}, 1, false);
  };
  const Value codes =
      unpacked_codes(bytes_as(node, 1, {columns, ceil_div(depth * bits, 8)}), bits, depth);
  Operand zero = 1 << (bits - 1);
  if (node.has_input(3)) {
    const Value given =
        is_float(node.input(3).dtype())
            ? input_as(node, 3, {columns, blocks})
            : unpacked_codes(bytes_as(node, 3, {columns, ceil_div(blocks * bits, 8)}), bits,
                             blocks);
    zero = cast(spread(given), DType::f32);
  }
  return (cast(codes, DType::f32) - zero) *
         cast(spread(input_as(node, 2, {columns, blocks})), DType::f32);
}

Value product_of_few_bits(const OnnxNode& node) {
  if (node.flag("weight_prepacked")) {
    fail_unsupported(
        "its weights are laid out for one GPU's kernels\n  export them without 'weight_prepacked'");
  }
  const int64_t bits = positive(node, "bits", 4);
  const int64_t block = positive(node, "block_size");
  if (bits > 8 || block % kRoundedGroup != 0)
    fail_invalid("it cannot have blocks of {} codes of {} bits", block, bits);
  Value x = rows_of_depth(node, node.integer("K"));
  Value y;
  if (element_count(node.input(1).shape()) == 0) {
    y = full(node.graph(), {DType::f32, joined(outer_shape(x), {node.integer("N")})}, 0);
  } else {
    const Value weights = weights_of_few_bits(node, bits, block);
    x = pad_axis(x, 0, -1, 0, weights.dim(1) - x.dim(-1));
    if (gains_by_rounding(node.integer("accuracy_level", 0), bits)) x = rounded_to_bytes(x);
    y = matmul(x, move_axis(weights, 0, 1));
  }
  if (node.has_input(5)) y = y + widen(input_as(node, 5, {y.dim(-1)}));
  return cast(y, node.input(0).dtype());
}

/// The 16 levels of bitsandbytes's formats.
Tensor levels_of(int64_t quant_type) {
  if (quant_type == 0) {
    std::vector<double> levels = {0, 1. / 192, 2. / 3, 1, 1. / 3, 1. / 2, 1. / 6, 1. / 4};
    for (size_t i = 0; i < 8; ++i) levels.push_back(-levels[i]);
    return Tensor::from_doubles(DType::f32, {16}, levels);
  }
  if (quant_type != 1) fail_invalid("'quant_type' cannot be {}", quant_type);
  // The quantiles of a normal distribution, as QLoRA defines them.
  return Tensor::from_doubles(
      DType::f32, {16},
      {-1, -0.6961928009986877, -0.5250730514526367, -0.39491748809814453, -0.28444138169288635,
       -0.18477343022823334, -0.09105003625154495, 0, 0.07958029955625534, 0.16093020141124725,
       0.24611230194568634, 0.33791524171829224, 0.44070982933044434, 0.5626170039176941,
       0.7229568362236023, 1});
}

/// Its blocks run through all rows of `[N, K]`, and a byte has its first code in its high bits.
Value product_of_levels(const OnnxNode& node) {
  const Shape shape = {positive(node, "N"), positive(node, "K")};
  const Size count = element_count(shape);
  const int64_t block = positive(node, "block_size");
  const Value bytes = bytes_as(node, 1, {ceil_div(count, 2), 1});
  const Value shifts = 4 - iota(node.graph(), {DType::u8, {2}}, 0) * 4;
  const Value codes = slice_axis(flattened(shift_right(bytes, shifts) & 15), 0, 0, count);
  const Value levels =
      gather(constant(node.graph(), levels_of(node.integer("quant_type"))), {codes}, 0, false);
  const Value scales = over_blocks(input_as(node, 2, {ceil_div(count, block)}), 0, block, count);
  Value weights = reshape(levels * widen(scales), shape);
  if (node.flag("transB", true)) weights = move_axis(weights, 0, 1);
  return cast(matmul(rows_of_depth(node, weights.dim(0)), weights), node.input(0).dtype());
}

Value dequantized_table(const OnnxNode& node) {
  const Value data = node.input_of_min_rank(0, 1);
  const int64_t bits = data.dtype() == DType::u8 ? positive(node, "bits", 4) : 8;
  if (8 % bits != 0) fail_invalid("'bits' cannot be {}", bits);
  const auto numbers = [&](Value x, const Size& count) {
    return convert(bits < 8 ? unpacked_codes(x, bits, count) : x, DType::f32);
  };
  const Value codes = numbers(data, data.dim(-1) * (8 / bits));
  const int64_t axis = normalize_axis(node.integer("quantize_axis", 1), data.rank());
  const int64_t block = node.integer("block_size", 128);
  if (block < 0) fail_invalid("'block_size' cannot be {}", block);
  const auto spread = [&](Value parameter) {
    return broadcast_to(
        block == 0 ? parameter : over_blocks(parameter, axis, block, codes.dim(axis)),
        codes.shape());
  };
  const Value scales = node.input_of_rank(2, data.rank());
  Operand zero = data.dtype() == DType::u8 ? 1 << (bits - 1) : 0;
  if (node.has_input(3)) zero = spread(numbers(node.input_of_rank(3, data.rank()), scales.dim(-1)));
  return (codes - zero) * cast(spread(scales), DType::f32);
}

/// An index out of range gives zeros.
Value gather_from_blocks(const OnnxNode& node) {
  const Value table = dequantized_table(node);
  const int64_t axis = normalize_axis(node.integer("gather_axis", 0), table.rank());
  const Value indices = cast(node.input(1), DType::i64);
  const Value count = size_value(node.graph(), table.dim(axis));
  const Value is_inside = (indices >= -count) & (indices < count);
  const Value rows = pick(table, axis, select(is_inside, indices, 0), true);
  const Shape spread = joined(indices.shape(), Shape(table.rank() - 1 - axis, 1));
  return cast(select(reshape(is_inside, spread), rows, 0), node.input(2).dtype());
}

}  // namespace

Rules block_weight_rules() {
  return {
      {"com.microsoft.GatherBlockQuantized", gather_from_blocks},
      {"com.microsoft.MatMulBnb4", product_of_levels},
      {"com.microsoft.MatMulNBits", product_of_few_bits},
  };
}

}  // namespace brz::onnx
