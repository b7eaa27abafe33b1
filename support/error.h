// The errors that Braze throws, and the formatting of IR objects inside messages.
#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>

#include <fmt/core.h>

namespace brz {

enum class ErrorKind : uint8_t {
  invalid,      // a bad model or input
  unsupported,  // a valid model that needs a feature Braze lacks
  internal,     // a bug in Braze
  interrupted,  // a deadline passed, or the caller cancelled
};

class Error : public std::runtime_error {
 public:
  Error(ErrorKind kind, const std::string& message) : std::runtime_error(message), kind_(kind) {}
  ErrorKind kind() const { return kind_; }
  /// The same error, with "`where`: " in front.
  Error within(std::string_view where) const;

 private:
  ErrorKind kind_;
};

[[noreturn]] void throw_error(ErrorKind kind, fmt::string_view format, fmt::format_args arguments);

template <class... Args>
[[noreturn]] void fail_invalid(fmt::format_string<const Args&...> format, const Args&... args) {
  throw_error(ErrorKind::invalid, format, fmt::make_format_args(args...));
}

template <class... Args>
[[noreturn]] void fail_unsupported(fmt::format_string<const Args&...> format, const Args&... args) {
  throw_error(ErrorKind::unsupported, format, fmt::make_format_args(args...));
}

template <class... Args>
[[noreturn]] void fail_internal(fmt::format_string<const Args&...> format, const Args&... args) {
  throw_error(ErrorKind::internal, format, fmt::make_format_args(args...));
}

/// The base of `fmt::formatter<T>` for a T that has a `to_string`.
template <class T>
struct ToStringFormatter {
  constexpr auto parse(fmt::format_parse_context& context) { return context.begin(); }
  auto format(const T& value, fmt::format_context& context) const {
    auto out = context.out();
    for (const char letter : to_string(value)) *out++ = letter;
    return out;
  }
};

/// `text(item)` for each item, with `separator` between them.
template <class Range, class Text>
std::string join(const Range& items, std::string_view separator, const Text& text) {
  std::string joined;
  bool first = true;
  for (const auto& item : items) {
    if (!first) joined += separator;
    joined += text(item);
    first = false;
  }
  return joined;
}

template <class Range>
std::string join(const Range& items, std::string_view separator = ", ") {
  return join(items, separator, [](const auto& item) { return fmt::format("{}", item); });
}

}  // namespace brz
