// UTF-8 that loses nothing: as in Python's "surrogateescape", a byte that is not part of a valid
// sequence stands for the code point U+DC00 plus its value.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <string>
#include <string_view>

namespace brz {

inline constexpr char32_t kEscapedBytes = 0xDC00;
inline constexpr char32_t kLastCodePoint = 0x10FFFF;

inline int utf8_length(char32_t letter) {
  constexpr std::array<char32_t, 3> kLimits = {0x7F, 0x7FF, 0xFFFF};
  return 1 + static_cast<int>(std::ranges::lower_bound(kLimits, letter) - kLimits.begin());
}

inline std::string to_utf8(std::u32string_view letters) {
  std::string bytes;
  for (const char32_t letter : letters) {
    if (letter < 0x80 || (letter & ~0x7FU) == kEscapedBytes + 0x80) {
      bytes += static_cast<char>(letter);
      continue;
    }
    int rest = utf8_length(letter) - 1;
    bytes += static_cast<char>((0xFF80U >> rest) | (letter >> (6 * rest)));
    while (rest-- > 0) bytes += static_cast<char>(0x80U | ((letter >> (6 * rest)) & 0x3FU));
  }
  return bytes;
}

inline std::u32string from_utf8(std::string_view bytes) {
  std::u32string letters;
  while (!bytes.empty()) {
    const auto first = static_cast<uint8_t>(bytes.front());
    const int announced = std::countl_one(first);
    char32_t letter = first & (0x7FU >> announced);
    int length = 1;
    for (; length < announced && length < std::ssize(bytes) && (bytes[length] & 0xC0) == 0x80;
         ++length) {
      letter = (letter << 6U) | (bytes[length] & 0x3F);
    }
    const bool is_valid =
        announced == 0 || (length > 1 && length == announced && length == utf8_length(letter) &&
                           letter <= kLastCodePoint && (letter & ~0x7FFU) != 0xD800);
    letters += is_valid ? letter : kEscapedBytes + first;
    bytes.remove_prefix(is_valid ? length : 1);
  }
  return letters;
}

}  // namespace brz
