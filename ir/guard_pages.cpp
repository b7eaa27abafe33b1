#include "ir/guard_pages.h"

#include <cstdio>
#include <cstdlib>
#include <cstring>

#include <sys/mman.h>
#include <unistd.h>

namespace brz {
namespace {

constexpr int kUntouched = 0xA5;

int64_t page_bytes() { return sysconf(_SC_PAGESIZE); }

std::span<std::byte> map_forbidden(int64_t bytes) {
  void* start = mmap(nullptr, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) fail_invalid("out of memory: cannot map {} bytes", bytes);
  return {static_cast<std::byte*>(start), static_cast<size_t>(bytes)};
}

bool is_untouched(std::span<const std::byte> gap) {
  return gap.empty() || (gap[0] == std::byte{kUntouched} &&
                         std::memcmp(gap.data(), gap.data() + 1, gap.size() - 1) == 0);
}

}  // namespace

std::optional<Guard> requested_guard() {
  const char* value = std::getenv("BRAZE_TEST_GUARD");
  const std::string_view side = value != nullptr ? value : "";
  if (side.empty()) return std::nullopt;
  if (side == "before") return Guard::before;
  if (side == "after") return Guard::after;
  fail_invalid("BRAZE_TEST_GUARD is '{}', not 'before' or 'after'", side);
}

GuardedMemory::GuardedMemory(int64_t bytes, Guard side, int64_t count)
    : bytes_(bytes),
      side_(side),
      count_(count),
      stride_(round_up(bytes, page_bytes()).constant() + page_bytes()),
      mapping_(map_forbidden(checked_mul(stride_, count) + page_bytes())),
      data_(pages(0).data() + (side == Guard::after ? gap(0).size() : 0)) {
  for (int64_t i = 0; i < count; ++i) {
    if (mprotect(pages(i).data(), pages(i).size(), PROT_READ | PROT_WRITE) != 0) {
      munmap(mapping_.data(), mapping_.size());
      fail_invalid("out of memory: cannot allocate {} bytes", bytes);
    }
    std::memset(gap(i).data(), kUntouched, gap(i).size());
  }
}

GuardedMemory::~GuardedMemory() {
  for (int64_t i = 0; i < count_; ++i) {
    if (is_untouched(gap(i))) continue;
    std::fputs("error: a kernel wrote outside its buffer\n", stderr);
    std::abort();
  }
  munmap(mapping_.data(), mapping_.size());
}

void GuardedMemory::forbid_writing() const {
  for (int64_t i = 0; i < count_; ++i) mprotect(pages(i).data(), pages(i).size(), PROT_READ);
}

std::span<std::byte> GuardedMemory::pages(int64_t buffer) const {
  return mapping_.subspan(page_bytes() + (buffer * stride_), stride_ - page_bytes());
}

std::span<std::byte> GuardedMemory::gap(int64_t buffer) const {
  const std::span<std::byte> all = pages(buffer);
  return side_ == Guard::after ? all.first(all.size() - bytes_) : all.subspan(bytes_);
}

Tensor guarded(const Tensor& tensor, Guard side) {
  const auto memory = std::make_shared<GuardedMemory>(tensor.bytes(), side);
  std::memcpy(memory->data(), tensor.data(), tensor.bytes());
  memory->forbid_writing();
  return Tensor::borrow(tensor.dtype(), tensor.dims(), memory->data(), memory);
}

}  // namespace brz
