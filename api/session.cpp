#include "braze/session.h"

#include <algorithm>

#include "api/boundary.h"
#include "api/entropy.h"
#include "api/model_files.h"
#include "api/output_buffers.h"
#include "api/session_access.h"
#include "api/session_options.h"
#include "api/values.h"
#include "api/variables.h"
#include "api/variants.h"
#include "importers/graph_ports.h"
#include "runtime/cpu/memory_demand.h"

namespace braze {
namespace {

using Clock = std::chrono::steady_clock;
using Poll = std::function<void()>;

/// `graph` is null if the model has not been imported yet.
std::vector<Port> output_ports(const brz::Model& model, const SessionOptions& options,
                               const brz::Graph* graph) {
  std::vector<Port> ports;
  if (options.fetches.empty() && (graph == nullptr || !model.is_open())) {
    for (const brz::Port& port : model.outputs()) {
      ports.push_back(to_public(with_fixed_sizes(port, options.dims)));
    }
  } else if (graph != nullptr) {
    for (const brz::Port& port : brz::output_ports(*graph)) ports.push_back(to_public(port));
  } else {
    for (const std::string& name : options.fetches) {
      const auto known = std::ranges::find(model.outputs(), name, &brz::Port::name);
      ports.push_back(known != model.outputs().end() ? to_public(*known) : Port{.name = name});
    }
  }
  return ports;
}

/// The positions of `fetches` among `outputs`, or nothing unless all are there. An open model runs
/// no more than is fetched, so for it they must also be all of the outputs.
std::vector<size_t> find_outputs(const std::vector<Port>& outputs,
                                 const std::vector<std::string>& fetches, bool is_open) {
  const auto key = [&](std::string_view name) {
    return is_open ? brz::without_first_output(name) : name;
  };
  std::vector<size_t> positions;
  positions.reserve(fetches.size());
  for (const std::string& name : fetches) {
    const auto found =
        std::ranges::find(outputs, key(name), [&](const Port& port) { return key(port.name); });
    if (found == outputs.end()) return {};
    positions.push_back(found - outputs.begin());
  }
  for (size_t i = 0; is_open && i < outputs.size(); ++i) {
    if (std::ranges::count(positions, i) == 0) return {};
  }
  return positions;
}

void require_plain_ports(const brz::Program& program) {
  if (!program.structured_port) return;
  brz::fail_invalid("'{}' is a sequence or optional, so the model needs Session::run_values",
                    *program.structured_port);
}

/// What the executor calls to end a run in time; empty if nothing can end it.
Poll make_poll(const RunOptions& options) {
  if (!options.timeout && !options.cancelled) return {};
  if (options.timeout && !(options.timeout->count() >= 0)) {
    brz::fail_invalid("a timeout cannot be {} seconds", options.timeout->count());
  }
  return [&options, start = options.timeout ? Clock::now() : Clock::time_point()] {
    if (options.timeout && Clock::now() - start >= *options.timeout) {
      throw brz::Error(brz::ErrorKind::interrupted,
                       fmt::format("the run timed out after {} s", options.timeout->count()));
    }
    if (options.cancelled && options.cancelled()) {
      throw brz::Error(brz::ErrorKind::interrupted, "the run was cancelled");
    }
  };
}

SessionOptions cached_by_default(SessionOptions options) {
  options.cache = options.cache.value_or(true);
  return options;
}

}  // namespace

struct Session::Impl {
  Impl(SessionOptions checked_options, std::shared_ptr<brz::MemoryLimit> limit,
       const SessionAccess::ReadModel& read)
      : options(std::move(checked_options)),
        memory_limit(std::move(limit)),
        weights(/*may_defer=*/options.mode != Mode::tiered),
        builder(options, weights, [this](int64_t bytes) { note_demand(bytes); }),
        variants(builder.timed("read", [&] { return read(file_opener()); }), options.dims),
        model(*variants.main().model),
        variables(model.variables()) {
    brz::Variant& main = variants.main();
    brz::SpecializedGraph imported = builder.timed("import", [&] {
      return import_ahead_of_calls(model, main.signature, options.dims, options.fetches);
    });
    for (const brz::Port& port : main.signature.inputs()) inputs.push_back(to_public(port));
    for (const brz::Port& port : model.variables()) variable_ports.push_back(to_public(port));
    outputs = output_ports(model, options, imported.graph.get());
    if (imported) main.programs.insert(builder.build(std::move(imported), main.signature));
    weights.finish_loading();
  }

  Impl(const Impl&) = delete;
  Impl& operator=(const Impl&) = delete;
  // Or the store would be trimmed after each program that goes.
  ~Impl() { weights.close(); }

  brz::OpenFile file_opener() {
    if (options.map_weights) return brz::map_file;
    return [this](const std::string& path) { return weights.open(path); };
  }

  void free_idle_memory() {
    for (const auto& program : variants.all_programs()) program->executor->free_idle_memory();
  }

  /// A run has worked with about that many bytes.
  void note_demand(int64_t bytes) {
    if (!demand.is_time_to_shrink(bytes)) return;
    free_idle_memory();
    brz::return_free_memory();
  }

  /// What one call runs on.
  struct Call {
    brz::Variant& variant;
    brz::Arguments arguments;
    std::shared_ptr<const brz::Program> program;
    /// The positions of the call's fetches, if all are among the session's outputs.
    std::vector<size_t> picked;
  };

  std::shared_ptr<const brz::Program> program_for(brz::Variant& variant,
                                                  const std::vector<std::string>& fetches,
                                                  brz::Arguments arguments) {
    if (auto program = variant.programs.find(fetches, arguments)) return program;
    const std::scoped_lock lock(build_mutex);
    // Another thread may have built it meanwhile.
    if (auto program = variant.programs.find(fetches, arguments)) return program;
    const brz::WeightStore::Claim all_weights = weights.claim_all();
    brz::SpecializedGraph imported = builder.timed("import", [&] {
      return import_for_call(*variant.model, variant.signature, options.dims, fetches, arguments);
    });
    auto program = builder.build(std::move(imported), variant.signature);
    variant.programs.insert(program);
    return program;
  }

  Call prepare(brz::Variant& variant, const RunOptions& run, brz::Arguments arguments) {
    Call call{variant, arguments};
    // Picking from the outputs is cheaper than compiling again. But a model that cannot leave out
    // its writes to variables has to be asked whether that is wanted.
    if (!run.fetches.empty()) {
      call.picked = find_outputs(outputs, run.fetches, model.is_open() || !variable_ports.empty());
    }
    call.program = program_for(
        variant, call.picked.size() == run.fetches.size() ? options.fetches : run.fetches,
        arguments);
    if (auto compiled = call.program->next ? builder.next_tier(*call.program) : nullptr) {
      variant.programs.replace(*call.program, compiled);
      call.program = std::move(compiled);
    }
    return call;
  }

  /// Makes one call of the public API, as `body(poll)`.
  template <class Body>
  auto serve(const RunOptions& call, const Body& body) {
    return brz::with_public_errors([&] {
      const Poll poll = make_poll(call);
      if (!memory_limit) return body(poll);
      const brz::MemoryLimit::Scope scope(memory_limit.get());
      try {
        return body(poll);
      } catch (const brz::MemoryLimitExceeded&) {
        // What is kept only for speed must not make a run fail.
        free_idle_memory();
        return body(poll);
      }
    });
  }

  /// `feed` may be null if the program takes only tensors.
  std::vector<brz::Tensor> execute(const Call& call, brz::Variables::Use& use,
                                   const brz::Feed* feed, const Poll& poll,
                                   brz::Arguments destinations, int gpu) {
    const brz::Program& program = *call.program;
    call.variant.signature.require(call.arguments, program.input_positions);
    std::vector<brz::Tensor> operands;
    operands.reserve(program.operands.size());
    for (const auto [role, at] : program.operands) {
      if (role == brz::Role::tensor) {
        operands.push_back(call.arguments[at]->aligned());
      } else if (is_of_variable(role)) {
        operands.emplace_back();
      } else {
        operands.push_back(role == brz::Role::entropy ? entropy.next() : feed->part(at, role));
      }
    }
    while (true) {
      use.fill(operands);
      try {
        std::vector<brz::Tensor> results = program.executor->run(operands, poll, destinations, gpu);
        use.take(results);
        return results;
      } catch (const brz::Error& error) {
        // The host takes over if it has copies of the variables, and otherwise `fill` explains.
        if (!variables.forget_lost_copies()) {
          throw program.assumptions.explain(error, call.variant.signature, call.arguments);
        }
        use.fill(operands);
        if (!options.fallback) throw;
      }
    }
  }

  /// One tensor for each of the program's outputs.
  std::vector<brz::Tensor> execute_plain(const Call& call, brz::Variables::Use& use,
                                         const Poll& poll, brz::Arguments destinations, int gpu) {
    std::vector<brz::Tensor> values = execute(call, use, nullptr, poll, destinations, gpu);
    if (call.program->has_plain_results) return values;
    return brz::apply_layouts(call.program->outputs, values);
  }

  void run_into(std::span<const Input> given, std::span<const Tensor> tensors,
                const RunOptions& run, const Poll& poll) {
    brz::Variant& variant = variants.serving(given);
    const std::vector<const brz::Tensor*> arguments = variant.signature.arrange(given);
    const Call call = prepare(variant, run, arguments);
    require_plain_ports(*call.program);
    const brz::OutputBuffers buffers(tensors, call.program->outputs, call.picked);
    std::vector<const brz::Tensor*> destinations = buffers.destinations(arguments);
    destinations.resize(call.program->executor->graph().output_names.size());
    brz::Variables::Use use(variables, *call.program);
    buffers.fill(execute_plain(call, use, poll, destinations, -1));
    use.commit();
  }

  std::vector<Tensor> run(std::span<const Input> given, const RunOptions& run, const Poll& poll) {
    brz::Variant& variant = variants.serving(given);
    const std::vector<const brz::Tensor*> arguments = variant.signature.arrange(given);
    const Call call = prepare(variant, run, arguments);
    require_plain_ports(*call.program);
    const int gpu = brz::output_gpu(run);
    brz::Variables::Use use(variables, *call.program);
    std::vector<brz::Tensor> values = execute_plain(call, use, poll, {}, gpu);

    std::vector<Tensor> results;
    results.reserve(values.size());
    if (call.picked.empty()) {
      for (brz::Tensor& value : values) results.push_back(TensorAccess::wrap(std::move(value)));
    }
    for (const size_t at : call.picked) results.push_back(TensorAccess::wrap(values[at]));
    for (Tensor& result : results) brz::move_to_gpu(result, gpu);
    use.commit();
    return results;
  }

  std::vector<Value> run_values(std::span<const NamedValue> given, const RunOptions& run,
                                const Poll& poll) {
    brz::Variant& variant = variants.serving(given);
    const brz::Feed feed(variant.signature, given);
    const Call call = prepare(variant, run, feed.arguments());
    const int gpu = brz::output_gpu(run);
    brz::Variables::Use use(variables, *call.program);
    std::vector<brz::Tensor> values = execute(call, use, &feed, poll, {}, gpu);

    std::vector<Value> results;
    results.reserve(call.program->outputs.size());
    for (const brz::PortParts& output : call.program->outputs)
      results.push_back(assemble(output, values));
    if (!call.picked.empty()) {
      const std::vector<Value> all = std::exchange(results, {});
      for (const size_t at : call.picked) results.push_back(all[at]);
    }
    for (Value& result : results) {
      if (auto* tensor = std::get_if<Tensor>(&result)) brz::move_to_gpu(*tensor, gpu);
    }
    use.commit();
    return results;
  }

  const SessionOptions options;
  const std::shared_ptr<brz::MemoryLimit> memory_limit;  // null for none
  std::mutex build_mutex;
  brz::WeightStore weights;
  brz::MemoryDemand demand;
  brz::ProgramBuilder builder;
  brz::Variants variants;
  const brz::Model& model;
  brz::Variables variables;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::vector<Port> variable_ports;
  brz::Entropy entropy;
};

Session SessionAccess::open(SessionOptions options, const ReadModel& read) {
  return brz::with_public_errors([&] {
    brz::check_options(options);
    const auto limit = options.memory_limit > 0
                           ? std::make_shared<brz::MemoryLimit>(options.memory_limit)
                           : nullptr;
    const brz::MemoryLimit::Scope scope(limit.get());
    return Session(std::make_unique<Session::Impl>(std::move(options), limit, read));
  });
}

Session::Session(std::unique_ptr<Impl> impl) : impl_(std::move(impl)) {}

Session::Session(const std::filesystem::path& model, SessionOptions options)
    : Session(SessionAccess::open(
          cached_by_default(std::move(options)),
          [&](const brz::OpenFile& open_file) { return brz::open_model_file(model, open_file); })) {
}

Session Session::from_bytes(std::string model, SessionOptions options) {
  return SessionAccess::open(std::move(options), [&](const brz::OpenFile& /*open_file*/) {
    return brz::open_model_bytes(std::move(model));
  });
}

SessionAccess::Source SessionAccess::source_of(const Session& session) {
  Session::Impl& impl = *session.impl_;
  return {impl.model, impl.options, impl.variants.all_programs().size(), impl.weights.claim_all()};
}

Session::Session(Session&& other) noexcept = default;
Session& Session::operator=(Session&& other) noexcept = default;
Session::~Session() = default;

const std::vector<Port>& Session::inputs() const { return impl_->inputs; }
const std::vector<Port>& Session::outputs() const { return impl_->outputs; }

std::vector<Tensor> Session::run(std::span<const Input> inputs, const RunOptions& options) const {
  return impl_->serve(options, [&](const Poll& poll) { return impl_->run(inputs, options, poll); });
}

void Session::run_into(std::span<const Input> inputs, std::span<const Tensor> outputs,
                       const RunOptions& options) const {
  impl_->serve(options, [&](const Poll& poll) { impl_->run_into(inputs, outputs, options, poll); });
}

std::vector<Value> Session::run_values(std::span<const NamedValue> inputs,
                                       const RunOptions& options) const {
  return impl_->serve(options,
                      [&](const Poll& poll) { return impl_->run_values(inputs, options, poll); });
}

const std::vector<Port>& Session::variables() const { return impl_->variable_ports; }

std::map<std::string, Tensor> Session::get_variables(const std::vector<std::string>& names) const {
  return impl_->serve({}, [&](const Poll& /*poll*/) {
    std::map<std::string, Tensor> values;
    for (auto& [name, value] : impl_->variables.get(names)) {
      values.emplace(name, TensorAccess::wrap(std::move(value)));
    }
    return values;
  });
}

void Session::set_variables(std::span<const Input> values) const {
  impl_->serve({}, [&](const Poll& /*poll*/) { impl_->variables.set(values); });
}

Report Session::report() const {
  Report report{.compilations = impl_->builder.compilations(),
                .cache_hits = impl_->builder.cache_hits()};
  if (const auto program = impl_->variants.latest().programs.latest()) {
    for (brz::ClusterReport& cluster : impl_->builder.report(*program)) {
      report.clusters.push_back({std::move(cluster.device), cluster.compiled,
                                 std::move(cluster.reason), std::move(cluster.nodes),
                                 std::move(cluster.ops)});
    }
  }
  return report;
}

std::vector<Timing> Session::timings() const { return impl_->builder.timings(); }

}  // namespace braze
