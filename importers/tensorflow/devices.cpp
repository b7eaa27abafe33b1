#include "importers/tensorflow/devices.h"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <utility>

namespace brz::tf {
namespace {

constexpr int kMaxDeviceIndex = 1023;

/// What comes before `separator`. Both are dropped from `text`.
std::string_view take_until(std::string_view& text, char separator) {
  const size_t end = std::min(text.find(separator), text.size());
  return std::exchange(text, text.substr(std::min(end + 1, text.size()))).substr(0, end);
}

}  // namespace

Device parse_device_string(std::string_view text, Device outer) {
  std::string lower(text);
  for (char& c : lower) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  Device device = outer;
  for (std::string_view rest = lower; !rest.empty();) {
    std::string_view part = take_until(rest, '/');
    std::string_view kind = take_until(part, ':');
    if (kind.empty() || kind == "job" || kind == "replica" || kind == "task") continue;
    if (kind == "device" || kind == "physical_device") kind = take_until(part, ':');
    int index = -1;
    if (!part.empty() && part != "*") {
      const auto [end, error] = std::from_chars(part.data(), part.data() + part.size(), index);
      if (error != std::errc() || end != part.data() + part.size() || index < 0 ||
          index > kMaxDeviceIndex) {
        fail_invalid("'{}' is not a device, such as '/device:GPU:0'", text);
      }
    }
    if (kind.starts_with("xla_")) kind.remove_prefix(4);
    if (kind == "cpu") device = Device::cpu();
    if (kind == "gpu" && (index >= 0 || !outer.is_gpu())) device = Device::cuda(index);
  }
  return device;
}

Names colocation_targets(const NodeDef& node) {
  constexpr std::string_view kPrefix = "loc:@";
  Names targets;
  const AttrDef* classes = find_attribute(node.attributes, "_class");
  if (classes == nullptr) return targets;
  for (const std::string_view text : classes->texts) {
    if (text.starts_with(kPrefix)) targets.push_back(text.substr(kPrefix.size()));
  }
  return targets;
}

}  // namespace brz::tf
