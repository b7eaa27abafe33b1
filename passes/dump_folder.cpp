#include "passes/dump_folder.h"

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <cstdio>
#include <system_error>

#include "support/machine/cache_line.h"

namespace brz {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kMostBytesInText = 1024;

/// `mode` is that of fopen. False if the mode asks for a new file, and it exists.
bool put(const fs::path& path, const char* mode, std::string_view bytes) {
  std::FILE* file = std::fopen(path.c_str(), mode);
  if (file == nullptr && errno == EEXIST) return false;
  const bool is_written =
      file != nullptr && std::fwrite(bytes.data(), 1, bytes.size(), file) == bytes.size();
  if (file == nullptr || std::fclose(file) != 0 || !is_written) {
    fail_invalid("cannot write the dump '{}': {}", path.string(),
                 std::generic_category().message(errno));
  }
  return true;
}

}  // namespace

DumpFolder::DumpFolder(fs::path path) : path_(std::move(path)) {
  if (!enabled()) return;
  std::error_code error;
  fs::create_directories(path_, error);
  if (error) fail_invalid("cannot make the dump folder '{}': {}", path_.string(), error.message());
}

void DumpFolder::start_compile() {
  files_.clear();
  lines_.clear();
  weights_.clear();
  weights_end_ = 0;
  offsets_.clear();
  stored_.clear();
}

fs::path DumpFolder::claim(std::string_view name) {
  std::error_code ignored;
  if (files_.empty()) {
    for (const fs::directory_entry& entry : fs::directory_iterator(path_, ignored)) {
      const std::string found = entry.path().filename();
      int number = 0;
      const auto [end, error] = std::from_chars(found.data(), found.data() + found.size(), number);
      if (error == std::errc() && *end == '-')
        next_number_ = std::max(next_number_, int64_t{number} + 1);
    }
  }
  // Another session may be dumping here too.
  while (true) {
    fs::path file = path_ / fmt::format("{:03}-{}", next_number_++, name);
    if (put(file, "wbx", "")) return file;
  }
}

void DumpFolder::write(std::string_view name, std::string_view text) {
  if (enabled()) put(files_.emplace_back(claim(name)), "wb", text);
}

int64_t DumpFolder::store(const Tensor& constant) {
  const auto [known, is_new] =
      offsets_.try_emplace({constant.data(), constant.bytes()}, weights_end_);
  if (is_new) {
    const std::string padding(-constant.bytes() & (kCacheLine - 1), '\0');
    put(weights_, "ab", bytes_of(stored_.emplace_back(constant)));
    put(weights_, "ab", padding);
    weights_end_ += constant.bytes() + std::ssize(padding);
  }
  return known->second;
}

void DumpFolder::write_graph(std::string_view step, const Graph& graph) {
  if (!enabled()) return;
  const fs::path file = files_.emplace_back(claim(fmt::format("{}.bir", step)));
  if (weights_.empty()) {
    const std::string name = file.filename();
    weights_ = path_ / (name.substr(0, name.find('-')) + "-weights.bin");
  }
  const auto store_large = [&](const Tensor& constant) {
    const bool is_large = constant.bytes() > kMostBytesInText && constant.dtype() != DType::string;
    return is_large ? std::optional(store(constant)) : std::nullopt;
  };
  put(file, "wb",
      to_text(graph,
              {.store = store_large, .weights_file = weights_.filename(), .lines = &lines_[file]}));
}

}  // namespace brz
