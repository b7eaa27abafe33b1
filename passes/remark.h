// How a pass gives its reasons to `braze explain`.
#pragma once

#include <functional>
#include <string_view>

#include "ir/graph.h"

namespace brz {

/// It may be empty, and mostly is.
using Remark = std::function<void(const Node& node, std::string_view reason)>;

}  // namespace brz
