#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

namespace brz {

struct FileBytes {
  std::string_view bytes;
  std::shared_ptr<const void> owner;
};

/// How a model gets at the files that it names, such as its external data.
using OpenFile = std::function<FileBytes(const std::string& path)>;

/// Maps a file, or reads it where it cannot be mapped, as with a pipe. Errors name the path.
FileBytes map_file(const std::string& path);

FileBytes own_bytes(std::string bytes);

}  // namespace brz
