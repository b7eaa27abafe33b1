#include "runtime/cpu/loaded_images.h"

#include <algorithm>
#include <cerrno>
#include <system_error>

#include <sys/mman.h>

#include "runtime/cpu/perf_map.h"

namespace brz {
namespace {

size_t aligned_size(const HostImage& image) {
  return (image.bytes.size() + kImageAlignment - 1) / kImageAlignment * kImageAlignment;
}

std::string system_failure() {
  return "the system gives no executable memory: " + std::generic_category().message(errno);
}

}  // namespace

LoadedImages::LoadedImages(std::span<const HostImage* const> images) : functions_(images.size()) {
  for (const HostImage* image : images) bytes_ += aligned_size(*image);
  if (bytes_ == 0) return;
  void* mapping = mmap(nullptr, bytes_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) {
    failure_ = system_failure();
    return;
  }
  mapping_ = mapping;
  auto* next = static_cast<std::byte*>(mapping);
  for (size_t i = 0; i < images.size(); ++i) {
    if (images[i]->bytes.empty()) continue;
    std::ranges::copy(images[i]->bytes, next);
    functions_[i] = next + images[i]->entry_offset;
    next += aligned_size(*images[i]);
  }
  if (mprotect(mapping, bytes_, PROT_READ | PROT_EXEC) != 0) {
    failure_ = system_failure();
    std::ranges::fill(functions_, nullptr);
  }
  add_to_perf_map(images, functions_);
  __builtin___clear_cache(static_cast<char*>(mapping), static_cast<char*>(mapping) + bytes_);
}

LoadedImages::~LoadedImages() {
  if (mapping_ != nullptr) munmap(mapping_, bytes_);
}

}  // namespace brz
