// The frame of an artifact and of a cache entry: sections under a version and a checksum.
#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <string_view>
#include <vector>

namespace brz {

inline constexpr uint32_t kArtifactVersion = 1;

/// These numbers are stored. A reader skips those that it does not know.
enum class SectionKind : uint8_t { interface = 1, graph = 2, weights = 3, plan = 4 };

/// Sections start at multiples of this, and so do the tensors among the weights.
inline constexpr size_t kSectionAlignment = 64;

/// Zeros that lead from `offset` to the next such multiple.
std::string_view padding_after(size_t offset);

/// A file's contents as pieces that need not lie together, so that the weights are never copied.
using Pieces = std::vector<std::string_view>;

class ContainerWriter {
 public:
  void add(SectionKind kind, std::string bytes);
  /// The pieces must outlive the writer.
  void add(SectionKind kind, Pieces pieces);

  /// The whole file, valid while the writer lives.
  Pieces finish();

 private:
  std::vector<std::pair<SectionKind, Pieces>> sections_;
  std::deque<std::string> owned_;
};

/// Whether `bytes` start as a container does, or as one that is cut short.
bool looks_like_container(std::string_view bytes);

class Container {
 public:
  /// Checks all of `bytes`, which must outlive this. An error's message is meant to follow the
  /// file's name, as in "is cut short: ...".
  explicit Container(std::string_view bytes);

  std::vector<std::string_view> all(SectionKind kind) const;
  /// Throws unless there is just one.
  std::string_view only(SectionKind kind) const;

 private:
  std::vector<std::pair<uint64_t, std::string_view>> sections_;
};

}  // namespace brz
