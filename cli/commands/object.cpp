// braze compile --emit object
#include <filesystem>

#include <fmt/core.h>
#include <unistd.h>

#include "cli/commands/commands.h"
#include "cli/failure.h"
#include "cli/files/whole_file.h"
#include "cli/inputs.h"

namespace brz::cli {
namespace {

namespace fs = std::filesystem;

/// The user names only the object, and may not think of a file that has the header's name.
void check_paths(const fs::path& object, const fs::path& header, std::string_view banner) {
  const auto refuse = [&](const std::string& reason) {
    fail("cannot write '{}': {}", object.string(), reason);
  };
  if (object == header) refuse("that is the name of its header");
  if (!fs::is_directory(fs::absolute(object).parent_path())) refuse("there is no such folder");
  if (fs::exists(object) && !fs::is_regular_file(object)) refuse("it is not a plain file");
  if (!fs::exists(header)) return;
  if (!fs::is_regular_file(header) || !read_whole_file(header).starts_with(banner)) {
    refuse(
        fmt::format("its header would replace '{}', which Braze did not write", header.string()));
  }
}

/// A header does not fit the object of another model, so neither is replaced until both are
/// written.
void write_both(const fs::path& object, const fs::path& header,
                const braze::tools::ObjectFiles& files) {
  const fs::path staged = header.parent_path() / fmt::format(".braze-{}.h", getpid());
  try {
    braze::tools::write_file(staged, files.header);
    braze::tools::write_file(object, files.object);
    fs::rename(staged, header);
  } catch (const std::exception&) {
    std::error_code ignored;
    fs::remove(staged, ignored);
    throw;
  }
}

}  // namespace

void compile_object(const Arguments& arguments) {
  const std::vector<NamedTensor> inputs = read_inputs(arguments);
  const fs::path path = arguments.output_file;
  const braze::tools::ObjectFiles files = braze::tools::compile_object(
      arguments.model, arguments.session, as_feed(inputs),
      arguments.targets.empty() ? "host" : arguments.targets.front(), path.stem());
  if (path.empty()) {
    fmt::print("the object would take {} bytes\n", files.object.size());
    return;
  }
  const fs::path header = fs::path(path).replace_extension(".h");
  check_paths(path, header, files.header.substr(0, files.header.find(',')));
  write_both(path, header, files);
  fmt::print("wrote {} ({} bytes) and {}\n", path.string(), files.object.size(), header.string());
}

}  // namespace brz::cli
