// The contents of files, without copying them.
#pragma once

#include <memory>
#include <string>
#include <string_view>

namespace brz {

struct FileBytes {
  std::string_view bytes;
  std::shared_ptr<const void> owner;
};

/// Maps a file, or reads it where it cannot be mapped, as with a pipe. Errors name the path.
FileBytes map_file(const std::string& path);

FileBytes own_bytes(std::string bytes);

}  // namespace brz
