// A compiled model on one screen.
#include <algorithm>
#include <unordered_map>

#include "inspect/compile_log.h"
#include "ir/analysis/queries.h"
#include "ir/model/graph_ports.h"
#include "ir/text/names.h"
#include "toolchain/compile_cache.h"

namespace brz {
namespace {

constexpr size_t kMostPorts = 4;
constexpr size_t kMostClusters = 6;
constexpr size_t kMostTransfers = 4;
constexpr size_t kMostKernels = 8;

using Lines = std::vector<std::string>;

std::string bytes_text(const Size& bytes) {
  if (!bytes.is_constant()) return fmt::format("{} bytes", bytes);
  const auto count = static_cast<double>(bytes.constant());
  if (count < 1e4) return fmt::format("{} bytes", bytes);
  return count < 1e6 ? fmt::format("{:.0f} kB", count / 1e3)
                     : fmt::format("{:.1f} MB", count / 1e6);
}

std::string section(std::string_view title, Lines lines, size_t most) {
  if (lines.size() > most) {
    lines[most - 1] = fmt::format("and {} more", lines.size() - most + 1);
    lines.resize(most);
  }
  return fmt::format("{:<14}{}\n", title, lines.empty() ? "none" : join(lines, "\n              "));
}

Lines port_lines(const std::vector<Port>& ports) {
  Lines lines;
  for (const Port& port : ports) {
    lines.push_back(fmt::format("{}: {}", quote_if_needed(port.name),
                                port.dtype ? to_string(port) : "no value"));
  }
  return lines;
}

std::string counted(size_t count, std::string_view thing) {
  return fmt::format("{} {}{}", count, thing, count == 1 ? "" : "s");
}

/// The results of a region's nodes that are alive at once where they take most room, by estimate.
Size peak_bytes(const Region& region) {
  std::unordered_map<Value, size_t> last_use;
  for (size_t i = 0; i < region.nodes.size(); ++i) {
    for (const Value value : used_values(*region.nodes[i])) last_use[without_reshapes(value)] = i;
  }
  for (const Value result : region.results)
    last_use[without_reshapes(result)] = region.nodes.size();
  std::vector<Size> freed(region.nodes.size() + 1);
  Size live = 0;
  Size peak = 0;
  for (size_t i = 0; i < region.nodes.size(); ++i) {
    const Node& node = *region.nodes[i];
    if (node.op != Op::constant && node.op != Op::reshape && node.integer("once") == 0) {
      Size now = live;
      for (const Value result : node.results()) {
        live += result.type().bytes();
        freed[last_use.contains(result) ? last_use[result] : i] += result.type().bytes();
      }
      const bool is_stepped = node.op == Op::cluster || has_trait(node.op, Trait::control_flow);
      for (const Region& inner : is_stepped ? std::span(node.regions) : std::span<const Region>()) {
        const Size inside = now + peak_bytes(inner);
        if (estimate(inside) > estimate(peak)) peak = inside;
      }
      if (estimate(live) > estimate(peak)) peak = live;
    }
    live = live - freed[i];
  }
  return peak;
}

class Summary {
 public:
  explicit Summary(const Executable& executable) : executable_(executable) {
    visit(executable.graph->body);
  }

  Lines clusters;
  Lines interpreted;
  Lines transfers;
  Lines kernels;
  std::map<std::string, int> kinds;
  Size weights = 0;
  Size packed = 0;

 private:
  void visit(const Region& region) {
    for (const auto& node : region.nodes) {
      if (node->op == Op::constant) {
        weights += node->type().bytes();
      } else if (node->op == Op::cluster) {
        add_cluster(*node);
      } else if (node->op == Op::transfer) {
        add_transfer(*node);
      } else if (has_trait(node->op, Trait::opaque)) {
        interpreted.push_back(
            fmt::format("{}, an opaque op: {}", node->op, list_names(sources_in(*node), 2)));
      } else {
        for (const Region& inner : node->regions) visit(inner);
      }
    }
  }

  void add_transfer(const Node& node) {
    const Value value = node.operands.front();
    if (value.op() == Op::constant || value.node->integer("once") != 0) return;
    transfers.push_back(
        fmt::format("{} from {} to {}", value.type(), device_of(value), device_of(node)));
  }

  void add_cluster(const Node& cluster) {
    if (cluster.integer("once") != 0) {
      for (const Type& type : cluster.types) packed += type.bytes();
      return;
    }
    const size_t before = kernels.size();
    for_each_kernel(cluster.regions.front(), [&](const Node& fusion) {
      const std::string& name = kernel_name(executable_, fusion);
      ++kinds[name.substr(name.find('_') + 1)];
      kernels.push_back(
          fmt::format("{} on {}: {}", name, device_of(fusion), list_names(sources_in(fusion), 4)));
    });
    const std::string& because = cluster.text("because");
    clusters.push_back(fmt::format("{}: {} for {}{}{}", device_of(cluster),
                                   counted(kernels.size() - before, "kernel"),
                                   counted(sources_in(cluster).size(), "node"),
                                   because.empty() ? "" : "; apart because ", because));
  }

  const Executable& executable_;
};

}  // namespace

std::string summarize(const CompileLog& log, bool lists_kernels) {
  const Graph& graph = *log.executable.graph;
  Summary summary(log.executable);
  const auto most = [&](size_t usual) { return lists_kernels ? SIZE_MAX : usual; };
  std::string text = section("inputs", port_lines(input_ports(graph)), most(kMostPorts)) +
                     section("outputs", port_lines(output_ports(graph)), most(kMostPorts));
  if (const std::vector<Port> variables = variable_ports(graph); !variables.empty()) {
    text += section("variables", port_lines(variables), most(kMostPorts));
  }
  const auto gone = std::ranges::count_if(
      log.sources, [](const auto& entry) { return !entry.second.removed_by.empty(); });
  text += section(
      "nodes",
      {fmt::format("{}, of which {} are folded or optimized away", log.sources.size(), gone)}, 1);
  text += section("clusters", summary.clusters, most(kMostClusters));
  for (const std::string& failure : code_failures(log.executable))
    summary.interpreted.push_back(failure);
  if (!summary.interpreted.empty())
    text += section("not compiled", summary.interpreted, most(kMostPorts));
  if (summary.kernels.size() > most(kMostKernels)) {
    summary.kernels = {fmt::format("{}: {}", summary.kernels.size(),
                                   join(summary.kinds, ", ",
                                        [](const auto& kind) {
                                          return fmt::format("{} {}", kind.second, kind.first);
                                        })),
                       "--all lists them, and --node NAME tells of one node"};
  }
  text += section("kernels", summary.kernels, SIZE_MAX);
  text += section("transfers", summary.transfers, most(kMostTransfers));
  return text + section("memory",
                        {fmt::format("{} of weights, and {} computed from them at load",
                                     bytes_text(summary.weights), bytes_text(summary.packed)),
                         fmt::format("{} of results at once in a run",
                                     bytes_text(peak_bytes(graph.body)))},
                        2);
}

}  // namespace brz
