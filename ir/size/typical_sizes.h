// What `estimate` takes each symbol to be.
#pragma once

#include <cstdint>
#include <string>
#include <unordered_map>

namespace brz {

/// While it lives, estimates on this thread use its values. Inner ones hide outer ones.
class TypicalSizes {
 public:
  /// For a symbol that has no value of its own: a common batch or sequence length.
  static constexpr int64_t kDefault = 64;

  explicit TypicalSizes(std::unordered_map<std::string, int64_t> values);
  TypicalSizes(const TypicalSizes&) = delete;
  TypicalSizes& operator=(const TypicalSizes&) = delete;
  ~TypicalSizes();

  static int64_t of(const std::string& symbol);

 private:
  std::unordered_map<std::string, int64_t> values_;
  const TypicalSizes* outer_;
};

}  // namespace brz
