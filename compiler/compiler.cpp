#include "compiler/compiler.h"

#include <algorithm>

#include "compiler/alike_fusions.h"
#include "compiler/cpu/entry_function.h"
#include "compiler/cpu/schedules.h"
#include "compiler/gpu/schedules.h"
#include "compiler/kernel_dumps.h"
#include "compiler/llvm/codegen_queue.h"
#include "compiler/planted_faults.h"
#include "ir/analysis.h"
#include "passes/cloning.h"
#include "runtime/cpu/available_threads.h"

namespace brz {
namespace {

/// An entry function runs each of its instructions once, so a long one is not worth optimizing.
constexpr size_t kMaxOptimizedEntry = 300;

/// The op that says most about a kernel, to name it by.
std::string_view main_op(const Node& fusion) {
  if (fusion.integer("block") != 0) return "chain";
  const auto weight = [](const auto& node) {
    if (has_trait(node->op, Trait::product) || node->op == Op::composite) return 4;
    if (has_trait(node->op, Trait::elementwise)) return has_trait(node->op, Trait::costly) ? 2 : 1;
    return node->operands.empty() || has_trait(node->op, Trait::view) ? 0 : 3;
  };
  const Node& node = **std::ranges::max_element(fusion.regions.front().nodes, {}, weight);
  return node.op == Op::composite ? node.text("name") : to_string(node.op);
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
    for_each_kernel(executable_.graph->body, [&](const Node& fusion) { add_kernel(fusion); });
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

  /// Fills in the job's function and target.
  KernelCall schedule(const Node& fusion, CodegenJob& job) const {
    const Device device = device_of(fusion);
    if (device.is_gpu()) job.gpu = choose_ptx_target(options_.gpus.at(device.index));
    Kernel kernel = job.gpu ? gpu::schedule_kernel(fusion, *job.gpu, options_.allow_tf32)
                            : schedule_kernel(fusion, host_);
    job.function = std::move(kernel.function);
    return std::move(kernel.call);
  }

  void add_kernel(const Node& fusion) {
    if (options_.poll) options_.poll();
    if (const Node* first = alike_.find_or_add(fusion)) {
      executable_.calls.emplace(&fusion, executable_.calls.at(first));
      return;
    }
    const bool on_gpu = device_of(fusion).is_gpu();
    const auto number =
        static_cast<int>(on_gpu ? executable_.device_kernels.size() : executable_.kernels.size());
    CodegenJob job{fmt::format("{}{}_{}", on_gpu ? 'g' : 'k', number, main_op(fusion))};
    KernelCall& call = executable_.calls[&fusion];
    std::string failure;
    try {
      call = schedule(fusion, job);
      const std::string key =
          std::to_string(job.gpu ? job.gpu->sm : 0) + kir::to_text(job.function);
      call.kernel = numbers_.try_emplace(key, number).first->second;
      if (call.kernel != number) return;
    } catch (const std::exception& error) {
      failure = error.what();
      call.kernel = number;
    }
    if (options_.fault.hits(InjectedFault::Stage::compile, number)) failure = "injected fault";
    if (options_.fault.hits(InjectedFault::Stage::llvm, number))
      plant_fatal_error(job.function, host_);
    if (options_.fault.hits(InjectedFault::Stage::kernel, number)) plant_wrong_kernel(job.function);
    if (on_gpu) {
      executable_.device_kernels.push_back({job.name, {}, job.function.block_threads, failure});
    } else {
      executable_.kernels.push_back({.name = job.name, .failure = failure});
    }
    if (!failure.empty()) return;
    submit(std::move(job), [this, on_gpu, number](CodegenResult& result) {
      if (on_gpu) {
        executable_.device_kernels[number].ptx = std::move(result.assembly);
        executable_.device_kernels[number].failure = std::move(result.image.failure);
      } else {
        executable_.kernels[number] = std::move(result.image);
      }
    });
  }

  void add_entry(const Node& cluster) {
    HostImage image{fmt::format("entry{}", executable_.entries.size())};
    ClusterEntry& entry = executable_.entries[&cluster];
    try {
      EntryPlan plan = write_entry_function(cluster, executable_.calls);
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
