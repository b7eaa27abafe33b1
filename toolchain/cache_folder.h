// The files of the compile cache: private to the user, and bounded in size.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace brz {

/// Nothing here throws for the state of the disk: what cannot be read or written is a miss.
class CacheFolder {
 public:
  /// Where the environment says. Makes the folder if it is not there.
  CacheFolder();

  const std::filesystem::path& path() const { return path_; }
  int64_t max_bytes() const { return max_bytes_; }
  /// Empty if the cache is in use.
  const std::string& why_off() const { return why_off_; }
  /// Whether it is off for a reason that the user should mend.
  bool is_refused() const { return is_refused_; }

  /// Also marks the entry as used.
  std::optional<std::string> read(const std::string& key) const;
  /// Also removes the entries that were used longest ago, to stay within the bounds.
  void write(const std::string& key, std::span<const std::string_view> pieces) const;

  struct Usage {
    int64_t entries = 0;
    int64_t bytes = 0;
  };
  Usage usage() const;

 private:
  std::string open();
  void evict() const;

  std::filesystem::path path_;
  int64_t max_bytes_ = 0;
  bool is_refused_ = false;
  std::string why_off_;
};

}  // namespace brz
