// The one error that lists all the ops of a model that have no import rule.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace brz {

/// The names of the nodes that use each such op.
using MissingOps = std::map<std::string, std::vector<std::string_view>>;

/// Throws unless there are none.
void refuse_missing_ops(const MissingOps& missing, std::string_view advice = {});

}  // namespace brz
