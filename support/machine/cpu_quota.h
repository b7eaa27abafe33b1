// The share of the CPUs that a container or a systemd unit leaves to this process.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>

namespace brz {

/// In whole CPUs, rounded up: the tightest quota of the process's cgroup and of those above it, in
/// either version of cgroups. `root` is the folder that holds `proc` and `sys`.
std::optional<int64_t> cpu_quota(const std::filesystem::path& root = "/");

}  // namespace brz
