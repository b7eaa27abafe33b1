#include "ir/text/names.h"

#include <algorithm>

#include <fmt/core.h>

#include "support/utf8.h"

namespace brz {

bool starts_identifier(char letter) {
  return (letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z') || letter == '_';
}

bool continues_identifier(char letter) {
  return starts_identifier(letter) || (letter >= '0' && letter <= '9') || letter == '.';
}

bool is_identifier(std::string_view name) {
  return !name.empty() && starts_identifier(name.front()) &&
         std::ranges::all_of(name, continues_identifier);
}

std::string printable(std::string_view text) {
  std::string shown;
  for (const char32_t letter : from_utf8(text)) {
    if (letter < 0x20 || letter == 0x7F || (letter & ~0xFFU) == kEscapedBytes) {
      shown += fmt::format("\\x{:02x}", letter & 0xFFU);
    } else {
      shown += to_utf8({&letter, 1});
    }
  }
  return shown;
}

std::string quote(std::string_view text) {
  std::string escaped;
  for (const char letter : text) {
    if (letter == '"' || letter == '\\') escaped += '\\';
    escaped += letter;
  }
  return '"' + printable(escaped) + '"';
}

}  // namespace brz
