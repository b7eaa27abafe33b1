#include "runtime/report.h"

#include <algorithm>
#include <deque>
#include <unordered_set>

#include "ir/analysis/queries.h"

namespace brz {
namespace {

class Entry {
 public:
  explicit Entry(std::string reason) : report{"cpu", false, std::move(reason)} {}
  explicit Entry(Device device) : report{device.is_gpu() ? to_string(device) : "cpu", true} {}

  void add(const Node& node) {
    for (const std::string& source : node.origin.sources) {
      if (sources_.insert(source).second) report.nodes.push_back(source);
    }
    const bool is_wrapper = !node.regions.empty() && !has_trait(node.op, Trait::control_flow);
    const std::string_view op = to_string(node.op);
    if (!is_wrapper && node.op != Op::constant &&
        std::ranges::find(report.ops, op) == report.ops.end()) {
      report.ops.emplace_back(op);
    }
  }

  void add_with_regions(const Node& node) {
    add(node);
    for (const Region& region : node.regions) {
      for_each_node(region, [&](const Node& inner) { add(inner); });
    }
  }

  ClusterReport report;

 private:
  std::unordered_set<std::string> sources_;
};

class Reporter {
 public:
  Reporter(const Executable& executable, const FailureOf& failure_of,
           const std::string& why_no_code)
      : executable_(executable),
        failure_of_(failure_of),
        why_no_code_(executable.failure.empty() ? why_no_code : executable.failure) {}

  /// Visits a region outside of any cluster, which the interpreter steps through.
  void visit_outer(const Region& region) {
    for (const auto& node : region.nodes) {
      if (node->op == Op::cluster) {
        visit_cluster(*node);
      } else if (has_trait(node->op, Trait::opaque)) {
        entries.emplace_back(node->op == Op::host_call ? "runs in TensorFlow" : "opaque op")
            .add(*node);
      } else if (has_trait(node->op, Trait::control_flow) && executable_.compiled) {
        for (const Region& inner : node->regions) visit_outer(inner);
      } else if (node->op != Op::constant && !has_trait(node->op, Trait::hands_over) &&
                 !(node->op == Op::sizes && executable_.compiled)) {
        interpreted(why_no_code_).add_with_regions(*node);
      }
    }
  }

  std::deque<Entry> entries;

 private:
  void visit_cluster(const Node& cluster) {
    std::string failure = failure_of_(cluster);
    bool any_kernel = false;
    for_each_kernel(cluster.regions.front(), [&](const Node& node) {
      failure = failure_of_(node);
      any_kernel = any_kernel || failure.empty();
    });
    // Without any kernel, the reshapes and loops between the kernels do not count as compiled.
    const bool all_failed = !failure.empty() && !any_kernel;
    visit_compiled(cluster.regions.front(),
                   all_failed ? interpreted(failure) : entries.emplace_back(cluster.origin.device));
  }

  void visit_compiled(const Region& region, Entry& cluster) {
    for (const auto& node : region.nodes) {
      if (node->op != Op::fusion) {
        cluster.add(*node);
        for (const Region& inner : node->regions) visit_compiled(inner, cluster);
      } else if (const std::string failure = failure_of_(*node); failure.empty()) {
        cluster.add_with_regions(*node);
      } else {
        interpreted(failure).add_with_regions(*node);
      }
    }
  }

  Entry& interpreted(const std::string& reason) {
    const auto found = std::ranges::find_if(
        entries, [&](const Entry& entry) { return entry.report.reason == reason; });
    return found != entries.end() ? *found : entries.emplace_back(reason);
  }

  const Executable& executable_;
  const FailureOf& failure_of_;
  const std::string& why_no_code_;
};

}  // namespace

std::vector<ClusterReport> report_clusters(const Executable& executable,
                                           const FailureOf& failure_of,
                                           const std::string& why_no_code) {
  Reporter reporter(executable, failure_of, why_no_code);
  reporter.visit_outer(executable.graph->body);
  std::vector<ClusterReport> reports;
  for (Entry& entry : reporter.entries) {
    if (!entry.report.ops.empty()) reports.push_back(std::move(entry.report));
  }
  return reports;
}

}  // namespace brz
