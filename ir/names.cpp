#include "ir/names.h"

#include <algorithm>

#include <fmt/core.h>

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

std::string quote(std::string_view text) {
  std::string quoted = "\"";
  for (const char letter : text) {
    const auto code = static_cast<unsigned char>(letter);
    if (letter == '"' || letter == '\\') quoted += '\\';
    if (code < 0x20 || code == 0x7F) {
      quoted += fmt::format("\\x{:02x}", code);
    } else {
      quoted += letter;
    }
  }
  return quoted + '"';
}

}  // namespace brz
