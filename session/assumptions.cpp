#include "session/assumptions.h"

#include <algorithm>

#include "runtime/cuda/caller_memory.h"
#include "session/artifact.h"

namespace brz {
namespace {

int64_t rank_or_absent(const Tensor* argument) {
  return argument == nullptr ? Assumptions::kAbsent : argument->rank();
}

Assumptions assume_shapes(const Model& model, const Signature& signature,
                          const std::vector<std::string>& fetches, Arguments arguments) {
  Assumptions assumptions{.fetches = fetches};
  if (model.size_names_are_hints()) assumptions.sizes.compare_named_sizes(signature, arguments);
  for (size_t at = 0; at < arguments.size(); ++at) {
    const Port& port = signature.inputs()[at];
    if (port.has_default || !port.sizes) {
      assumptions.ranks.emplace_back(at, rank_or_absent(arguments[at]));
    }
  }
  return assumptions;
}

ImportOptions import_options(const Signature& signature, const std::map<std::string, int64_t>& dims,
                             const Assumptions& assumptions) {
  ImportOptions options{.fetches = assumptions.fetches, .sizes = dims};
  options.differing_names = assumptions.sizes.differing_names();
  for (const auto& [at, rank] : assumptions.ranks) {
    if (rank == Assumptions::kAbsent) continue;
    const Port& port = signature.inputs()[at];
    if (port.has_default) options.overrides.insert(port.name);
    if (!port.sizes) options.ranks[port.name] = rank;
  }
  for (const auto& [at, value] : assumptions.values) {
    options.values[signature.inputs()[at].name] = value;
  }
  return options;
}

std::vector<size_t> required_inputs_without_rank(const Signature& signature) {
  std::vector<size_t> positions;
  for (size_t at = 0; at < signature.inputs().size(); ++at) {
    const Port& port = signature.inputs()[at];
    if (!port.sizes && !port.has_default) positions.push_back(at);
  }
  return positions;
}

/// An assumption that does not hold, as "only where ...".
std::string describe_breach(const Assumptions& assumed, const Signature& signature,
                            Arguments arguments) {
  for (const auto& [at, rank] : assumed.ranks) {
    if (rank_or_absent(arguments[at]) == rank) continue;
    const std::string& name = signature.inputs()[at].name;
    if (rank == Assumptions::kAbsent) return fmt::format("only where input '{}' is left out", name);
    signature.require(arguments, {&at, 1});
    return fmt::format("only where input '{}' has rank {}", name, rank);
  }
  for (const auto& [at, value] : assumed.values) {
    signature.require(arguments, {&at, 1});
    if (arguments[at] != nullptr && cuda::on_host(*arguments[at]) == value) continue;
    return fmt::format("only where input '{}' is as in the example that it was compiled with",
                       signature.inputs()[at].name);
  }
  return assumed.sizes.describe_breach(signature, arguments);
}

}  // namespace

bool Assumptions::hold_for(const std::vector<std::string>& call_fetches,
                           Arguments arguments) const {
  const auto same_rank = [&](const auto& assumed) {
    return rank_or_absent(arguments[assumed.first]) == assumed.second;
  };
  const auto same_value = [&](const auto& assumed) {
    return arguments[assumed.first] != nullptr &&
           cuda::on_host(*arguments[assumed.first]) == assumed.second;
  };
  return fetches == call_fetches && std::ranges::all_of(ranks, same_rank) &&
         std::ranges::all_of(values, same_value) && sizes.hold_for(arguments);
}

Error Assumptions::explain(const Error& error, const Signature& signature,
                           Arguments arguments) const {
  if (error.kind() != ErrorKind::invalid) return error;
  return {error.kind(), error.what() + sizes.describe_differences(signature, arguments)};
}

SpecializedGraph import_for_call(const Model& model, const Signature& signature,
                                 const std::map<std::string, int64_t>& dims,
                                 const std::vector<std::string>& fetches, Arguments arguments) {
  if (const auto* artifact = dynamic_cast<const Artifact*>(&model)) {
    Assumptions assumed = artifact->assumptions(dims, fetches);
    if (assumed.hold_for(fetches, arguments)) return {nullptr, std::move(assumed), artifact};
    fail_invalid("{} runs {}", artifact->subject(), describe_breach(assumed, signature, arguments));
  }
  // Which inputs a fetch needs is for the importer to say.
  if (fetches.empty() && !model.is_open())
    signature.require(arguments, required_inputs_without_rank(signature));
  Assumptions assumptions = assume_shapes(model, signature, fetches, arguments);
  while (true) {
    ImportOptions options = import_options(signature, dims, assumptions);
    // Guards name the symbols of one import, so they do not carry over to the next attempt.
    Assumptions guarded = assumptions;
    options.decide = [&](const Graph& graph, const Size& condition) {
      return guarded.sizes.decide(graph, condition, signature, arguments);
    };
    try {
      std::unique_ptr<Graph> graph = model.import(options);
      return {std::move(graph), std::move(guarded)};
    } catch (const InputValuesNeeded& needed) {
      std::vector<size_t> positions;
      for (const std::string& name : needed.inputs()) {
        if (!options.values.contains(name)) positions.push_back(signature.position(name));
      }
      if (positions.empty()) throw;
      try {
        signature.require(arguments, positions);
      } catch (const Error& missing) {
        fail_invalid("{}\n  {}", missing.what(), needed.what());
      }
      for (const size_t at : positions)
        assumptions.values.emplace_back(at, cuda::on_host(*arguments[at]).clone());
    } catch (const Error& error) {
      throw assumptions.explain(error, signature, arguments);
    }
  }
}

SpecializedGraph import_ahead_of_calls(const Model& model, const Signature& signature,
                                       const std::map<std::string, int64_t>& dims,
                                       const std::vector<std::string>& fetches) {
  if (const auto* artifact = dynamic_cast<const Artifact*>(&model)) {
    return {nullptr, artifact->assumptions(dims, fetches), artifact};
  }
  const bool lacks_ranks = !required_inputs_without_rank(signature).empty();
  // A host has named the inputs and the fetches, and wants to know now what is unsupported.
  if (lacks_ranks && !model.host()) return {};
  const std::vector<const Tensor*> none(signature.inputs().size());
  const Assumptions assumptions = assume_shapes(model, signature, fetches, none);
  try {
    return {model.import(import_options(signature, dims, assumptions)), assumptions};
  } catch (const InputValuesNeeded&) {
    return {};
  } catch (const Error& error) {
    // Calls may yet go around what fails: by feeding an inner value, or with other fetches.
    const bool may_be_avoided =
        (error.kind() == ErrorKind::unsupported && !model.host()) ||
        (error.kind() == ErrorKind::invalid && (fetches.empty() || lacks_ranks));
    if (model.is_open() && may_be_avoided) return {};
    throw;
  }
}

}  // namespace brz
