#include "toolchain/artifact_writer.h"

#include <algorithm>

#include "ir/analysis/queries.h"
#include "ir/model/graph_ports.h"
#include "ir/text/text.h"
#include "passes/cloning.h"
#include "runtime/cuda/loaded_kernels.h"
#include "session/calls/values.h"
#include "toolchain/compile_cache.h"
#include "toolchain/compile_options.h"

namespace brz {
namespace {

using braze::tools::KernelCounts;

bool is_gpu_target(const std::string& name) { return name.starts_with("sm_"); }

/// The CPUs beside a GPU target: of each architecture among the targets the least demanding, or
/// without any the least of this machine's.
std::vector<HostTarget> hosts_for_gpus(const std::vector<std::string>& targets) {
  std::vector<HostTarget> hosts;
  for (const std::string& name : targets) {
    if (is_gpu_target(name)) continue;
    const HostTarget target = find_target(name);
    const auto known = std::ranges::find(hosts, target.is_x86(), &HostTarget::is_x86);
    if (known == hosts.end()) {
      hosts.push_back(target);
    } else if (needed_features(target).size() < needed_features(*known).size()) {
      *known = target;
    }
  }
  if (hosts.empty()) return {find_target(find_target("host").is_x86() ? "x86-64-v2" : "aarch64")};
  return hosts;
}

/// Makes `compiling` the plan behind those for GPUs, where unmet requests are no news.
void aim_behind_gpus(CompileOptions& compiling) {
  PlacementOptions& placement = compiling.placement;
  if (placement.home.is_gpu()) placement.home = {};
  placement.why_no_gpu = "no GPU here can run the artifact's code";
  placement.strict = false;
  placement.warn = {};
  compiling.gpus.clear();
}

void announce_failures(const Executable& executable, const braze::SessionOptions& options) {
  std::vector<std::string> failures = code_failures(executable);
  if (!executable.failure.empty()) failures.push_back(executable.failure);
  if (failures.empty()) return;
  std::string message = failures.front();
  if (failures.size() > 1) message += fmt::format(" (and {} more failed)", failures.size() - 1);
  if (!options.fallback) fail_internal("{}, and fallback is off", message);
  log_warning(options, message);
}

/// Null if a pass fails, which compiling reports.
std::unique_ptr<Graph> simplified(std::unique_ptr<Graph> graph) {
  DumpFolder no_dumps;
  std::vector<Timing> timings;
  try {
    run_passes(*graph, neutral_passes(), no_dumps, timings);
  } catch (const Error&) {
    return nullptr;
  }
  return graph;
}

ArtifactInterface interface_of(const Model& model, const SpecializedGraph& imported,
                               const braze::SessionOptions& options) {
  ArtifactInterface interface{model.inputs(), model.outputs(), options.dims, imported.assumptions,
                              model.variables()};
  if (!options.fetches.empty() || model.is_open())
    interface.outputs = output_ports(*imported.graph);
  if (imported.artifact != nullptr) {
    interface.dims = imported.artifact->fixed_dims();  // its graph has the others as symbols
  }
  for (auto* ports : {&interface.inputs, &interface.outputs}) {
    for (Port& port : *ports) port = with_fixed_sizes(std::move(port), interface.dims);
  }
  return interface;
}

}  // namespace

SpecializedGraph import_for_examples(const Model& model, const braze::SessionOptions& options,
                                     std::span<const braze::NamedValue> examples) {
  if (const auto* artifact = dynamic_cast<const Artifact*>(&model)) {
    Assumptions assumptions = artifact->assumptions(options.dims, options.fetches);
    return {artifact->import({.fetches = options.fetches}), std::move(assumptions), artifact};
  }
  const Signature signature(model.inputs(), options.dims);
  const Feed feed(signature, examples);
  // The feed's stand-ins for empty optionals are no examples.
  std::vector<const Tensor*> arguments(signature.inputs().size());
  for (const braze::NamedValue& example : examples) {
    const size_t at = signature.position(example.name);
    arguments[at] = feed.arguments()[at];
  }
  try {
    return import_for_call(model, signature, options.dims, options.fetches, arguments);
  } catch (const Error& error) {
    if (!std::string_view(error.what()).starts_with("missing input")) throw;
    fail_invalid("{}\n  the graph depends on it, so give an example input", error.what());
  }
}

ArtifactWriter::ArtifactWriter(const Model& model, SpecializedGraph imported,
                               const braze::SessionOptions& options)
    : options_(options), interface_(encode_interface(interface_of(model, imported, options))) {
  graph_ = std::move(imported.graph);
  const auto note = [&](const Node& node) {
    has_requests_ = has_requests_ || node.origin.device != Device{};
    has_groups_ = has_groups_ || !node.origin.group.empty();
  };
  for (const auto& input : graph_->body.parameters) note(*input);
  for_each_node(graph_->body, note);
}

std::vector<KernelCounts> ArtifactWriter::add_targets(const std::vector<std::string>& targets) {
  std::vector<KernelCounts> counts;
  for (const std::string& target : targets) {
    CompileOptions compiling = compile_options(options_);
    set_target(compiling, target, *graph_);
    std::filesystem::path dump_dir = dump_path(options_);
    if (targets.size() > 1 && !dump_dir.empty()) dump_dir /= target;
    if (!is_gpu_target(target)) {
      if (std::ranges::any_of(targets, is_gpu_target)) aim_behind_gpus(compiling);
      counts.push_back(add_plan(target, compiling, dump_dir));
      // Of plans that need the same features the first is chosen, and this one knows the caches.
      if (target == "host") std::ranges::rotate(plans_, plans_.end() - 1);
      continue;
    }
    KernelCounts& count = counts.emplace_back();
    for (const HostTarget& host : hosts_for_gpus(targets)) {
      compiling.host = host;
      count = add_plan(target, compiling, std::exchange(dump_dir, {}));
    }
  }
  return counts;
}

void ArtifactWriter::add_this_machine() {
  CompileOptions compiling = compile_options(options_);
  compiling.fault = {};
  compiling.placement.warn = {};
  aim_at_this_machine(compiling, *graph_);
  if (!compiling.gpus.empty()) {
    add_plan("this machine's GPUs", compiling, {});
    aim_behind_gpus(compiling);
  }
  add_plan("host", compiling, {});
}

KernelCounts ArtifactWriter::add_plan(const std::string& target, const CompileOptions& compiling,
                                      const std::filesystem::path& dump_dir) {
  PlanHeader header{
      .target = target,
      .architecture = compiling.host.is_x86() ? "x86-64" : "aarch64",
      .features = needed_features(compiling.host),
      .is_for_gpus = !compiling.gpus.empty() && compiling.placement.home.kind != Device::Kind::cpu,
      .home_gpu = std::max(compiling.placement.home.index, 0),
      .has_requests = has_requests_};
  DumpFolder dumps(dump_dir);
  std::vector<Timing> timings;
  Compiled compiled = compile_with_cache(clone_graph(*graph_), compiling,
                                         options_.cache.value_or(true), dumps, timings);
  const Executable& executable = compiled.executable;
  announce_failures(executable, options_);
  if (!executable.compiled) return {};
  // Unless the graph requests devices, warnings concern only the options that it was compiled with.
  if (has_requests_) header.warnings = std::move(compiled.warnings);
  for (const int gpu : cuda::gpus_used(executable)) {
    header.capabilities.resize(gpu);
    header.capabilities.push_back(compiling.gpus[gpu].capability);
  }
  plans_.push_back(
      encode_plan(header, executable, [&](const Tensor& tensor) { return weights_.add(tensor); }));
  return {std::ssize(executable.kernels), std::ssize(executable.device_kernels)};
}

std::string ArtifactWriter::neutral_text() {
  // Folding first keeps small weights from being stored both as imported and as the plans have
  // them. But colocation has to see a graph before anything is folded away.
  const std::unique_ptr<Graph> folded =
      has_requests_ || has_groups_ ? nullptr : simplified(clone_graph(*graph_));
  const auto store = [&](const Tensor& tensor) -> std::optional<int64_t> {
    if (tensor.bytes() < kLeastStoredBytes) return std::nullopt;
    return weights_.add(tensor);
  };
  return to_text(folded ? *folded : *graph_, {.store = store});
}

Pieces ArtifactWriter::finish() {
  file_.add(SectionKind::interface, std::move(interface_));
  file_.add(SectionKind::graph, neutral_text());
  for (std::string& plan : plans_) file_.add(SectionKind::plan, std::move(plan));
  file_.add(SectionKind::weights, weights_.pieces());
  return file_.finish();
}

}  // namespace brz
