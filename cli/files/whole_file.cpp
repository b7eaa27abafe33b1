#include "cli/files/whole_file.h"

#include <array>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <memory>

#include <fmt/core.h>

#include "braze/error.h"
#include "toolchain/tools.h"

namespace brz {
namespace {

struct CloseFile {
  void operator()(std::FILE* file) const { std::fclose(file); }
};

[[noreturn]] void fail(std::string_view action, const std::string& path, int cause) {
  throw braze::Error(braze::ErrorKind::invalid,
                     fmt::format("cannot {} '{}': {}", action, path, std::strerror(cause)));
}

}  // namespace

std::string read_whole_file(const std::string& path) {
  const std::unique_ptr<std::FILE, CloseFile> file(std::fopen(path.c_str(), "rb"));
  if (!file) fail("read", path, errno);
  std::string contents;
  std::array<char, 1U << 16U> chunk;
  while (const size_t count = std::fread(chunk.data(), 1, chunk.size(), file.get())) {
    contents.append(chunk.data(), count);
  }
  if (std::ferror(file.get()) != 0) fail("read", path, errno);
  return contents;
}

void write_whole_file(const std::string& path, std::string_view contents) {
  braze::tools::write_file(path, contents);
}

}  // namespace brz
