#pragma once

#include <functional>
#include <string>
#include <vector>

#include "runtime/executor.h"

namespace brz {

/// Why a cluster or fusion is interpreted; empty if it is not.
using FailureOf = std::function<std::string(const Node&)>;

/// See Executor::report.
std::vector<ClusterReport> report_clusters(const Executable& executable,
                                           const FailureOf& failure_of,
                                           const std::string& why_no_code);

}  // namespace brz
