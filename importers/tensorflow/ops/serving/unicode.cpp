// Ops that count in the bytes or the letters of strings.
#include <algorithm>
#include <cctype>

#include "formulas/formulas.h"
#include "formulas/ragged/texts.h"
#include "formulas/reductions.h"
#include "importers/tensorflow/rules.h"
#include "ir/string_ops.h"

namespace brz::tf {
namespace {

constexpr int64_t kReplacementLetter = 0xFFFD;

bool counts_letters(const TfNode& node) {
  return node.choice("unit", {"BYTE", "UTF8_CHAR"}) != "BYTE";
}

Value length(const TfNode& node) {
  const TextBytes texts(node.input(0));
  Rows units = texts.rows;
  if (counts_letters(node)) units.splits = units.splits_after(texts.starts_letter());
  return reshape(cast(units.lengths(), DType::i32), node.input(0).shape());
}

Value substring(const TfNode& node) {
  const TextBytes texts(node.input(0));
  const auto per_text = [&](Value x) { return reshape(x, node.input(0).shape()); };
  Rows units = texts.rows;
  if (counts_letters(node)) units.splits = units.splits_after(texts.starts_letter());
  const Value count = per_text(units.lengths());
  const Value given = cast(node.input(1), DType::i64);
  const Value wanted = cast(node.input(2), DType::i64);
  const Value first = select(given < 0, given + count, given);
  check_all((first >= 0) & (first <= count), "a position lies outside its string");
  const auto byte_at = [&](Value unit) {
    const Value position = per_text(units.starts()) + unit;
    if (!counts_letters(node)) return position;
    const Value starts = pad_axis(where_true(texts.starts_letter()), 0, 0, 0, 1);
    return select(unit < count, pick(starts, 0, position), per_text(texts.rows.ends()));
  };
  // A negative length takes all bytes, but no letters.
  const Value taken = select(wanted < 0, counts_letters(node) ? count * 0 : count, wanted);
  const Value start = byte_at(first);
  return string_from_bytes(texts.bytes, start,
                           byte_at(first + minimum(taken, count - first)) - start);
}

void require_utf8(const TfNode& node, std::string_view attribute) {
  std::string name(node.text(attribute));
  std::erase(name, '-');
  std::ranges::transform(name, name.begin(),
                         [](unsigned char letter) { return std::toupper(letter); });
  if (name != "UTF8")
    fail_unsupported("the encoding is {}, but only UTF-8 is supported", node.text(attribute));
}

std::string_view error_policy(const TfNode& node) {
  return node.choice("errors", {"replace", "strict", "ignore"});
}

Values decode_with_offsets(const TfNode& node) {
  require_utf8(node, "input_encoding");
  const TextBytes texts(node.input(0));
  const DecodedLetters letters = decode_utf8(texts);
  if (error_policy(node) == "strict")
    check_all(letters.is_valid | ~letters.is_start, "a string is not valid UTF-8");
  Value is_good = letters.is_valid;
  if (node.flag("replace_control_characters")) is_good = is_good & (letters.code_point >= ' ');
  const Value is_kept =
      error_policy(node) == "ignore" ? letters.is_start & is_good : letters.is_start;
  const Value kept = where_true(is_kept);
  const Value code_points =
      select(is_good, letters.code_point, node.integer("replacement_char", kReplacementLetter));
  return {cast(texts.rows.splits_after(is_kept), node.dtype("Tsplits", DType::i64)),
          pick(code_points, 0, kept), pick(texts.rows.column_of_each(), 0, kept)};
}

Values decode(const TfNode& node) {
  Values outputs = decode_with_offsets(node);
  outputs.pop_back();
  return outputs;
}

Value encode(const TfNode& node) {
  require_utf8(node, "output_encoding");
  Value code_points = cast(node.input_of_rank(0, 1), DType::i32);
  if (error_policy(node) == "strict")
    check_all(is_code_point(code_points), "a number is no code point of Unicode");
  if (error_policy(node) == "replace")
    code_points = select(is_code_point(code_points), code_points,
                         node.integer("replacement_char", kReplacementLetter));
  return encode_utf8(code_points, Rows::of_splits(node.input(1), code_points.dim(0)));
}

}  // namespace

Rules unicode_rules() {
  return {
      {"StringLength", length},
      {"Substr", substring},
      {"UnicodeDecode", decode, "row_splits char_values"},
      {"UnicodeDecodeWithOffsets", decode_with_offsets,
       "row_splits char_values char_to_byte_starts"},
      {"UnicodeEncode", encode},
  };
}

}  // namespace brz::tf
