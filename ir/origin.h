// Where a node came from, and where it asks to run.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "support/error.h"

namespace brz {

struct Device {
  enum class Kind : uint8_t { any, cpu, cuda };
  Kind kind = Kind::any;
  int index = -1;  // of a GPU; -1 for any

  static Device cpu() { return {Kind::cpu}; }
  static Device cuda(int index) { return {Kind::cuda, index}; }
  bool is_gpu() const { return kind == Kind::cuda; }
  friend bool operator==(const Device&, const Device&) = default;
};

/// `any`, `cpu`, `cuda` or `cuda:N`.
std::string to_string(Device device);
std::optional<Device> parse_device(std::string_view text);

struct Origin {
  std::vector<std::string> sources;  // the names of the model's nodes
  Device device;
  std::string group;  // nodes of one colocation group share a device; empty for none

  bool same_placement(const Origin& other) const {
    return device == other.device && group == other.group;
  }
  void add_sources(const Origin& other);
};

}  // namespace brz

template <>
struct fmt::formatter<brz::Device> : brz::ToStringFormatter<brz::Device> {};
