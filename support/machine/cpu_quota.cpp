#include "support/machine/cpu_quota.h"

#include <algorithm>
#include <fstream>
#include <sstream>
#include <string>
#include <vector>

namespace brz {
namespace {

namespace fs = std::filesystem;

/// A hierarchy of cgroups that can limit the CPU, as this process sees it.
struct Mount {
  bool is_v2 = false;
  fs::path top_group;  // a container sees only its part of the hierarchy
  fs::path folder;
};

bool lists_cpu(const std::string& controllers) {
  return ("," + controllers + ",").find(",cpu,") != std::string::npos;
}

/// A line is `ID PARENT DEVICE TOP_GROUP FOLDER ... - TYPE SOURCE OPTIONS`.
std::vector<Mount> cgroup_mounts(const fs::path& root) {
  std::vector<Mount> mounts;
  std::ifstream file(root / "proc/self/mountinfo");
  for (std::string line; std::getline(file, line);) {
    const size_t dash = line.find(" - cgroup");
    if (dash == std::string::npos) continue;
    std::string skipped;
    std::string type;
    std::string options;
    Mount mount;
    std::istringstream(line) >> skipped >> skipped >> skipped >> mount.top_group >> mount.folder;
    std::istringstream(line.substr(dash)) >> skipped >> type >> skipped >> options;
    mount.is_v2 = type == "cgroup2";
    if (mount.is_v2 || lists_cpu(options)) mounts.push_back(std::move(mount));
  }
  return mounts;
}

/// A line is `ID:CONTROLLERS:GROUP`, where version 2 lists no controllers.
fs::path own_group(const fs::path& root, bool is_v2) {
  std::ifstream file(root / "proc/self/cgroup");
  std::string number;
  std::string controllers;
  std::string group;
  while (std::getline(file, number, ':') && std::getline(file, controllers, ':') &&
         std::getline(file, group)) {
    if (is_v2 ? controllers.empty() : lists_cpu(controllers)) return group;
  }
  return {};
}

std::optional<int64_t> quota_of(const fs::path& folder, bool is_v2) {
  int64_t quota = 0;
  int64_t period = 0;
  if (is_v2) {
    std::ifstream(folder / "cpu.max") >> quota >> period;
  } else {
    std::ifstream(folder / "cpu.cfs_quota_us") >> quota;
    std::ifstream(folder / "cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return std::nullopt;
  return ((quota - 1) / period) + 1;
}

}  // namespace

std::optional<int64_t> cpu_quota(const fs::path& root) {
  std::optional<int64_t> tightest;
  for (const Mount& mount : cgroup_mounts(root)) {
    const auto consider = [&](const fs::path& group) {
      if (const auto quota = quota_of(group, mount.is_v2))
        tightest = std::min(*quota, tightest.value_or(*quota));
    };
    fs::path folder = root / mount.folder.relative_path();
    consider(folder);
    for (const fs::path& step : own_group(root, mount.is_v2).lexically_relative(mount.top_group)) {
      if (step == "." || step == "..") break;
      consider(folder /= step);
    }
  }
  return tightest;
}

}  // namespace brz
