#include "braze/session.h"

#include <algorithm>

#include "api/boundary.h"
#include "api/entropy.h"
#include "api/model_files.h"
#include "api/output_buffers.h"
#include "api/program_cache.h"
#include "api/session_access.h"
#include "api/session_options.h"
#include "api/values.h"
#include "importers/graph_ports.h"

namespace braze {
namespace {

using Clock = std::chrono::steady_clock;
using Poll = std::function<void()>;

Port to_public(const brz::Port& port) {
  Port result{.name = port.name,
              .has_default = port.has_default,
              .is_sequence = port.is_sequence,
              .is_optional = port.is_optional};
  if (port.dtype) result.dtype = brz::to_public(*port.dtype);
  if (port.sizes) {
    result.shape.emplace();
    for (const auto& size : *port.sizes) result.shape->push_back({size.value, size.name});
  }
  return result;
}

/// `graph` is null if the model has not been imported yet.
std::vector<Port> output_ports(const brz::Model& model, const SessionOptions& options,
                               const brz::Graph* graph) {
  std::vector<Port> ports;
  if (options.fetches.empty()) {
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

/// The positions of `fetches` among `outputs`, or nothing unless all are there.
std::vector<size_t> find_outputs(const std::vector<Port>& outputs,
                                 const std::vector<std::string>& fetches) {
  std::vector<size_t> positions;
  positions.reserve(fetches.size());
  for (const std::string& name : fetches) {
    const auto found = std::ranges::find(outputs, name, &Port::name);
    if (found == outputs.end()) return {};
    positions.push_back(found - outputs.begin());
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

}  // namespace

struct Session::Impl {
  Impl(SessionOptions checked_options, std::shared_ptr<brz::MemoryLimit> limit,
       const std::function<std::unique_ptr<brz::Model>()>& open)
      : options(std::move(checked_options)),
        memory_limit(std::move(limit)),
        builder(options),
        model(builder.timed("read", open)),
        signature(model->inputs(), options.dims) {
    brz::SpecializedGraph imported = builder.timed("import", [&] {
      return import_ahead_of_calls(*model, signature, options.dims, options.fetches);
    });
    for (const brz::Port& port : signature.inputs()) inputs.push_back(to_public(port));
    outputs = output_ports(*model, options, imported.graph.get());
    if (imported) programs.insert(builder.build(std::move(imported), signature));
  }

  std::shared_ptr<const brz::Program> program_for(const std::vector<std::string>& fetches,
                                                  brz::Arguments arguments) {
    if (auto program = programs.find(fetches, arguments)) return program;
    const std::scoped_lock lock(build_mutex);
    // Another thread may have built it meanwhile.
    if (auto program = programs.find(fetches, arguments)) return program;
    brz::SpecializedGraph imported = builder.timed("import", [&] {
      return import_for_call(*model, signature, options.dims, fetches, arguments);
    });
    auto program = builder.build(std::move(imported), signature);
    programs.insert(program);
    return program;
  }

  /// `picked` gets the positions of the call's fetches, if all are among the session's outputs.
  std::shared_ptr<const brz::Program> program_for(const RunOptions& call, brz::Arguments arguments,
                                                  std::vector<size_t>& picked) {
    // Picking from the outputs is cheaper than compiling again.
    picked = find_outputs(outputs, call.fetches);
    auto program = program_for(
        picked.size() == call.fetches.size() ? options.fetches : call.fetches, arguments);
    if (!program->next) return program;
    auto compiled = builder.next_tier(*program);
    if (!compiled) return program;
    programs.replace(*program, compiled);
    return compiled;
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
        for (const auto& program : programs.all()) program->executor->free_idle_memory();
        return body(poll);
      }
    });
  }

  /// `feed` may be null if the program takes only tensors.
  std::vector<brz::Tensor> execute(const brz::Program& program, brz::Arguments arguments,
                                   const brz::Feed* feed, const Poll& poll,
                                   brz::Arguments destinations = {}) {
    signature.require(arguments, program.input_positions);
    std::vector<brz::Tensor> operands;
    operands.reserve(program.operands.size());
    for (const auto [role, at] : program.operands) {
      if (role == brz::Role::tensor) {
        operands.push_back(arguments[at]->aligned());
      } else {
        operands.push_back(role == brz::Role::entropy ? entropy.next() : feed->part(at, role));
      }
    }
    try {
      return program.executor->run(operands, poll, destinations);
    } catch (const brz::Error& error) {
      throw program.assumptions.explain(error, signature, arguments);
    }
  }

  /// One tensor for each of the program's outputs.
  std::vector<brz::Tensor> execute_plain(const brz::Program& program, brz::Arguments arguments,
                                         const Poll& poll, brz::Arguments destinations = {}) {
    std::vector<brz::Tensor> values = execute(program, arguments, nullptr, poll, destinations);
    if (values.size() == program.outputs.size()) return values;
    return brz::apply_layouts(program.outputs, values);
  }

  void run_into(std::span<const Input> given, std::span<const Tensor> tensors,
                const RunOptions& call, const Poll& poll) {
    const std::vector<const brz::Tensor*> arguments = signature.arrange(given);
    std::vector<size_t> picked;
    const auto program = program_for(call, arguments, picked);
    require_plain_ports(*program);
    const brz::OutputBuffers buffers(tensors, program->outputs, picked);
    buffers.fill(execute_plain(*program, arguments, poll, buffers.destinations(arguments)));
  }

  std::vector<Tensor> run(std::span<const Input> given, const RunOptions& call, const Poll& poll) {
    const std::vector<const brz::Tensor*> arguments = signature.arrange(given);
    std::vector<size_t> picked;
    const auto program = program_for(call, arguments, picked);
    require_plain_ports(*program);
    std::vector<brz::Tensor> values = execute_plain(*program, arguments, poll);

    std::vector<Tensor> results;
    results.reserve(values.size());
    if (picked.empty()) {
      for (brz::Tensor& value : values) results.push_back(TensorAccess::wrap(std::move(value)));
    }
    for (const size_t at : picked) results.push_back(TensorAccess::wrap(values[at]));
    return results;
  }

  std::vector<Value> run_values(std::span<const NamedValue> given, const RunOptions& call,
                                const Poll& poll) {
    const brz::Feed feed(signature, given);
    std::vector<size_t> picked;
    const auto program = program_for(call, feed.arguments(), picked);
    std::vector<brz::Tensor> values = execute(*program, feed.arguments(), &feed, poll);

    std::vector<Value> results;
    results.reserve(program->outputs.size());
    for (const brz::PortParts& output : program->outputs)
      results.push_back(assemble(output, values));
    if (picked.empty()) return results;
    std::vector<Value> chosen;
    chosen.reserve(picked.size());
    for (const size_t at : picked) chosen.push_back(results[at]);
    return chosen;
  }

  const SessionOptions options;
  const std::shared_ptr<brz::MemoryLimit> memory_limit;  // null for none
  std::mutex build_mutex;
  brz::ProgramBuilder builder;
  const std::unique_ptr<const brz::Model> model;
  const brz::Signature signature;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  brz::ProgramCache programs;
  brz::Entropy entropy;
};

Session SessionAccess::open(SessionOptions options,
                            const std::function<std::unique_ptr<brz::Model>()>& read) {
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
    : Session(
          SessionAccess::open(std::move(options), [&] { return brz::open_model_file(model); })) {}

Session Session::from_bytes(std::string model, SessionOptions options) {
  return SessionAccess::open(std::move(options),
                             [&] { return brz::open_model_bytes(std::move(model)); });
}

SessionAccess::Source SessionAccess::source_of(const Session& session) {
  const Session::Impl& impl = *session.impl_;
  return {*impl.model, impl.options, impl.programs.all().size()};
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

Report Session::report() const {
  Report report{.compilations = impl_->builder.compilations(),
                .cache_hits = impl_->builder.cache_hits()};
  if (const auto program = impl_->programs.latest()) {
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
