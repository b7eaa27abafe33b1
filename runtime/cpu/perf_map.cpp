#include "runtime/cpu/perf_map.h"

#include <cstdlib>

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "ir/text/names.h"

namespace brz {

void add_to_perf_map(std::span<const HostImage* const> images, std::span<void* const> functions) {
  const char* setting = secure_getenv("BRAZE_PERF_MAP");
  if (setting == nullptr || std::string_view(setting) != "1") return;
  std::string lines;
  for (size_t i = 0; i < images.size(); ++i) {
    if (functions[i] == nullptr) continue;
    const HostImage& image = *images[i];
    lines += fmt::format("{:x} {:x} {}\n",
                         reinterpret_cast<uintptr_t>(functions[i]) - image.entry_offset,
                         image.bytes.size(), quote_if_needed(image.name));
  }
  // The folder is shared, so the file may be another user's.
  const int file =
      open(fmt::format("/tmp/perf-{}.map", getpid()).c_str(),
           O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, S_IRUSR | S_IWUSR);
  if (file < 0) return;
  struct stat status{};
  if (fstat(file, &status) == 0 && status.st_uid == geteuid()) {
    [[maybe_unused]] const ssize_t written = write(file, lines.data(), lines.size());
  }
  close(file);
}

}  // namespace brz
