#include "support/files/file_writing.h"

#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <random>
#include <system_error>

#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "support/error.h"

namespace brz {
namespace {

namespace fs = std::filesystem;

/// 0, or the cause of the failure.
int write_pieces(int file, std::span<const std::string_view> pieces) {
  for (std::string_view piece : pieces) {
    while (!piece.empty()) {
      const ssize_t written = write(file, piece.data(), piece.size());
      if (written < 0 && errno != EINTR) return errno;
      if (written > 0) piece.remove_prefix(written);
    }
  }
  return 0;
}

int write_in_place(const fs::path& path, int flags, mode_t mode,
                   std::span<const std::string_view> pieces) {
  const int file = open(path.c_str(), O_WRONLY | O_CLOEXEC | flags, mode);
  if (file < 0) return errno;
  const int cause = write_pieces(file, pieces);
  return close(file) == 0 ? cause : errno;
}

/// Writing past the limit would end the process with a signal.
bool exceeds_file_limit(std::span<const std::string_view> pieces) {
  rlimit limit{};
  size_t bytes = 0;
  for (const std::string_view piece : pieces) bytes += piece.size();
  return getrlimit(RLIMIT_FSIZE, &limit) == 0 && bytes > limit.rlim_cur;
}

int replace(const std::string& path, std::span<const std::string_view> pieces, bool is_private) {
  std::error_code error;
  const fs::file_status status = fs::status(path, error);
  const bool keeps_place = fs::exists(status) && !is_private;
  if (keeps_place && !fs::is_regular_file(status)) return write_in_place(path, 0, 0, pieces);
  if (exceeds_file_limit(pieces)) return EFBIG;
  // A symbolic link stays one.
  const fs::path target = keeps_place ? fs::canonical(path, error) : fs::path(path);
  const fs::path partial =
      target.parent_path() /
      fmt::format(".{}-{:x}{}", getpid(), std::random_device()(), kPartialExtension);
  int cause = write_in_place(partial, O_CREAT | O_EXCL, is_private ? 0600 : 0666, pieces);
  if (cause == 0 && keeps_place) fs::permissions(partial, status.permissions(), error);
  if (cause == 0 && std::rename(partial.c_str(), target.c_str()) != 0) cause = errno;
  if (cause != 0) fs::remove(partial, error);
  return cause;
}

}  // namespace

void write_file(const std::string& path, std::span<const std::string_view> pieces,
                bool is_private) {
  if (const int cause = replace(path, pieces, is_private)) {
    fail_invalid("cannot write '{}': {}", path, std::generic_category().message(cause));
  }
}

}  // namespace brz
