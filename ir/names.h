// How names are written in the text form.
#pragma once

#include <string>
#include <string_view>

namespace brz {

bool starts_identifier(char letter);
bool continues_identifier(char letter);
bool is_identifier(std::string_view name);

/// In double quotes, with `\"`, `\\` and `\xHH` for control characters.
std::string quote(std::string_view text);
inline std::string quote_if_needed(std::string_view name) {
  return is_identifier(name) ? std::string(name) : quote(name);
}

}  // namespace brz
