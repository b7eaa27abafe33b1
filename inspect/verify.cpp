// Finds the first pass or kernel whose result differs from the interpreter's.

#include "inspect/difference.h"
#include "inspect/inspected_call.h"
#include "inspect/reproducer.h"
#include "ir/text/text.h"
#include "passes/cloning.h"
#include "passes/guess_sizes.h"
#include "runtime/executor.h"
#include "runtime/fusions.h"
#include "session/boundary.h"
#include "toolchain/dump_views.h"

namespace brz {
namespace {

struct Culprit {
  std::string pass;  // empty for compiled code
  std::string message;
};

class Verification {
 public:
  Verification(const Example& example, CompileOptions compiling, double tolerance)
      : example_(example),
        compiling_(std::move(compiling)),
        tolerance_(tolerance),
        wanted_(interpret(*example.graph, example.inputs)) {}

  /// With a `suspect`, nothing else is looked at.
  std::optional<Culprit> run(const Culprit* suspect, DumpFolder& dumps) {
    std::unique_ptr<Graph> graph = clone_graph(*example_.graph);
    const TypicalSizes typical = guess_sizes(*graph);
    for (const Pass& pass : all_passes(compiling_)) {
      const bool is_checked = suspect == nullptr || suspect->pass == pass.name;
      if (const auto fault = try_pass(*graph, pass, is_checked, dumps)) {
        const std::string message = fmt::format("the pass '{}' is wrong: {}", pass.name, *fault);
        write_dump_views(dumps, {.failure = message});
        return Culprit{pass.name, message};
      }
    }
    if (suspect != nullptr && !suspect->pass.empty()) return std::nullopt;
    // The kernels run one by one first, and then as a session runs them.
    DumpFolder no_dumps;
    for (const bool by_kernel : {true, false}) {
      Executable executable =
          generate_code(clone_graph(*graph), compiling_, by_kernel ? dumps : no_dumps);
      if (by_kernel) write_dump_views(dumps, executable);
      if (auto fault = try_code(std::move(executable), by_kernel)) return Culprit{"", *fault};
    }
    return std::nullopt;
  }

  int64_t passes = 0;
  int64_t kernels = 0;

 private:
  std::optional<std::string> compare_outputs(const std::vector<Tensor>& got) const {
    for (size_t i = 0; i < wanted_.size(); ++i) {
      if (const auto difference = find_difference(got[i], wanted_[i], tolerance_)) {
        return fmt::format("output '{}' {}", example_.graph->output_names[i], *difference);
      }
    }
    return std::nullopt;
  }

  std::optional<std::string> try_pass(Graph& graph, Pass pass, bool is_checked, DumpFolder& dumps) {
    bool changed = false;
    pass.run = [&changed, run = pass.run](Graph& each) { return changed = run(each); };
    try {
      std::vector<Timing> timings;
      run_passes(graph, {pass}, dumps, timings);
      if (!changed || !is_checked) return std::nullopt;
      ++passes;
      return compare_outputs(interpret(graph, example_.inputs));
    } catch (const Error& error) {
      if (pass.may_refuse && !changed) throw;
      return error.what();
    }
  }

  std::optional<std::string> compare_kernel(const KernelRun& run) const {
    std::vector<Tensor> operands;
    for (const Tensor* operand : run.operands) operands.push_back(run.context.on_host(*operand));
    Bindings sizes = run.sizes;
    RunContext context;
    const std::vector<Tensor> wanted =
        interpret_region(run.node.regions.front(), operands, sizes, context);
    for (size_t i = 0; i < wanted.size(); ++i) {
      if (const auto difference =
              find_difference(run.context.on_host(run.results[i]), wanted[i], tolerance_)) {
        return fmt::format("its result{} {}", wanted.size() > 1 ? fmt::format(" {}", i) : "",
                           *difference);
      }
    }
    return std::nullopt;
  }

  std::optional<std::string> try_code(Executable executable, bool by_kernel) {
    std::unordered_map<const Node*, std::string> names;
    for (const auto& entry : executable.calls)
      names[entry.first] = kernel_name(executable, *entry.first);
    std::optional<std::string> fault;
    const auto watch = [&](const KernelRun& run) {
      if (fault || run.node.op != Op::fusion) return;
      ++kernels;
      if (const auto difference = compare_kernel(run)) {
        fault = fmt::format("{} is wrong: {}", describe_kernel(names.at(&run.node), run.node),
                            *difference);
      }
    };
    try {
      const Executor executor(std::move(executable), {.threads = compiling_.threads,
                                                      .fallback = false,
                                                      .fault = compiling_.fault,
                                                      .watch = by_kernel ? watch : KernelWatch()});
      const auto difference = compare_outputs(executor.run(example_.inputs));
      if (fault || !difference) return fault;
      return fmt::format("{}: {}",
                         by_kernel ? "each kernel is within the tolerance, but their errors add up"
                                   : "the kernels are right, but the code that calls them is wrong",
                         *difference);
    } catch (const Error& error) {
      return fault.value_or(error.what());
    }
  }

  const Example& example_;
  CompileOptions compiling_;
  double tolerance_;
  std::vector<Tensor> wanted_;
};

braze::tools::Verdict verify_call(const braze::tools::Call& call,
                                  const braze::SessionOptions& options, double tolerance) {
  InspectedCall inspected(call, options);
  std::vector<Tensor> inputs = inspected.operands(call);
  const Example whole{std::move(inspected.graph), std::move(inputs)};
  DumpFolder dumps(dump_path(options));
  Verification verification(whole, inspected.compiling, tolerance);
  const std::optional<Culprit> culprit = verification.run(nullptr, dumps);
  braze::tools::Verdict verdict{verification.passes, verification.kernels};
  if (!culprit) return verdict;

  inspected.compiling.placement.warn = {};
  DumpFolder no_dumps;
  const Example small = reduce_example(whole, [&](const Example& part) {
    const auto found = Verification(part, inspected.compiling, tolerance).run(&*culprit, no_dumps);
    return found && found->pass == culprit->pass;
  });
  verdict.fault = culprit->message;
  verdict.reproducer = to_text(*small.graph);
  for (size_t i = 0; i < small.inputs.size(); ++i) {
    verdict.inputs.emplace_back(small.graph->input_names[i],
                                braze::TensorAccess::wrap(small.inputs[i]));
  }
  return verdict;
}

}  // namespace
}  // namespace brz

namespace braze::tools {

Verdict verify(const Call& call, const SessionOptions& options, double tolerance) {
  return brz::with_public_errors([&] { return brz::verify_call(call, options, tolerance); });
}

}  // namespace braze::tools
