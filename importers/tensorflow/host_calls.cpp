#include "importers/tensorflow/host_calls.h"

#include <algorithm>

#include "importers/tensorflow/scope.h"
#include "ir/model/host.h"

namespace brz::tf {
namespace {

using Kind = Datum::Kind;

class HostCall {
 public:
  HostCall(ImportState& state, Host::Request request)
      : state_(state), request_(std::move(request)) {}

  /// False if it cannot cross to the host, as a list cannot.
  bool add_operand(const Datum& datum) {
    const Variable* variable = state_.resources.find_variable(datum);
    if (const Value tensor = datum.as_tensor()) {
      add(Host::Operand::tensor, {tensor});
    } else if (variable != nullptr && !variable->is_reference) {
      add(Host::Operand::variable, {state_.resources.read(*variable)});
      variables_.push_back(variable);
    } else if (datum.kind == Kind::foreign) {
      add(Host::Operand::foreign, {datum.parts[0].tensor});
    } else if (datum.kind == Kind::complex) {
      add(Host::Operand::complex, {datum.parts[0].tensor, datum.parts[1].tensor});
    } else {
      return false;
    }
    return true;
  }

  Data build() {
    Graph& graph = state_.graph;
    Resources& resources = state_.resources;
    const Host::Plan plan = state_.host->plan(request_);
    Node node{Op::host_call, operands_, {{"function", plan.function}}, {{DType::boolean, {}}}};
    for (const Host::Result& result : plan.results) {
      Type& type = node.types.emplace_back(result.dtype.value_or(DType::i64));
      for (const int64_t size : result.sizes) {
        type.shape.push_back(
            size >= 0 ? size : Size::symbol(node.defines.emplace_back(graph.fresh_symbol("host"))));
      }
    }
    for (const Variable* variable : variables_)
      node.types.push_back(resources.read(*variable).type());

    graph.origin = {graph.origin.sources};
    Values results;
    resources.add_effect([&](Value after) {
      node.operands.insert(node.operands.begin(), after);
      results = graph.add(std::move(node)).results();
      return results.front();
    });
    auto next = results.begin() + 1;
    Data outputs;
    for (const Host::Result& result : plan.results)
      outputs.push_back(result.dtype ? Datum(*next++) : Datum(Kind::foreign, {*next++}));
    for (const Variable* variable : variables_) resources.write(*variable, *next++);
    return outputs;
  }

 private:
  void add(Host::Operand kind, const Values& tensors) {
    request_.operands.push_back(kind);
    operands_.insert(operands_.end(), tensors.begin(), tensors.end());
  }

  ImportState& state_;
  Host::Request request_;
  Values operands_;
  std::vector<const Variable*> variables_;
};

/// As `build`, but a failure leaves the import as it was.
Data attempt(ImportState& state, bool calls_functions, const std::function<Data()>& build) {
  std::vector<std::unique_ptr<Node>>& nodes = state.graph.insertion().nodes;
  const size_t earlier_nodes = nodes.size();
  const Origin origin = state.graph.origin;
  // Other ops write to resources last. Copying the cells for each would take quadratic time.
  auto cells = calls_functions ? std::optional(state.resources.cells) : std::nullopt;
  Evaluator::Checkpoint checkpoint(state.evaluator);
  try {
    Data outputs = build();
    checkpoint.keep();
    return outputs;
  } catch (const Error&) {
    nodes.resize(earlier_nodes);
    state.graph.origin = origin;
    if (cells) state.resources.cells = std::move(*cells);
    throw;
  }
}

}  // namespace

Data build_or_call_host(const TfNode& node, const std::function<Data()>& build) {
  ImportState& state = node.scope().state();
  const NodeDef& proto = *node.scope().task().node;
  const bool calls_functions = state.library.find(proto.op) != nullptr ||
                               std::ranges::any_of(proto.attributes, [](const AttrDef& each) {
                                 return !each.functions.empty();
                               });
  try {
    return attempt(state, calls_functions, build);
  } catch (const InputValuesNeeded&) {
    throw;
  } catch (const Error& error) {
    const Data inputs = node.data();
    // Most rules take a foreign value for a mistake of the graph.
    const bool is_foreign =
        !calls_functions && std::ranges::count(inputs, Kind::foreign, &Datum::kind) > 0;
    if (error.kind() != ErrorKind::unsupported && !is_foreign) throw;
    HostCall call(state, {node.scope().full_name(proto.name), proto.bytes, {}, error.what()});
    if (!std::ranges::all_of(inputs, [&](const Datum& input) { return call.add_operand(input); }))
      fail_unsupported("{}", error.what());
    return call.build();
  }
}

void fetch_from_host(ImportState& state, const std::string& name, const Datum& foreign) {
  HostCall call(state, {name});
  call.add_operand(foreign);
  call.build();
}

}  // namespace brz::tf
