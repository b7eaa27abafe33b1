// Texts as rows of bytes, and as rows of the letters of UTF-8.
#pragma once

#include <string>

#include "formulas/ragged/rows.h"

namespace brz {

/// A scalar.
Value text_constant(Graph& graph, std::string text);

struct TextBytes {
  /// Each text is a row, in row-major order.
  explicit TextBytes(Value texts);

  /// False for the bytes that continue a letter.
  Value starts_letter() const;

  Value bytes;
  Rows rows;
};

/// What stands at each byte of some texts. A sequence that is not valid counts as one letter for
/// as far as it could have been valid.
struct DecodedLetters {
  Value is_start;
  Value is_valid;
  Value code_point;  // i32
};
DecodedLetters decode_utf8(const TextBytes& texts);

/// Whether UTF-8 can hold these i32 code points.
Value is_code_point(Value x);
/// A text for each row of code points. Those that are not `is_code_point` are left out.
Value encode_utf8(Value code_points, const Rows& rows);

}  // namespace brz
