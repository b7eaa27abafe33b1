#include "session/engine.h"

#include <algorithm>
#include <numeric>

#include "ir/model/graph_ports.h"
#include "session/calls/lent_variables.h"
#include "session/calls/output_buffers.h"

namespace braze {
namespace {

using Clock = std::chrono::steady_clock;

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
std::optional<std::vector<size_t>> find_outputs(const std::vector<Port>& outputs,
                                                const std::vector<std::string>& fetches,
                                                bool is_open) {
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

}  // namespace

Session::Impl::Impl(SessionOptions checked_options, std::shared_ptr<brz::MemoryLimit> limit,
                    const SessionAccess::ReadModel& read, brz::ThreadPool::OpenMp open_mp)
    : options(std::move(checked_options)),
      memory_limit(std::move(limit)),
      state_owner(
          std::make_shared<brz::CarriedState::Owner>(brz::CarriedState::Owner{memory_limit})),
      weights(/*may_defer=*/options.mode != Mode::tiered),
      builder(options, weights, [this](int64_t bytes) { note_demand(bytes); }),
      fed_models(builder.timed("read", [&] { return read(file_opener()); }), options.dims),
      model(*fed_models.main().model),
      variables(model.variables()) {
  builder.host = model.host();
  builder.open_mp = open_mp;
  brz::FedModel& main = fed_models.main();
  brz::SpecializedGraph imported = builder.timed("import", [&] {
    return import_ahead_of_calls(model, main.signature, options.dims, options.fetches);
  });
  for (const brz::Port& port : main.signature.inputs()) inputs.push_back(to_public(port));
  for (const brz::Port& port : model.variables()) variable_ports.push_back(to_public(port));
  outputs = output_ports(model, options, imported.graph.get());
  if (imported) main.programs.insert(builder.build(std::move(imported), main.signature));
  weights.finish_loading();
}

Session::Impl::Poll Session::Impl::make_poll(const RunOptions& options) {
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

brz::OpenFile Session::Impl::file_opener() {
  if (options.map_weights) return brz::map_file;
  return [this](const std::string& path) { return weights.open(path); };
}

void Session::Impl::free_idle_memory() {
  for (const auto& program : fed_models.all_programs()) program->executor->free_idle_memory();
}

void Session::Impl::note_demand(int64_t bytes) {
  if (!demand.is_time_to_shrink(bytes)) return;
  free_idle_memory();
  brz::return_free_memory();
}

std::shared_ptr<const brz::Program> Session::Impl::program_for(
    brz::FedModel& fed, const std::vector<std::string>& fetches, brz::Arguments arguments) {
  if (auto program = fed.programs.find(fetches, arguments)) return program;
  const std::scoped_lock lock(build_mutex);
  // Another thread may have built it meanwhile.
  if (auto program = fed.programs.find(fetches, arguments)) return program;
  const brz::WeightStore::Claim all_weights = weights.claim_all();
  brz::SpecializedGraph imported = builder.timed("import", [&] {
    return import_for_call(*fed.model, fed.signature, options.dims, fetches, arguments);
  });
  auto program = builder.build(std::move(imported), fed.signature);
  fed.programs.insert(program);
  return program;
}

void Session::Impl::Call::commit(brz::Variables::Use& variables) const {
  variables.commit();
  if (state) state->commit();
}

Session::Impl::Call Session::Impl::prepare(brz::FedModel& fed, const RunOptions& run,
                                           brz::Arguments arguments) {
  if (run.state == nullptr) return prepare(fed, run.fetches, arguments);
  if (!run.state->impl_ || !run.state->impl_->belongs_to(*state_owner))
    brz::fail_invalid("the state is not one of this session's\n  make one with its new_state");
  return prepare(fed, run.fetches, arguments, *run.state->impl_);
}

Session::Impl::Call Session::Impl::prepare(brz::FedModel& fed, std::vector<std::string> fetches,
                                           brz::Arguments arguments, brz::CarriedState& state) {
  if (fetches.empty()) {
    for (const Port& port : outputs) {
      if (!state.carries(port.name)) fetches.push_back(port.name);
    }
  }
  const size_t wanted = fetches.size();
  std::vector<size_t> carried;
  for (const brz::CarriedState::Carry& carry : state.carries()) {
    const std::span given(fetches.data(), wanted);
    const size_t at = std::ranges::find(given, carry.output) - given.begin();
    carried.push_back(at < wanted ? at : fetches.size());
    if (at == wanted) fetches.push_back(carry.output);
  }
  const auto programs = fed.programs.all();
  const auto whole = std::ranges::find_if(programs, [&](const auto& program) {
    return program->assumptions.fetches == options.fetches;
  });
  auto use = std::make_unique<brz::CarriedState::Use>(
      state, arguments, fed.signature,
      whole != programs.end() ? &(*whole)->executor->graph() : nullptr);

  Call call = prepare(fed, fetches, use->arguments());
  std::vector<size_t> positions(fetches.size());
  std::iota(positions.begin(), positions.end(), 0);
  if (call.picked) positions = std::move(*call.picked);
  for (size_t& at : carried) at = positions[at];
  positions.resize(wanted);
  call.picked = std::move(positions);
  use->lend_to(*call.program, std::move(carried));
  call.state = std::move(use);
  return call;
}

Session::Impl::Call Session::Impl::prepare(brz::FedModel& fed,
                                           const std::vector<std::string>& fetches,
                                           brz::Arguments arguments) {
  Call call{fed, arguments};
  // Picking from the outputs is cheaper than compiling again. But a fetch of only some outputs of a
  // model with variables goes to the importer, which knows whether it may skip their writes.
  if (!fetches.empty())
    call.picked = find_outputs(outputs, fetches, model.is_open() || !variable_ports.empty());
  call.program =
      program_for(fed, call.picked || fetches.empty() ? options.fetches : fetches, arguments);
  if (auto compiled = call.program->next ? builder.next_tier(*call.program) : nullptr) {
    fed.programs.replace(*call.program, compiled);
    call.program = std::move(compiled);
  }
  return call;
}

template <class Use>
std::vector<brz::Tensor> Session::Impl::execute(const Call& call, Use& use, const brz::Feed* feed,
                                                const Poll& poll, brz::Arguments destinations,
                                                int gpu) {
  const brz::Program& program = *call.program;
  call.fed.signature.require(call.arguments, program.input_positions);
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
  std::vector<const brz::Tensor*> with_state;
  if (call.state) {
    with_state.assign(destinations.begin(), destinations.end());
    call.state->add_destinations(with_state);
    destinations = with_state;
  }
  while (true) {
    use.fill(operands);
    try {
      std::vector<brz::Tensor> results = program.executor->run(
          operands, poll, destinations, gpu,
          {call.state ? call.state->growth() : nullptr, &use.pending_updates()});
      if (call.state) call.state->take(results, *call.picked);
      use.take(results);
      return results;
    } catch (const brz::Error& error) {
      // If a GPU was lost with variables on it, run again on the host's copies of them. Where a
      // variable has no such copy, `fill` throws an error that names it.
      if (!variables.forget_lost_copies()) {
        throw program.assumptions.explain(error, call.fed.signature, call.arguments);
      }
      use.fill(operands);
      if (!options.fallback) throw;
    }
  }
}

template <class Use>
std::vector<brz::Tensor> Session::Impl::execute_plain(const Call& call, Use& use, const Poll& poll,
                                                      brz::Arguments destinations, int gpu) {
  std::vector<brz::Tensor> values = execute(call, use, nullptr, poll, destinations, gpu);
  if (call.program->has_plain_results) return values;
  return brz::apply_layouts(call.program->outputs, values);
}

void Session::Impl::run_into(std::span<const Input> given, std::span<const Tensor> tensors,
                             const RunOptions& run, const Poll& poll) {
  brz::FedModel& fed = fed_models.serving(given);
  const std::vector<const brz::Tensor*> arguments = fed.signature.arrange(given);
  const Call call = prepare(fed, run, arguments);
  require_plain_ports(*call.program);
  const brz::OutputBuffers buffers(tensors, call.program->outputs, call.picked);
  std::vector<const brz::Tensor*> destinations = buffers.destinations(arguments);
  destinations.resize(call.program->executor->graph().output_names.size());
  brz::Variables::Use use(variables, *call.program);
  buffers.fill(execute_plain(call, use, poll, destinations, -1));
  call.commit(use);
}

void Session::Impl::run_partly_into(std::span<const Input> given, std::span<const Tensor> lent,
                                    std::span<std::optional<Tensor>> tensors, const RunOptions& run,
                                    const Poll& poll) {
  const std::vector<const brz::Tensor*> arguments = fed_models.main().signature.arrange(given);
  const Call call = prepare(fed_models.main(), run, arguments);
  std::vector<const brz::Tensor*> destinations(call.program->executor->graph().output_names.size());
  for (size_t i = 0; i < tensors.size(); ++i)
    destinations.at(i) = tensors[i] ? &TensorAccess::unwrap(*tensors[i]) : nullptr;
  brz::LentVariables use(*call.program, lent);
  std::vector<brz::Tensor> results = execute_plain(call, use, poll, destinations, -1);
  for (size_t i = 0; i < tensors.size(); ++i) {
    if (!tensors[i]) {
      tensors[i] = TensorAccess::wrap(std::move(results[i]));
      continue;
    }
    brz::require_fit(call.program->outputs[i].name, results[i], *destinations[i]);
    brz::copy_unless_there(results[i], *destinations[i]);
  }
  use.commit();
}

std::vector<Tensor> Session::Impl::run(std::span<const Input> given, const RunOptions& run,
                                       const Poll& poll) {
  brz::FedModel& fed = fed_models.serving(given);
  const std::vector<const brz::Tensor*> arguments = fed.signature.arrange(given);
  const Call call = prepare(fed, run, arguments);
  require_plain_ports(*call.program);
  const int gpu = brz::output_gpu(run);
  brz::Variables::Use use(variables, *call.program);
  std::vector<brz::Tensor> values = execute_plain(call, use, poll, {}, gpu);

  std::vector<Tensor> results;
  results.reserve(values.size());
  if (call.picked) {
    for (const size_t at : *call.picked) results.push_back(TensorAccess::wrap(values[at]));
  } else {
    for (brz::Tensor& value : values) results.push_back(TensorAccess::wrap(std::move(value)));
  }
  for (Tensor& result : results) brz::move_to_gpu(result, gpu);
  call.commit(use);
  return results;
}

std::vector<Value> Session::Impl::run_values(std::span<const NamedValue> given,
                                             const RunOptions& run, const Poll& poll) {
  brz::FedModel& fed = fed_models.serving(given);
  const brz::Feed feed(fed.signature, given);
  const Call call = prepare(fed, run, feed.arguments());
  const int gpu = brz::output_gpu(run);
  brz::Variables::Use use(variables, *call.program);
  std::vector<brz::Tensor> values = execute(call, use, &feed, poll, {}, gpu);

  std::vector<Value> results;
  results.reserve(call.program->outputs.size());
  for (const brz::PortParts& output : call.program->outputs)
    results.push_back(assemble(output, values));
  if (call.picked) {
    const std::vector<Value> all = std::exchange(results, {});
    for (const size_t at : *call.picked) results.push_back(all[at]);
  }
  for (Value& result : results) {
    if (auto* tensor = std::get_if<Tensor>(&result)) brz::move_to_gpu(*tensor, gpu);
  }
  call.commit(use);
  return results;
}

SessionAccess::Source SessionAccess::source_of(const Session& session) {
  Session::Impl& impl = *session.impl_;
  return {impl.model, impl.options, impl.fed_models.all_programs().size(),
          impl.weights.claim_all()};
}

void SessionAccess::run_partly_into(const Session& session, std::span<const Input> inputs,
                                    std::span<const Tensor> variables,
                                    std::span<std::optional<Tensor>> outputs,
                                    const RunOptions& options) {
  Session::Impl& impl = *session.impl_;
  impl.serve(options, [&](const Session::Impl::Poll& poll) {
    impl.run_partly_into(inputs, variables, outputs, options, poll);
  });
}

Tensor SessionAccess::view_variable(const Session& session, std::string_view name) {
  Session::Impl& impl = *session.impl_;
  return impl.serve({}, [&](const Session::Impl::Poll& /*poll*/) {
    return TensorAccess::wrap(impl.variables.view(name));
  });
}

std::vector<std::string> SessionAccess::written_variables(const Session& session) {
  std::vector<std::string> names;
  for (const auto& program : session.impl_->fed_models.all_programs()) {
    for (const brz::VariablePart& part : program->written_variables) {
      if (part.role == brz::Role::variable) names.emplace_back(part.name);
    }
  }
  return names;
}

}  // namespace braze
