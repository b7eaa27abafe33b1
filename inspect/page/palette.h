// The colours of devices, which the page and the Graphviz file share.
#pragma once

#include <array>
#include <string_view>

#include "ir/origin.h"

namespace brz {

inline constexpr std::string_view kCpuColour = "#2f6fd0";
inline constexpr std::array<std::string_view, 8> kGpuColours = {
    "#12805c", "#c25510", "#8a4fd0", "#0e7f96", "#b83d8b", "#6b7a12", "#8c5a3c", "#5a5fa8"};

inline std::string_view colour_of(Device device) {
  return device.is_gpu() ? kGpuColours[(device.index < 0 ? 0 : device.index) % kGpuColours.size()]
                         : kCpuColour;
}

}  // namespace brz
