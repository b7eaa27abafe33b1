// A file's contents at a fixed address, which no later change to the file can reach.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <sys/stat.h>

#include "support/files/file_bytes.h"

namespace brz {

/// Ranges that nobody reads for now can be given back to the system. They are read again when they
/// are needed, and their checksums tell whether the file still holds the same. For one thread at a
/// time, though any thread may read the bytes that are in use.
class FileCopy {
 public:
  struct Options {
    /// Lets `restore` read the same file even after it is deleted, or replaced by renaming.
    bool keeps_open = false;
    /// Lets it copy nothing until the first `trim`, and then only what is in use. It does so where
    /// the system can make writers wait until then.
    bool may_defer = false;
  };

  /// `path` must name a regular file that is not empty.
  FileCopy(const std::string& path, Options options);

  std::string_view bytes() const { return {memory_.get(), size_}; }

  /// Lets `trim` give back the part of `range` that lies in this file.
  void mark_optional(std::string_view range);
  /// Gives back all that is optional and in none of the ranges `in_use`. The first call throws if
  /// it has a deferred copy to make, and cannot.
  void trim(std::span<const std::string_view> in_use);
  /// Makes all bytes readable again, or throws an error that says that the file has changed.
  void restore();

 private:
  class Descriptor {
   public:
    explicit Descriptor(const std::string& path);
    Descriptor(const Descriptor&) = delete;
    Descriptor& operator=(const Descriptor&) = delete;
    ~Descriptor();

    int number() const { return number_; }
    bool try_to_delay_writers();
    void admit_writers();

   private:
    int number_;
    bool delays_writers_ = false;
  };

  struct Block {
    bool is_optional = false;
    bool is_present = true;
    uint64_t checksum = 0;  // while it is not present
  };

  /// From `begin` to `end`, in bytes of the file.
  struct Range {
    size_t begin = 0;
    size_t end = 0;
  };

  Range overlap(std::string_view bytes) const;
  template <class Predicate>
  std::vector<Range> ranges_of_blocks(const Predicate& holds) const;
  uint64_t checksum(size_t block) const;
  void map(int flags, int descriptor);
  bool read(const Descriptor& file, Range range);
  void copy_present_blocks();

  std::string path_;
  std::unique_ptr<Descriptor> file_;  // null unless it is kept open
  struct stat status_{};
  size_t size_ = 0;
  size_t block_bytes_;
  std::shared_ptr<char> memory_;
  std::vector<Block> blocks_;
  bool is_deferred_ = false;
};

/// Whether `path` names what a `FileCopy` can copy. Anything else, such as a pipe, is read in full
/// by `map_file`, or refused.
bool is_copyable(const std::string& path);

/// A whole copy. Errors name the path.
FileBytes read_file(const std::string& path);

}  // namespace brz
