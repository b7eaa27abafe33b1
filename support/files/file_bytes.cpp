#include "support/files/file_bytes.h"

#include <array>
#include <cerrno>
#include <cstdio>
#include <system_error>

#include <sys/mman.h>
#include <sys/stat.h>

#include "support/error.h"

namespace brz {
namespace {

[[noreturn]] void fail_to_read(const std::string& path) {
  const int cause = errno;
  if (cause == ENOENT) fail_invalid("'{}' does not exist", path);
  if (cause == EISDIR) fail_invalid("'{}' is a folder, not a file", path);
  fail_invalid("cannot read '{}': {}", path, std::generic_category().message(cause));
}

FileBytes read_stream(std::FILE* file, const std::string& path) {
  std::string bytes;
  std::array<char, 16384> chunk{};
  size_t count = chunk.size();
  while (count == chunk.size()) {
    count = std::fread(chunk.data(), 1, chunk.size(), file);
    bytes.append(chunk.data(), count);
  }
  if (std::ferror(file) != 0) fail_to_read(path);
  return own_bytes(std::move(bytes));
}

}  // namespace

FileBytes map_file(const std::string& path) {
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(std::fopen(path.c_str(), "rbe"),
                                                             &std::fclose);
  struct stat status{};
  if (!file || fstat(fileno(file.get()), &status) != 0) fail_to_read(path);
  if (S_ISCHR(status.st_mode)) fail_invalid("'{}' is a device, not a file", path);

  const auto size = static_cast<size_t>(status.st_size);
  void* start = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, fileno(file.get()), 0);
  if (start == MAP_FAILED) return read_stream(file.get(), path);
  return {{static_cast<const char*>(start), size},
          std::shared_ptr<void>(start, [size](void* mapping) { munmap(mapping, size); })};
}

FileBytes own_bytes(std::string bytes) {
  const auto owner = std::make_shared<const std::string>(std::move(bytes));
  return {*owner, owner};
}

}  // namespace brz
