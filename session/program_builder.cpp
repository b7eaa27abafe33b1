#include "session/program_builder.h"

#include <algorithm>

#include "ir/model/host.h"
#include "runtime/cuda/loaded_kernels.h"
#include "session/plan_choice.h"
#include "session/session_options.h"
#include "support/machine/memory_limit.h"

namespace brz {
namespace {

std::vector<VariablePart> variable_parts(const std::vector<std::string>& names,
                                         const std::vector<Role>& roles) {
  std::vector<VariablePart> parts;
  for (size_t i = 0; i < roles.size(); ++i) {
    if (is_of_variable(roles[i])) parts.push_back({names[i], roles[i], i});
  }
  return parts;
}

void describe_interface(const Graph& graph, const Signature& signature, Program& program) {
  const auto note_structure = [&](const PortParts& port) {
    if ((port.presence && port.data) || port.is_sequence) program.structured_port = port.name;
  };
  program.operands.resize(graph.input_names.size());
  for (const PortParts& input : group_by_role(graph.input_names, graph.input_roles)) {
    const size_t position = signature.position(input.name);
    program.input_positions.push_back(position);
    for (size_t i = input.first; i < input.end; ++i)
      program.operands[i] = {graph.input_roles[i], position};
    note_structure(input);
    if (input.keys) program.structured_port = input.name;
  }
  program.outputs = group_by_role(graph.output_names, graph.output_roles);
  std::ranges::for_each(program.outputs, note_structure);
  program.has_plain_results =
      std::ranges::all_of(graph.output_roles, [](Role role) { return role == Role::tensor; });
  program.read_variables = variable_parts(graph.input_names, graph.input_roles);
  program.written_variables = variable_parts(graph.output_names, graph.output_roles);
  for (const VariablePart& part : program.read_variables)
    program.operands[part.place] = {part.role};
}

/// Whether the compiler refuses the model or the options, as under strict placement.
bool is_refusal(const std::exception& thrown) {
  const auto* error = dynamic_cast<const Error*>(&thrown);
  return error != nullptr && error->kind() != ErrorKind::internal;
}

bool uses_gpu(const Executable& executable) { return !cuda::gpus_used(executable).empty(); }

}  // namespace

ProgramBuilder::ProgramBuilder(const braze::SessionOptions& options, WeightStore& weights,
                               std::function<void(int64_t)> note_demand)
    : options_(options),
      weights_(weights),
      note_demand_(std::move(note_demand)),
      toolchain_(Toolchain::make(options)) {
  if (toolchain_ && options.mode == braze::Mode::tiered) background_.emplace();
}

std::shared_ptr<const Program> ProgramBuilder::build(SpecializedGraph imported,
                                                     const Signature& signature) {
  auto program = std::make_shared<Program>();
  program->assumptions = std::move(imported.assumptions);
  Executable executable = imported.graph
                              ? Executable{.graph = std::move(imported.graph)}
                              : load_artifact(*imported.artifact, program->assumptions.fetches);
  describe_interface(*executable.graph, signature, *program);
  weights_.note_constants(*executable.graph);
  if (options_.check_numerics) {
    if (!toolchain_) fail_unsupported("checking numerics needs libbraze, and this is libbraze_rt");
    toolchain_->add_numeric_checks(*executable.graph);
  }

  std::shared_ptr<const Graph> to_compile;
  MakeExecutor make_host;
  if (options_.mode == braze::Mode::interpret) {
    executable = for_interpreter(std::move(executable.graph));
  } else if (toolchain_ && !executable.compiled && options_.mode == braze::Mode::tiered) {
    to_compile = toolchain_->copy(*executable.graph);
  } else if (toolchain_ && !executable.compiled) {
    if (find_gpu_request(options_, *executable.graph))
      make_host = host_executor_maker(toolchain_->copy(*executable.graph));
    Toolchain::Result result = compile(std::move(executable.graph), Toolchain::Devices::as_asked);
    executable = std::move(result.executable);
    count_compile(result.is_from_cache);
  } else if (uses_gpu(executable)) {
    make_host = host_executor_maker(*imported.artifact, program->assumptions.fetches);
  }
  load(*program, std::move(executable), std::move(make_host));
  if (to_compile) compile_in_background(*program, std::move(to_compile));
  return program;
}

Executable ProgramBuilder::load_artifact(const Artifact& artifact,
                                         const std::vector<std::string>& fetches) {
  Executable uncompiled;
  if (options_.mode != braze::Mode::interpret && !options_.check_numerics) {
    ChosenPlan chosen = timed("plan", [&] {
      return choose_plan(artifact, fetches, options_, toolchain_ != nullptr,
                         [this](const std::string& message) { warn_once(message); });
    });
    if (chosen.executable) return std::move(*chosen.executable);
    if (toolchain_) {
      warn_once(chosen.why_none + "; compiling its graph instead");
    } else {
      uncompiled.failure = chosen.why_none;
    }
  }
  uncompiled.graph = timed("import", [&] { return artifact.import({.fetches = fetches}); });
  if (!uncompiled.failure.empty() && options_.strict_placement &&
      find_gpu_request(options_, *uncompiled.graph)) {
    fail_invalid("{}, and placement is strict", uncompiled.failure);
  }
  return uncompiled;
}

Executable ProgramBuilder::for_interpreter(std::unique_ptr<Graph> graph) {
  if (const auto request = find_gpu_request(options_, *graph)) {
    const std::string unmet = *request + ", but interpret mode uses no GPU";
    if (options_.strict_placement) fail_invalid("{}, and placement is strict", unmet);
    warn_once(unmet + "; running on the CPU");
  }
  if (!toolchain_) return {.graph = std::move(graph)};
  Toolchain::Result result = toolchain_->simplify(std::move(graph));
  for (const braze::Timing& step : result.steps) record(step);
  return std::move(result.executable);
}

Toolchain::Result ProgramBuilder::compile(std::unique_ptr<Graph> graph, Toolchain::Devices devices,
                                          const Poll& poll) {
  const std::scoped_lock lock(compile_mutex_);
  Toolchain::Result result = toolchain_->compile(
      std::move(graph), devices, [this](const std::string& message) { warn_once(message); }, poll);
  for (const braze::Timing& step : result.steps) record(step);
  return result;
}

void ProgramBuilder::count_compile(bool is_from_cache) {
  const std::scoped_lock lock(record_mutex_);
  ++(is_from_cache ? cache_hits_ : compilations_);
}

ExecutorOptions ProgramBuilder::executor_options() {
  ExecutorOptions options;
  options.threads = options_.threads;
  options.open_mp = open_mp;
  options.fallback = options_.fallback;
  if (!options_.inject_fault.empty()) options.fault = parse_fault(options_.inject_fault);
  options.warn = [this](const std::string& message) { warn_once(message); };
  options.note_demand = note_demand_;
  options.defers_updates = true;
  if (host) options.host_functions = std::bind_front(&Host::call, host);
  return options;
}

std::shared_ptr<const Executor> ProgramBuilder::compile_for_host(std::unique_ptr<Graph> graph,
                                                                 const Poll& poll) {
  Toolchain::Result result = compile(std::move(graph), Toolchain::Devices::cpu, poll);
  auto executor =
      std::make_shared<Executor>(std::move(result.executable), executor_options(), poll);
  count_compile(result.is_from_cache);
  return executor;
}

ProgramBuilder::MakeExecutor ProgramBuilder::host_executor_maker(
    std::shared_ptr<const Graph> graph) {
  return [this, graph = std::move(graph)](const Poll& poll) {
    return compile_for_host(toolchain_->copy(*graph), poll);
  };
}

ProgramBuilder::MakeExecutor ProgramBuilder::host_executor_maker(
    const Artifact& artifact, const std::vector<std::string>& fetches) {
  const auto runs_on_cpu = [](const StoredPlan& plan) {
    return !plan.obstacle() && plan.header().capabilities.empty();
  };
  if (!toolchain_ && std::ranges::none_of(artifact.plans(), runs_on_cpu)) return {};
  return [this, &artifact, fetches](const Poll& poll) -> std::shared_ptr<const Executor> {
    ChosenPlan chosen = choose_plan(artifact, fetches, {.device = "cpu"}, toolchain_ != nullptr,
                                    [](const std::string& /*warning*/) {});
    if (!chosen.executable) {
      std::unique_ptr<Graph> graph = artifact.import({.fetches = fetches});
      if (toolchain_) return compile_for_host(std::move(graph), poll);
      chosen.executable = {.graph = std::move(graph), .failure = chosen.why_none};
    }
    return std::make_shared<Executor>(std::move(*chosen.executable), executor_options(), poll);
  };
}

void ProgramBuilder::load(Program& program, Executable executable, MakeExecutor make_host,
                          const Poll& poll) {
  ExecutorOptions options = executor_options();
  const bool is_on_gpu = uses_gpu(executable);
  // An injected fault is there to rehearse the interpreter's part.
  if (is_on_gpu && options_.inject_fault.empty()) options.make_host_executor = std::move(make_host);
  program.executor = timed(
      "load", [&] { return std::make_shared<Executor>(std::move(executable), options, poll); });
  // The host must be able to take over from a GPU, whatever becomes of the files.
  program.weights =
      is_on_gpu ? weights_.claim_all() : weights_.claim(program.executor->tensors_in_use());
}

void ProgramBuilder::compile_in_background(Program& interpreted,
                                           std::shared_ptr<const Graph> graph) {
  Program compiled = interpreted;
  compiled.executor = nullptr;
  compiled.weights = weights_.claim_all();
  interpreted.next = std::make_shared<NextTier>();
  MemoryLimit* const limit = MemoryLimit::current();
  background_->add([this, wanted = std::weak_ptr(interpreted.next), compiled = std::move(compiled),
                    graph = std::move(graph), limit](const Poll& poll) {
    const std::shared_ptr<NextTier> tier = wanted.lock();
    if (!tier) return;
    const MemoryLimit::Scope scope(limit);
    try {
      Toolchain::Result result =
          compile(toolchain_->copy(*graph), Toolchain::Devices::as_asked, poll);
      auto program = std::make_shared<Program>(compiled);
      load(*program, std::move(result.executable), host_executor_maker(graph), poll);
      tier->program = std::move(program);
      // Both under one lock, so that whoever sees the new count also finds the program ready.
      const std::scoped_lock lock(record_mutex_);
      ++(result.is_from_cache ? cache_hits_ : compilations_);
      tier->is_done = true;
    } catch (const std::exception& error) {
      tier->failure = fmt::format("compiling failed: {}", error.what());
      if (options_.fallback && !is_refusal(error)) {
        warn_once(tier->failure + "; the interpreter keeps the work");
      } else {
        tier->error = std::current_exception();
      }
      tier->is_done = true;
    }
  });
}

void ProgramBuilder::attend_to_background() {
  background_->resume();
  const std::scoped_lock lock(warning_mutex_);
  for (const std::string& message : std::exchange(held_back_, {})) log_warning(options_, message);
}

std::shared_ptr<const Program> ProgramBuilder::next_tier(const Program& program) {
  NextTier& tier = *program.next;
  const bool is_done = tier.is_done;
  attend_to_background();
  if (is_done && tier.error) std::rethrow_exception(tier.error);
  if (is_done && tier.program) return tier.program;
  tier.was_missed = true;
  return nullptr;
}

std::vector<ClusterReport> ProgramBuilder::report(const Program& program) {
  if (!program.next) return program.executor->report();
  const NextTier& tier = *program.next;
  const bool is_done = tier.is_done;
  attend_to_background();
  if (is_done && !tier.program) return program.executor->report(tier.failure);
  if (is_done && !tier.was_missed) return tier.program->executor->report();
  return program.executor->report("not compiled yet");
}

void ProgramBuilder::warn_once(const std::string& message) {
  const std::scoped_lock lock(warning_mutex_);
  if (!warned_.insert(message).second) return;
  if (Background::is_this_thread()) {
    held_back_.push_back(message);
  } else {
    log_warning(options_, message);
  }
}

void ProgramBuilder::record(const braze::Timing& timing) {
  const std::scoped_lock lock(record_mutex_);
  const auto known = std::ranges::find(timings_, timing.step, &braze::Timing::step);
  if (known == timings_.end()) {
    timings_.push_back({timing.step, timing.seconds});
  } else {
    known->seconds += timing.seconds;
  }
}

int64_t ProgramBuilder::compilations() const {
  const std::scoped_lock lock(record_mutex_);
  return compilations_;
}

int64_t ProgramBuilder::cache_hits() const {
  const std::scoped_lock lock(record_mutex_);
  return cache_hits_;
}

std::vector<braze::Timing> ProgramBuilder::timings() const {
  const std::scoped_lock lock(record_mutex_);
  return timings_;
}

}  // namespace brz
