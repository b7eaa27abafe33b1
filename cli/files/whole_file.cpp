#include "cli/files/whole_file.h"

#include <array>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <memory>

#include "cli/failure.h"

namespace brz {

std::string read_whole_file(const std::string& path) {
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(std::fopen(path.c_str(), "rb"),
                                                             &std::fclose);
  if (!file) cli::fail("cannot read '{}': {}", path, std::strerror(errno));
  std::string contents;
  std::array<char, 1U << 16U> chunk;
  while (const size_t count = std::fread(chunk.data(), 1, chunk.size(), file.get())) {
    contents.append(chunk.data(), count);
  }
  if (std::ferror(file.get()) != 0) cli::fail("cannot read '{}': {}", path, std::strerror(errno));
  return contents;
}

}  // namespace brz
