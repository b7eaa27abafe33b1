// Where one node of a model runs, with what, and why.
#include <algorithm>

#include "inspect/compile_log.h"
#include "inspect/kernel_variants.h"
#include "ir/analysis/queries.h"
#include "support/spelling.h"

namespace brz {
namespace {

constexpr size_t kMostNames = 6;

std::string_view fate(std::string_view pass) {
  if (pass == "fold") return "it follows from constants, and is computed while compiling";
  if (pass == "dead-code") return "nothing needs its result any more";
  return "what it did is no longer needed, or has gone into other nodes";
}

class Teller {
 public:
  Teller(const Executable& executable, const std::string& name)
      : executable_(executable), name_(name) {}

  void visit(const Region& region, const Node* cluster) {
    for (const auto& node : region.nodes) {
      if (node->op == Op::cluster || has_trait(node->op, Trait::control_flow)) {
        if (node->op != Op::cluster && has_name(*node)) {
          add(*node, fmt::format("its {} is run by {}", node->op,
                                 cluster != nullptr ? "compiled code" : "the executor"));
        }
        for (const Region& inner : node->regions)
          visit(inner, node->op == Op::cluster ? node.get() : cluster);
      } else if (node->op == Op::fusion) {
        add_kernel(*node, cluster->integer("once") != 0);
      } else if (node->op != Op::constant && has_name(*node)) {
        add(*node,
            fmt::format(fmt::runtime(has_trait(node->op, Trait::opaque)
                                         ? "its {} is an opaque op, which the interpreter runs"
                                         : "its {} needs no kernel"),
                        node->op));
      }
    }
  }

  std::vector<std::string> lines;
  std::vector<std::string> devices;
  /// The kernels that have only a shared broadcast of this node.
  std::vector<const Node*> broadcasting;

 private:
  bool has_name(const Node& node) const {
    return std::ranges::count(node.origin.sources, name_) > 0;
  }

  void add(const Node& node, const std::string& line) {
    if (std::ranges::count(lines, line) == 0) lines.push_back(line);
    const std::string device = to_string(device_of(node));
    if (std::ranges::count(devices, device) == 0) devices.push_back(device);
  }

  void collect_ops(const Node& fusion, std::vector<std::string>& ops) const {
    for (const auto& node : fusion.regions.front().nodes) {
      if (node->op == Op::fusion) {
        collect_ops(*node, ops);
      } else if (has_name(*node) && node->op != Op::constant &&
                 std::ranges::count(ops, to_string(node->op)) == 0) {
        ops.emplace_back(to_string(node->op));
      }
    }
  }

  void add_kernel(const Node& fusion, bool at_load) {
    std::vector<std::string> ops;
    collect_ops(fusion, ops);
    if (ops.empty()) return;
    std::vector<std::string> others = sources_in(fusion);
    if (std::erase(others, name_) == 0) {
      broadcasting.push_back(&fusion);
      return;
    }
    std::string text = fmt::format(
        "kernel {} has its {}{}, {}", kernel_name(executable_, fusion), join(ops),
        at_load ? ", runs once at load" : "",
        others.empty() ? "and no other node" : "fused with " + list_names(others, kMostNames));
    for (const std::string& variant : describe_variants(executable_, fusion))
      text += "\n    " + variant;
    add(fusion, text);
  }

  const Executable& executable_;
  const std::string& name_;
};

}  // namespace

std::string describe_source(const CompileLog& log, const std::string& name) {
  const auto found = log.sources.find(name);
  if (found == log.sources.end()) {
    std::vector<std::string_view> names;
    for (const auto& entry : log.sources) names.push_back(entry.first);
    fail_invalid(
        "no node that computes something is named '{}'{}\n  constants, copies, unused nodes and "
        "fixed sizes leave no trace",
        name, spelling_hint(name, names));
  }
  const CompileLog::Source& source = found->second;
  if (!source.removed_by.empty()) {
    return fmt::format("node '{}' does not run\n  the pass '{}' removed it: {}\n", name,
                       source.removed_by, fate(source.removed_by));
  }
  Teller teller(log.executable, name);
  teller.visit(log.executable.graph->body, nullptr);
  if (teller.lines.empty() && !teller.broadcasting.empty()) {
    return fmt::format(
        "node '{}' does not run\n  it is only a broadcast, which kernel {} does as it reads\n",
        name, kernel_name(log.executable, *teller.broadcasting.front()));
  }
  std::string why = source.why_there;
  if (why.empty())
    why = log.executable.device_kernels.empty() ? "no GPU is in use" : "only the host can run it";
  std::string text =
      fmt::format("node '{}' runs on {}: {}\n", name, join(teller.devices, " and "), why);
  for (const auto* lines : {&std::as_const(teller.lines), &source.why_not_fused}) {
    for (const std::string& line : *lines) text += fmt::format("  {}\n", line);
  }
  return text;
}

}  // namespace brz
