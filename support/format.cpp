// The one function of fmt's library that Braze calls, so that it needs no libfmt at run time. Using
// fmt header-only everywhere would do that too, and slow the build of every file.
#define FMT_HEADER_ONLY
#include <fmt/format.h>

namespace brz {

/// Taking its address makes the compiler emit it here.
std::string (*emitted_vformat())(fmt::string_view, fmt::format_args) { return &fmt::vformat; }

}  // namespace brz
