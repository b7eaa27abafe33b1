// How a pass gives its reasons to `braze explain`.
#pragma once

#include <functional>
#include <string_view>

#include "ir/graph.h"

namespace brz {

/// Empty unless someone asks for the reasons.
using Remark = std::function<void(const Node& node, std::string_view reason)>;

}  // namespace brz
