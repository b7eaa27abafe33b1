#include <cerrno>
#include <cstdio>
#include <new>
#include <stdexcept>
#include <system_error>

#include "cli/commands/commands.h"
#include "cli/progress_line.h"

namespace brz::cli {
namespace {

ExitStatus dispatch(int count, const char* const* words) {
  auto parsed = parse_arguments(count, words);
  if (const auto* status = std::get_if<ExitStatus>(&parsed)) return *status;
  auto& arguments = std::get<Arguments>(parsed);
  ProgressLine progress;
  arguments.session.progress = [&](std::string_view work) { progress.show(work); };
  arguments.session.log = [](braze::LogLevel, std::string_view message) {
    print_message("warning: " + std::string(message));
  };
  switch (arguments.command) {
    case Command::run: run(arguments); break;
    case Command::compile: (arguments.emit_object ? compile_object : compile)(arguments); break;
    case Command::opt: opt(arguments); break;
    case Command::explain: explain(arguments); break;
    case Command::verify: verify(arguments); break;
    case Command::bench: bench(arguments); break;
    case Command::doctor: doctor(); break;
  }
  if (std::fflush(stdout) != 0) {
    throw std::system_error(errno, std::generic_category(), "cannot write to stdout");
  }
  return kSuccess;
}

ExitStatus fail(const char* message) {
  std::fprintf(stderr, "error: %s\n", message);
  return kFailure;
}

}  // namespace
}  // namespace brz::cli

int main(int count, char** words) {
  try {
    return brz::cli::dispatch(count, words);
  } catch (const std::bad_alloc&) {
    return brz::cli::fail("out of memory");
  } catch (const std::length_error&) {
    return brz::cli::fail("out of memory");
  } catch (const std::exception& error) {
    return brz::cli::fail(error.what());
  }
}
