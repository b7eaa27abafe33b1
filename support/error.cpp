#include "support/error.h"

namespace brz {

Error Error::within(std::string_view where) const {
  return {kind_, fmt::format("{}: {}", where, what())};
}

void throw_error(ErrorKind kind, fmt::string_view format, fmt::format_args arguments) {
  throw Error(kind, fmt::vformat(format, arguments));
}

}  // namespace brz
