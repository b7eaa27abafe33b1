#include "support/machine/cpu_quota.h"

#include <fstream>
#include <map>
#include <string>

#include <unistd.h>

#include "tests/support/catch.h"

namespace brz {
namespace {

namespace fs = std::filesystem;

/// On a machine that has just these files; 0 for no quota.
int64_t quota_with(const std::map<std::string, std::string>& files) {
  const fs::path root = fs::temp_directory_path() / ("braze-cgroups-" + std::to_string(getpid()));
  for (const auto& [name, contents] : files) {
    fs::create_directories((root / name).parent_path());
    std::ofstream(root / name) << contents << '\n';
  }
  const int64_t quota = cpu_quota(root).value_or(0);
  fs::remove_all(root);
  return quota;
}

TEST_CASE("the tightest quota of nested groups counts") {
  const auto quota = [](const char* top, const char* slice, const char* unit) {
    return quota_with(
        {{"proc/self/mountinfo", "30 25 0:26 / /sys/fs/cgroup rw shared:4 - cgroup2 cgroup2 rw"},
         {"proc/self/cgroup", "0::/work.slice/a:b.service"},
         {"sys/fs/cgroup/cpu.max", top},
         {"sys/fs/cgroup/work.slice/cpu.max", slice},
         {"sys/fs/cgroup/work.slice/a:b.service/cpu.max", unit},
         {"sys/fs/cgroup/work.slice/other.service/cpu.max", "1000 100000"}});
  };
  CHECK(quota("max 100000", "max 100000", "max 100000") == 0);
  CHECK(quota("max 100000", "250000 100000", "800000 100000") == 3);
  CHECK(quota("max 100000", "max 100000", "10000 100000") == 1);
  CHECK(quota("100000 50000", "max 100000", "") == 2);
  CHECK(quota_with({}) == 0);
}

TEST_CASE("a quota of version 1 counts, in a container or outside") {
  const auto quota = [](const std::string& top, const std::string& folder, const char* time) {
    return quota_with(
        {{"proc/self/mountinfo",
          "39 36 0:35 / /sys/fs/cgroup/cpuset rw - cgroup cgroup rw,cpuset\n37 36 0:33 " + top +
              " /sys/fs/cgroup/cpu,cpuacct rw - cgroup cgroup rw,cpu,cpuacct"},
         {"proc/self/cgroup", "3:cpuset:/\n2:cpu,cpuacct:/docker/abc\n0::/"},
         {"sys/fs/cgroup/cpu,cpuacct" + folder + "/cpu.cfs_quota_us", time},
         {"sys/fs/cgroup/cpu,cpuacct" + folder + "/cpu.cfs_period_us", "100000"}});
  };
  CHECK(quota("/docker/abc", "", "400000") == 4);
  CHECK(quota("/", "/docker/abc", "150000") == 2);
  CHECK(quota("/", "/docker/abc", "-1") == 0);
}

}  // namespace
}  // namespace brz
