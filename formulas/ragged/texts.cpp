#include "formulas/ragged/texts.h"

#include "formulas/formulas.h"
#include "ir/string_ops.h"
#include "ir/strings.h"
#include "support/utf8.h"

namespace brz {
namespace {

constexpr int kLongestLetter = 4;

Value is_between(Value x, Operand low, Operand high) { return (x >= low) & (x <= high); }
Value as_count(Value condition) { return cast(condition, DType::i32); }

/// `x[i + distance]` for each i, and 0 beyond the ends.
Value shifted(Value x, int64_t distance) {
  return slice_axis(pad_axis(x, 0, 0, kLongestLetter, kLongestLetter), 0, kLongestLetter + distance,
                    x.dim(0));
}

}  // namespace

Value text_constant(Graph& graph, std::string text) {
  return constant(graph, string_tensor({}, {std::move(text)}));
}

TextBytes::TextBytes(Value texts) {
  const Values parts = string_bytes(texts);
  bytes = parts[0];
  rows = Rows::of_lengths(parts[1], bytes.dim(0));
}

Value TextBytes::starts_letter() const { return not_equal(bytes & 0xC0, 0x80); }

DecodedLetters decode_utf8(const TextBytes& texts) {
  const Value first = cast(texts.bytes, DType::i32);
  const Value left = texts.rows.spread(texts.rows.ends()) - count_to(first.graph(), first.dim(0));
  const Value followers = select(is_between(first, 0xC2, 0xF4),
                                 1 + as_count(first >= 0xE0) + as_count(first >= 0xF0), 0);
  // The range of the second byte rules out long forms, surrogates, and what lies beyond Unicode.
  const Value low =
      0x80 + as_count(equal(first, 0xE0)) * 0x20 + as_count(equal(first, 0xF0)) * 0x10;
  const Value high =
      0xBF - as_count(equal(first, 0xED)) * 0x20 - as_count(equal(first, 0xF4)) * 0x30;
  Value code_point = select(first < 0x80, first, first & shift_right(first * 0 + 0x3F, followers));
  Value takes = followers > 0;
  Value taken = followers * 0;
  Value is_start = first >= 0;
  for (int64_t distance = 1; distance < kLongestLetter; ++distance) {
    const Value byte = shifted(first, distance);
    takes = takes & (followers >= distance) & (left > distance) &
            (distance == 1 ? is_between(byte, low, high) : is_between(byte, 0x80, 0xBF));
    code_point = select(takes, shift_left(code_point, 6) | (byte & 0x3F), code_point);
    taken = taken + as_count(takes);
    is_start = is_start & ~shifted(takes, -distance);
  }
  return {is_start, (first < 0x80) | ((followers > 0) & equal(taken, followers)), code_point};
}

Value is_code_point(Value x) {
  return is_between(x, 0, static_cast<int64_t>(kLastCodePoint)) & ~is_between(x, 0xD800, 0xDFFF);
}

Value encode_utf8(Value code_points, const Rows& rows) {
  const Value followers = as_count(code_points >= 0x80) + as_count(code_points >= 0x800) +
                          as_count(code_points >= 0x10000);
  const Value lengths = select(is_code_point(code_points), followers + 1, 0);
  const Rows letters = Rows::of_lengths(lengths);
  const Value column = cast(letters.column_of_each(), DType::i32);
  const Value rest = letters.spread(followers) - column;
  const Value bits = shift_right(letters.spread(code_points), rest * 6);
  const Value mark = select(rest > 0, shift_right(rest * 0 + 0xFF80, rest), 0);
  const Value bytes =
      cast(select(column > 0, (bits & 0x3F) | 0x80, (bits | mark) & 0xFF), DType::u8);
  const Rows texts = {pick(letters.splits, 0, rows.splits), letters.total};
  return string_from_bytes(bytes, texts.starts(), texts.lengths());
}

}  // namespace brz
