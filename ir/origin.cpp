#include "ir/origin.h"

#include <algorithm>
#include <charconv>

namespace brz {

std::string to_string(Device device) {
  if (device.kind == Device::Kind::any) return "any";
  if (device.kind == Device::Kind::cpu) return "cpu";
  return device.index < 0 ? "cuda" : "cuda:" + std::to_string(device.index);
}

std::optional<Device> parse_device(std::string_view text) {
  if (text == "any") return Device{};
  if (text == "cpu") return Device{Device::Kind::cpu};
  if (text == "cuda") return Device{Device::Kind::cuda};
  constexpr std::string_view kPrefix = "cuda:";
  if (!text.starts_with(kPrefix)) return std::nullopt;
  int index = -1;
  const char* end = text.data() + text.size();
  if (std::from_chars(text.data() + kPrefix.size(), end, index).ptr != end || index < 0) {
    return std::nullopt;
  }
  return Device{Device::Kind::cuda, index};
}

void Origin::add_sources(const Origin& other) {
  // Keeps the collapse of a very long chain of nodes from taking quadratic time.
  constexpr size_t kMaxSources = 64;
  for (const std::string& source : other.sources) {
    if (sources.size() >= kMaxSources) return;
    if (std::ranges::find(sources, source) == sources.end()) sources.push_back(source);
  }
}

}  // namespace brz
