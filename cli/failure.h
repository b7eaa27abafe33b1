#pragma once

#include <fmt/core.h>

#include "braze/error.h"

namespace brz::cli {

/// Throws the public error for bad input. The library does not export its own `fail_invalid`.
template <class... Args>
[[noreturn]] void fail(fmt::format_string<const Args&...> format, const Args&... args) {
  throw braze::Error(braze::ErrorKind::invalid, fmt::format(format, args...));
}

}  // namespace brz::cli
