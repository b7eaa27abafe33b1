#include "ir/size/typical_sizes.h"

#include <utility>

namespace brz {
namespace {

const TypicalSizes*& innermost() {
  thread_local const TypicalSizes* sizes = nullptr;
  return sizes;
}

}  // namespace

TypicalSizes::TypicalSizes(std::unordered_map<std::string, int64_t> values)
    : values_(std::move(values)), outer_(std::exchange(innermost(), this)) {}

TypicalSizes::~TypicalSizes() { innermost() = outer_; }

int64_t TypicalSizes::of(const std::string& symbol) {
  for (const TypicalSizes* sizes = innermost(); sizes != nullptr; sizes = sizes->outer_) {
    if (const auto found = sizes->values_.find(symbol); found != sizes->values_.end())
      return found->second;
  }
  return kDefault;
}

}  // namespace brz
