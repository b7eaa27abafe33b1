#include "support/machine/memory_limit.h"

#include <utility>

#include <fmt/core.h>

namespace brz {
namespace {

thread_local MemoryLimit* current_limit = nullptr;

}  // namespace

void MemoryLimit::charge(int64_t bytes) {
  int64_t used = used_;
  do {
    if (bytes > limit_ - used) {
      throw MemoryLimitExceeded(fmt::format(
          "the session needs {} more bytes, but its memory limit is {} and it holds {} already\n"
          "  raise the limit, or give smaller inputs",
          bytes, limit_, used));
    }
  } while (!used_.compare_exchange_weak(used, used + bytes));
}

MemoryLimit::Scope::Scope(MemoryLimit* limit) : limit_(limit) {
  if (limit_ != nullptr) outer_ = std::exchange(current_limit, limit_);
}

MemoryLimit::Scope::~Scope() {
  if (limit_ != nullptr) current_limit = outer_;
}

MemoryLimit* MemoryLimit::current() { return current_limit; }

}  // namespace brz
