#include "toolchain/compile_cache.h"

#include <algorithm>
#include <map>

#include "ir/analysis/queries.h"
#include "runtime/artifact/plan.h"
#include "runtime/artifact/weights.h"
#include "runtime/cpu/features.h"
#include "support/build_id.h"
#include "toolchain/cache_folder.h"
#include "toolchain/dump_views.h"

namespace brz {
namespace {

constexpr int kAllLevels = 5;

/// Turns off what the runtime could not check for. Sessions do so too, or an artifact for `host`
/// would not hold their very code.
void keep_needed_features(HostTarget& target) {
  if (!target.is_x86()) {
    target.cpu = "generic";
    target.features = "+" + join(needed_features(target), ",+");
    return;
  }
  std::vector<std::string> kept = needed_features(target);
  kept.insert(kept.end(), {"64bit", "cmov", "cx8", "fxsr", "mmx", "sse", "sse2"});
  std::string& list = target.features;
  for (size_t at = list.find('+'); at != std::string::npos; at = list.find('+', at + 1)) {
    const std::string name = list.substr(at + 1, list.find(',', at) - at - 1);
    if (std::ranges::find(kept, name) == kept.end()) list[at] = '-';
  }
}

void encode_options(const CompileOptions& options, Encoder& out) {
  const HostTarget& host = options.host;
  const PlacementOptions& placement = options.placement;
  out.texts({host.triple, host.cpu, host.features, to_string(placement.home)});
  out.integers({host.vector_bytes, host.vector_registers, host.l1_bytes, host.l2_bytes});
  for (const bool flag : {host.has_masks, host.has_byte_products, placement.strict,
                          placement.prefers_cpu, options.allow_tf32}) {
    out.flag(flag);
  }
  out.text(placement.why_no_gpu);
  out.list(options.gpus, [&](const GpuTarget& gpu) {
    out.integers({gpu.capability, gpu.driver_version, gpu.processors});
  });
}

/// The entry for one graph and set of options. It refers to the graph's own large constants by
/// negative numbers, and holds only those that the passes made.
class CacheEntry {
 public:
  CacheEntry(CacheFolder folder, const Graph& graph, const CompileOptions& options)
      : folder_(std::move(folder)) {
    Encoder out;
    out.text(build_id());
    encode_options(options, out);
    const auto note = [&](const Tensor& constant) {
      const auto [known, is_new] =
          numbers_.try_emplace({constant.data(), constant.bytes()}, ~std::ssize(constants_));
      if (is_new) {
        const Digest digest = digest_of(bytes_of(constants_.emplace_back(constant)));
        for (const uint64_t word : digest) out.count(word);
      }
      return known->second;
    };
    encode_graph(graph, note, out);
    const Digest digest = digest_of(out.take());
    key_ = fmt::format("{:016x}{:016x}", digest[0], digest[1]);
  }

  /// The result is not `is_from_cache` on a miss.
  Compiled read() const {
    std::optional<std::string> contents = folder_.read(key_);
    if (!contents) return {};
    try {
      const Container sections(*contents);
      const StoredPlan plan(sections.only(SectionKind::plan));
      if (plan.header().target != key_) return {};
      const Weights own{sections.only(SectionKind::weights)};
      Executable executable = plan.decode([&](int64_t number, DType dtype, Ints dims) {
        if (number >= 0) return own.at(number, dtype, std::move(dims)).clone();
        const Tensor& constant = constants_.at(~number);
        return Weights{bytes_of(constant), constant.owner()}.at(0, dtype, std::move(dims));
      });
      return {std::move(executable), true, plan.header().warnings};
    } catch (const Error&) {
      return {};
    }
  }

  void write(const Compiled& compiled) const {
    WeightsWriter own;
    const auto store = [&](const Tensor& constant) {
      const auto known = numbers_.find({constant.data(), constant.bytes()});
      return known != numbers_.end() ? known->second : own.add(constant);
    };
    ContainerWriter file;
    file.add(SectionKind::plan, encode_plan({.target = key_, .warnings = compiled.warnings},
                                            compiled.executable, store));
    file.add(SectionKind::weights, own.pieces());
    folder_.write(key_, file.finish());
  }

 private:
  CacheFolder folder_;
  std::vector<Tensor> constants_;
  std::map<std::pair<const std::byte*, int64_t>, int64_t> numbers_;
  std::string key_;
};

}  // namespace

Compiled compile_with_cache(std::unique_ptr<Graph> graph, CompileOptions options, bool use_cache,
                            DumpFolder& dumps, std::vector<Timing>& timings) {
  keep_needed_features(options.host);
  const auto warn = [outer = options.placement.warn](const std::string& message) {
    if (outer) outer(message);
  };
  Compiled result;
  std::optional<CacheEntry> entry;
  if (use_cache && !dumps.enabled() && options.fault.stage == InjectedFault::Stage::none &&
      !build_id().empty()) {
    const Stopwatch stopwatch;
    const CacheFolder folder;
    if (folder.is_refused()) warn("the compile cache is off: " + folder.why_off());
    if (folder.why_off().empty()) result = entry.emplace(folder, *graph, options).read();
    timings.push_back({"cache", stopwatch.seconds()});
  }
  if (result.is_from_cache) {
    std::ranges::for_each(result.warnings, warn);
    return result;
  }
  options.placement.warn = [&](const std::string& message) {
    warn(result.warnings.emplace_back(message));
  };
  result.executable =
      with_dump_views(dumps, [&] { return compile(std::move(graph), options, dumps, timings); });
  if (entry && result.executable.compiled && code_failures(result.executable).empty()) {
    entry->write(result);
  }
  return result;
}

std::vector<std::string> needed_features(const HostTarget& target) {
  if (!target.is_x86() && target.has_byte_products) return {"neon", "dotprod"};
  if (!target.is_x86()) return {"neon"};
  constexpr std::string_view kLevelPrefix = "x86-64-v";
  // A level implies its features. For any other CPU, LLVM lists each as on or off.
  const std::vector<std::string> implied =
      x86_features(target.cpu.starts_with(kLevelPrefix) ? target.cpu.back() - '0' : 1);
  std::vector<std::string> features = x86_features(kAllLevels);
  std::erase_if(features, [&](const std::string& name) {
    return !target.has_feature(name) && std::ranges::find(implied, name) == implied.end();
  });
  return features;
}

std::vector<std::string> code_failures(const Executable& executable) {
  std::vector<std::string> failures;
  const auto note = [&](const auto& image) {
    if (image.failure.empty()) return;
    failures.push_back(fmt::format("'{}' failed to compile: {}", image.name, image.failure));
  };
  std::ranges::for_each(executable.kernels, note);
  std::ranges::for_each(executable.device_kernels, note);
  for_each_node(executable.graph->body, [&](const Node& node) {
    if (executable.entries.contains(&node)) note(executable.entries.at(&node).image);
  });
  return failures;
}

}  // namespace brz
