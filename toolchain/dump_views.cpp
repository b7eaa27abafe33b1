#include "toolchain/dump_views.h"

namespace brz {

Executable with_dump_views(DumpFolder& dumps, const std::function<Executable()>& compile) {
  Executable executable;
  try {
    executable = compile();
  } catch (const Error& error) {
    // Whoever ends a compile wants it to end at once.
    if (error.kind() == ErrorKind::interrupted) throw;
    try {
      write_dump_views(dumps, {.failure = error.what()});
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the first error is the one to tell
    }
    throw;
  }
  write_dump_views(dumps, executable);
  return executable;
}

}  // namespace brz
