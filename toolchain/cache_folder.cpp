#include "toolchain/cache_folder.h"

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <cstdlib>
#include <utility>
#include <vector>

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "support/error.h"
#include "support/files/file_writing.h"

namespace brz {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kExtension = ".braze-plan";
constexpr uint32_t kDefaultMebibytes = 1024;
/// Each write lists the folder.
constexpr size_t kMostEntries = 4096;

std::string_view variable(const char* name) {
  const char* value = secure_getenv(name);
  return value != nullptr ? value : "";
}

fs::path chosen_path() {
  if (const fs::path path = variable("BRAZE_CACHE_DIR"); !path.empty()) return path;
  if (const fs::path path = variable("XDG_CACHE_HOME"); path.is_absolute()) return path / "braze";
  const fs::path home = variable("HOME");
  return home.is_absolute() ? home / ".cache" / "braze" : fs::path();
}

void make_private_folders(const fs::path& path) {
  if (mkdir(path.c_str(), S_IRWXU) == 0 || errno != ENOENT) return;
  if (!path.has_relative_path() || !path.has_parent_path()) return;
  make_private_folders(path.parent_path());
  mkdir(path.c_str(), S_IRWXU);
}

bool others_may_write(const struct stat& status) {
  return (status.st_mode & (S_IWGRP | S_IWOTH)) != 0;
}

/// The file is checked too, since whoever owns a folder above could swap ours for another.
std::optional<std::string> read_own_file(int file) {
  struct stat status{};
  if (fstat(file, &status) != 0 || !S_ISREG(status.st_mode) || status.st_uid != geteuid() ||
      others_may_write(status)) {
    return std::nullopt;
  }
  std::string bytes(status.st_size, '\0');
  if (::read(file, bytes.data(), bytes.size()) != status.st_size) return std::nullopt;
  futimens(file, nullptr);
  return bytes;
}

struct Entry {
  fs::path path;
  std::pair<int64_t, int64_t> used;
  int64_t bytes;
};

/// Includes the partial files that killed writers left behind. Other files are not ours.
std::vector<Entry> list_entries(const fs::path& folder) {
  std::vector<Entry> entries;
  std::error_code error;
  for (fs::directory_iterator next(folder, error), end; next != end; next.increment(error)) {
    const fs::path& path = next->path();
    struct stat status{};
    if ((path.extension() == kExtension || path.extension() == kPartialExtension) &&
        lstat(path.c_str(), &status) == 0) {
      entries.push_back({path, {status.st_mtim.tv_sec, status.st_mtim.tv_nsec}, status.st_size});
    }
  }
  return entries;
}

}  // namespace

CacheFolder::CacheFolder() : path_(chosen_path()), why_off_(open()) {}

std::string CacheFolder::open() {
  const auto refuse = [&](std::string reason) {
    is_refused_ = true;
    return reason;
  };
  uint32_t mebibytes = kDefaultMebibytes;
  if (const std::string_view text = variable("BRAZE_CACHE_MIB"); !text.empty()) {
    const auto [stop, error] = std::from_chars(text.begin(), text.end(), mebibytes);
    if (stop != text.end() || error != std::errc()) {
      return refuse(fmt::format("BRAZE_CACHE_MIB is '{}', not a number of MiB", text));
    }
  }
  max_bytes_ = int64_t{mebibytes} << 20;
  if (max_bytes_ == 0) return "BRAZE_CACHE_MIB is 0";
  if (path_.empty()) return "none of BRAZE_CACHE_DIR, XDG_CACHE_HOME and HOME is set";
  make_private_folders(path_);
  struct stat status{};
  if (stat(path_.c_str(), &status) != 0 || !S_ISDIR(status.st_mode)) {
    return fmt::format("the folder '{}' cannot be made", path_.string());
  }
  if (status.st_uid != geteuid()) {
    return refuse(fmt::format("'{}' belongs to another user", path_.string()));
  }
  if (others_may_write(status)) {
    return refuse(fmt::format("others may write to '{}'; `chmod 700` it", path_.string()));
  }
  return {};
}

std::optional<std::string> CacheFolder::read(const std::string& key) const {
  const fs::path entry = (path_ / key).concat(kExtension);
  const int file = ::open(entry.c_str(), O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
  if (file < 0) return std::nullopt;
  std::optional<std::string> bytes = read_own_file(file);
  close(file);
  return bytes;
}

void CacheFolder::write(const std::string& key, std::span<const std::string_view> pieces) const {
  int64_t bytes = 0;
  for (const std::string_view piece : pieces) bytes += std::ssize(piece);
  if (bytes > max_bytes_) return;
  try {
    write_file((path_ / key).concat(kExtension), pieces, true);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the next session compiles again
  }
  evict();
}

void CacheFolder::evict() const {
  std::vector<Entry> entries = list_entries(path_);
  std::ranges::sort(entries, std::greater(), &Entry::used);
  int64_t bytes = 0;
  for (size_t i = 0; i < entries.size(); ++i) {
    bytes += entries[i].bytes;
    if (bytes > max_bytes_ || i >= kMostEntries) unlink(entries[i].path.c_str());
  }
}

CacheFolder::Usage CacheFolder::usage() const {
  Usage usage;
  for (const Entry& entry : list_entries(path_)) {
    ++usage.entries;
    usage.bytes += entry.bytes;
  }
  return usage;
}

}  // namespace brz
