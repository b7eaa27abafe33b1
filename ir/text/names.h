// How names are written in the text form.
#pragma once

#include <string>
#include <string_view>

namespace brz {

bool starts_identifier(char letter);
bool continues_identifier(char letter);
bool is_identifier(std::string_view name);

/// One line of UTF-8, with `\xHH` for control characters and for bytes that are not UTF-8.
std::string printable(std::string_view text);

/// Printable and in double quotes, with `\"` and `\\`.
std::string quote(std::string_view text);
inline std::string quote_if_needed(std::string_view name) {
  return is_identifier(name) ? std::string(name) : quote(name);
}

}  // namespace brz
