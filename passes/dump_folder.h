// The folder of `--dump-dir`.
#pragma once

#include <filesystem>
#include <map>
#include <string_view>
#include <vector>

#include "ir/text/text.h"

namespace brz {

/// Writes numbered files to a folder, which it makes. It goes on after the highest number that is
/// there, since an earlier dump may be the very model that runs. All throw if they cannot write.
class DumpFolder {
 public:
  /// With an empty path it writes nothing.
  explicit DumpFolder(std::filesystem::path path = {});
  bool enabled() const { return !path_.empty(); }

  /// Forgets the files and the weights of the compile before.
  void start_compile();
  /// The numbered texts of this compile, in order.
  const std::vector<std::filesystem::path>& files() const { return files_; }

  /// What the lines say, for those files that are graphs.
  const std::map<std::filesystem::path, std::vector<TextLine>>& lines() const { return lines_; }

  /// Writes `NNN-name`.
  void write(std::string_view name, std::string_view text);
  /// Writes `NNN-step.bir`. The graphs of one compile share a file for their large constants.
  void write_graph(std::string_view step, const Graph& graph);

 private:
  std::filesystem::path claim(std::string_view name);
  int64_t store(const Tensor& constant);

  std::filesystem::path path_;
  int64_t next_number_ = 0;
  std::vector<std::filesystem::path> files_;
  std::map<std::filesystem::path, std::vector<TextLine>> lines_;

  std::filesystem::path weights_;
  int64_t weights_end_ = 0;
  std::map<std::pair<const std::byte*, int64_t>, int64_t> offsets_;
  std::vector<Tensor> stored_;  // so that no address in `offsets_` is used again
};

}  // namespace brz
