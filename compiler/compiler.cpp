#include "compiler/compiler.h"

#include <algorithm>

#include "compiler/alike_fusions.h"
#include "compiler/cpu/entry_function.h"
#include "compiler/cpu/schedules.h"
#include "compiler/gpu/schedules.h"
#include "compiler/kernel_dumps.h"
#include "compiler/llvm/codegen_queue.h"
#include "compiler/planted_faults.h"
#include "ir/analysis/queries.h"
#include "ir/analysis/updates.h"
#include "passes/cloning.h"
#include "passes/guess_sizes.h"
#include "support/machine/available_threads.h"

namespace brz {
namespace {

/// An entry function runs each of its instructions once, so a long one is not worth optimizing.
constexpr size_t kMaxOptimizedEntry = 300;

/// The op that says most about a kernel, to name it by.
std::string_view main_op(const Node& fusion) {
  if (fusion.integer("block") != 0) return "chain";
  const auto weight = [&](const auto& node) {
    if (has_trait(node->op, Trait::product) || has_trait(node->op, Trait::composite)) return 4;
    if (has_trait(node->op, Trait::elementwise)) return has_trait(node->op, Trait::costly) ? 2 : 1;
    if (node->op == Op::pad && !fusion.integers("embeds").empty()) return 0;
    return node->operands.empty() || has_trait(node->op, Trait::view) ? 0 : 3;
  };
  return to_string((*std::ranges::max_element(fusion.regions.front().nodes, {}, weight))->op);
}

/// Writes the loop IR of each kernel and entry function, while LLVM compiles those before it.
class CodeGenerator {
 public:
  CodeGenerator(Executable& executable, const CompileOptions& options, DumpFolder& dumps)
      : executable_(executable),
        options_(options),
        dumps_(dumps, options.host),
        host_(options.host),
        queue_(host_, options.threads > 0 ? options.threads : available_threads()) {}

  void run() {
    std::vector<const Node*> host_clusters;
    for_each_node(executable_.graph->body, [&](const Node& node) {
      if (node.op == Op::cluster && !device_of(node).is_gpu()) host_clusters.push_back(&node);
    });
    const Progress progress(options_.progress);
    progress.tell("writing kernels");
    for_each_kernel(executable_.graph->body, [&](const Node& fusion) { add_fusion(fusion); });
    for (const Node* cluster : host_clusters) add_entry(*cluster);
    dumps_.write_loop_ir(executable_);
    const auto poll = [&](size_t started) {
      if (options_.poll) options_.poll();
      progress.tell(fmt::format("compiling kernel {} of {}", started, deliveries_.size()));
    };
    const bool is_watched = options_.poll || options_.progress;
    std::vector<CodegenResult> results = is_watched ? queue_.finish(poll) : queue_.finish();
    for (size_t job = 0; job < results.size(); ++job) {
      dumps_.write_listings(job, results[job]);
      deliveries_[job](results[job]);
    }
  }

 private:
  using Delivery = std::function<void(CodegenResult&)>;

  void submit(CodegenJob job, Delivery deliver) {
    dumps_.note(job);
    deliveries_.push_back(std::move(deliver));
    queue_.submit(std::move(job));
  }

  void add_fusion(const Node& fusion) {
    if (options_.poll) options_.poll();
    if (const Node* first = alike_.find_or_add(fusion)) {
      executable_.calls.emplace(&fusion, executable_.calls.at(first));
      return;
    }
    const bool on_gpu = device_of(fusion).is_gpu();
    KernelCall& call = executable_.calls[&fusion];
    try {
      call = on_gpu ? schedule_on_gpu(fusion) : schedule_on_host(fusion);
    } catch (const std::exception& error) {
      call = {.kernel = kernel_count(on_gpu),
              .variants = std::vector<DeviceVariant>(on_gpu ? 1 : 0)};
      add_image({next_name(fusion)}, on_gpu, error.what());
    }
  }

  KernelCall schedule_on_host(const Node& fusion) {
    std::vector<KernelCall> calls;
    for (Kernel& kernel : schedule_kernels(fusion, host_)) {
      kernel.call.kernel = add_kernel({next_name(fusion), std::move(kernel.function)});
      calls.push_back(std::move(kernel.call));
    }
    KernelCall general = std::move(calls.back());
    calls.pop_back();
    general.special_cases = std::move(calls);
    return general;
  }

  KernelCall schedule_on_gpu(const Node& fusion) {
    const gpu::Target target(options_.gpus.at(device_of(fusion).index), options_.allow_tf32);
    gpu::Variants variants = gpu::schedule_fusion(fusion, target);
    KernelCall call;
    for (gpu::Variant& variant : variants.list()) {
      DeviceVariant& stored = call.variants.emplace_back(
          DeviceVariant{std::move(variant.conditions), std::move(variant.scratch_bytes)});
      for (auto& [kernel, only_copies] : variant.steps) {
        const int number = add_kernel(
            {.name = next_name(fusion), .function = std::move(kernel.function), .gpu = target.ptx});
        stored.launches.push_back(
            {number, std::move(kernel.call.numbers), kernel.call.work_items, only_copies});
        if (only_copies) call.updated_operand = static_cast<int>(*updated_operand(fusion));
      }
    }
    call.kernel = call.variants.front().launches.back().kernel;
    return call;
  }

  int kernel_count(bool on_gpu) const {
    return static_cast<int>(on_gpu ? executable_.device_kernels.size()
                                   : executable_.kernels.size());
  }

  std::string next_name(const Node& fusion) const {
    const bool on_gpu = device_of(fusion).is_gpu();
    return fmt::format("{}{}_{}", on_gpu ? 'g' : 'k', kernel_count(on_gpu), main_op(fusion));
  }

  void add_image(const CodegenJob& job, bool on_gpu, const std::string& failure) {
    if (on_gpu) {
      executable_.device_kernels.push_back(
          {job.name, {}, job.function.block_threads, failure, job.function.dynamic_shared_bytes});
    } else {
      executable_.kernels.push_back({.name = job.name, .failure = failure});
    }
  }

  /// Gives the kernel's number, which is that of an earlier one if they are equal.
  int add_kernel(CodegenJob job) {
    const bool on_gpu = job.gpu.has_value();
    const int number = kernel_count(on_gpu);
    const std::string key = std::to_string(on_gpu ? job.gpu->sm : 0) + kir::to_text(job.function);
    if (const auto [known, is_new] = numbers_.try_emplace(key, number); !is_new)
      return known->second;
    if (options_.fault.hits(InjectedFault::Stage::compile, number)) {
      add_image(job, on_gpu, "injected fault");
      return number;
    }
    if (options_.fault.hits(InjectedFault::Stage::llvm, number))
      plant_fatal_error(job.function, host_);
    if (options_.fault.hits(InjectedFault::Stage::kernel, number)) plant_wrong_kernel(job.function);
    add_image(job, on_gpu, {});
    submit(std::move(job), [this, on_gpu, number](CodegenResult& result) {
      if (on_gpu) {
        executable_.device_kernels[number].ptx = std::move(result.assembly);
        executable_.device_kernels[number].failure = std::move(result.image.failure);
      } else {
        executable_.kernels[number] = std::move(result.image);
      }
    });
    return number;
  }

  void add_entry(const Node& cluster) {
    HostImage image{fmt::format("entry{}", executable_.entries.size())};
    ClusterEntry& entry = executable_.entries[&cluster];
    try {
      EntryPlan plan = write_entry_function(cluster, executable_.calls, options_.times_fusions);
      entry = std::move(plan.entry);
      const bool optimize = plan.function.body.instructions.size() <= kMaxOptimizedEntry &&
                            cluster.integer("once") == 0;
      submit({image.name, std::move(plan.function), optimize},
             [&entry](CodegenResult& result) { entry.image = std::move(result.image); });
    } catch (const std::exception& error) {
      image.failure = error.what();
    }
    entry.image = std::move(image);
  }

  Executable& executable_;
  const CompileOptions& options_;
  KernelDumps dumps_;
  HostTarget host_;
  CodegenQueue queue_;
  AlikeFusions alike_;
  std::unordered_map<std::string, int> numbers_;  // of the kernels, by their target and text
  std::vector<Delivery> deliveries_;              // by job
};

}  // namespace

Executable generate_code(std::unique_ptr<Graph> graph, const CompileOptions& options,
                         DumpFolder& dumps) {
  Executable executable{.graph = std::move(graph), .compiled = true};
  CodeGenerator(executable, options, dumps).run();
  return executable;
}

Executable compile(std::unique_ptr<Graph> graph, const CompileOptions& options, DumpFolder& dumps,
                   std::vector<Timing>& timings) {
  const TypicalSizes typical = guess_sizes(*graph);
  std::unique_ptr<Graph> untouched = clone_graph(*graph);
  try {
    const Progress progress(options.progress);
    for (const Pass& pass : all_passes(options)) {
      if (options.poll) options.poll();
      progress.tell("pass " + pass.name);
      run_passes(*graph, {pass}, dumps, timings);
    }
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::internal) throw;
    return {.graph = std::move(untouched), .failure = error.what()};
  }
  untouched.reset();
  const Stopwatch stopwatch;
  Executable executable = generate_code(std::move(graph), options, dumps);
  timings.push_back({"code generation", stopwatch.seconds()});
  return executable;
}

}  // namespace brz
