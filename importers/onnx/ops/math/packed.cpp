// Ops on codes that are packed into words.
#include <algorithm>
#include <bit>

#include "formulas/formulas.h"
#include "formulas/numbers/gguf_blocks.h"
#include "formulas/numbers/packing.h"
#include "importers/onnx/rules.h"

namespace brz::onnx {
namespace {

/// A group of digits makes one number, which takes `bits` bits.
struct Grouping {
  int64_t radix;
  int64_t group;
  int bits;

  Size words_for(const Size& digits, int word_bits) const {
    return ceil_div(ceil_div(digits, group) * bits, word_bits);
  }
};

Grouping grouping_of(const OnnxNode& node) {
  if (node.has("bits") == (node.has("radix") || node.has("group_size"))) {
    fail_invalid("it needs either 'bits', or 'radix' and 'group_size'");
  }
  if (node.has("bits")) {
    const int64_t bits = node.integer("bits");
    if (bits < 1 || bits > 8) fail_invalid("'bits' is {}, but must be from 1 to 8", bits);
    return {int64_t{1} << bits, 1, static_cast<int>(bits)};
  }
  const int64_t radix = node.integer("radix");
  const int64_t group = node.integer("group_size");
  bool fits = radix >= 2 && radix <= 256 && group >= 1;
  int64_t numbers = 1;
  for (int64_t i = 0; fits && i < group; ++i) {
    fits = !__builtin_mul_overflow(numbers, radix, &numbers);
  }
  if (!fits) fail_invalid("groups of {} digits in radix {} are not possible", group, radix);
  return {radix, group, static_cast<int>(std::bit_width(static_cast<uint64_t>(numbers - 1)))};
}

int word_bits(DType dtype) {
  if (dtype != DType::u8 && dtype != DType::u32) fail_invalid("words are u8 or u32, not {}", dtype);
  return dtype == DType::u8 ? 8 : 32;
}

Value bytes_input(const OnnxNode& node) {
  const Value x = node.input_of_min_rank(0, 1);
  if (x.dtype() != DType::u8) fail_invalid("its input is {}, but must hold u8", x.type());
  return x;
}

Value pack(const OnnxNode& node) {
  const Grouping grouping = grouping_of(node);
  const DType dtype = node.dtype("output_type", DType::u8);
  const int64_t axis = node.axis(-1, bytes_input(node).rank());
  const Value digits = move_axis(node.input(0), axis, -1);
  const Value words =
      regroup_bits(join_digits(digits, grouping.radix, grouping.group), grouping.bits,
                   word_bits(dtype), grouping.words_for(digits.dim(-1), word_bits(dtype)));
  return move_axis(cast(words, dtype), -1, axis);
}

Value unpack(const OnnxNode& node) {
  const Grouping grouping = grouping_of(node);
  const Value x = node.input_of_min_rank(0, 1);
  const int64_t axis = node.axis(-1, x.rank());
  const Size count = node.integer_input(1).size();
  Shape shape = x.shape();
  shape[axis] = grouping.words_for(count, word_bits(x.dtype()));
  const Value numbers =
      regroup_bits(move_axis(with_shape(x, shape), axis, -1), word_bits(x.dtype()), grouping.bits,
                   ceil_div(count, grouping.group));
  return move_axis(split_digits(numbers, grouping.radix, grouping.group, count), -1, axis);
}

Value dequantize_packed(const OnnxNode& node) {
  constexpr std::string_view kFamily = "gguf:";
  const std::string_view name = node.text("format");
  if (!name.starts_with(kFamily)) fail_invalid("ONNX has no packed format '{}'", name);
  const BlockFormat& format = gguf_format(name.substr(kFamily.size()));
  const Ints dims = node.integers("shape");
  if (dims.empty() || std::ranges::min(dims) < 0 || dims.back() % format.elements != 0) {
    fail_invalid("[{}] is no shape whose rows are whole blocks of {}", join(dims), format.elements);
  }
  const Size blocks = floor_div(element_count(to_shape(dims)), format.elements);
  const Value bytes = with_shape(bytes_input(node), {blocks * format.bytes});
  const Value weights = format.decode(reshape(bytes, {blocks, format.bytes}));
  return cast(reshape(weights, to_shape(dims)), node.dtype("output_dtype", DType::f32));
}

}  // namespace

Rules packed_rules() {
  return {{"DequantizePacked", dequantize_packed}, {"Pack", pack}, {"Unpack", unpack}};
}

}  // namespace brz::onnx
