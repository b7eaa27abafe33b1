// Hints for misspelt names.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace brz {

/// `; did you mean 'x'?` for the candidate that is closest to `name`, or "" if none is close.
std::string spelling_hint(std::string_view name, const std::vector<std::string_view>& candidates);

}  // namespace brz
