#include "session/state.h"

#include <algorithm>

#include "runtime/cuda/caller_memory.h"
#include "session/boundary.h"
#include "session/calls/values.h"
#include "support/spelling.h"

namespace brz {
namespace {

size_t output_position(const std::vector<braze::Port>& outputs, const std::string& name) {
  std::vector<std::string_view> names;
  for (const braze::Port& port : outputs) {
    if (without_first_output(port.name) == without_first_output(name)) return names.size();
    names.emplace_back(port.name);
  }
  fail_invalid("the session has no output '{}'{}", name, spelling_hint(name, names));
}

void check_fit(const braze::Port& output, const Port& input) {
  if (!input.is_tensor() || output.is_sequence || output.is_optional || output.key_dtype)
    fail_unsupported("a state carries only tensors, not '{}' to '{}'", output.name, input.name);
  bool fits = !output.dtype || !input.dtype || to_internal(*output.dtype) == *input.dtype;
  if (output.shape && input.sizes) fits = fits && output.shape->size() == input.sizes->size();
  if (!fits) {
    fail_invalid("output '{}' cannot feed input '{}', which takes {}", output.name, input.name,
                 to_string(input));
  }
}

/// The sizes that the given arguments define.
Bindings known_sizes(const Graph& graph, Arguments given, const Signature& signature) {
  Bindings sizes;
  for (size_t i = 0; i < graph.input_names.size(); ++i) {
    if (graph.input_roles[i] != Role::tensor) continue;
    const Tensor* argument = given[signature.position(graph.input_names[i])];
    const Shape& shape = graph.body.parameters[i]->type().shape;
    if (argument == nullptr || argument->rank() != std::ssize(shape)) continue;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (const std::string* symbol = shape[axis].as_symbol())
        sizes.set(*symbol, argument->dims()[axis]);
    }
  }
  return sizes;
}

/// Zeros. A size that neither the other inputs nor the output settles is one that grows, and is 0.
std::optional<Tensor> first_value(const Graph& graph, const CarriedState::Carry& carry,
                                  const Bindings& sizes) {
  const auto input = std::ranges::find(graph.input_names, carry.input);
  const auto output = std::ranges::find(graph.output_names, carry.output);
  if (input == graph.input_names.end() || output == graph.output_names.end()) return std::nullopt;
  const Type& type = graph.body.parameters[input - graph.input_names.begin()]->type();
  const Shape& next = graph.body.results[output - graph.output_names.begin()].shape();
  const auto evaluated = [&](const Size& size) -> std::optional<int64_t> {
    std::vector<std::string> symbols;
    collect_symbols(size, symbols);
    const auto is_known = [&](const std::string& name) { return sizes.find(name).has_value(); };
    return std::ranges::all_of(symbols, is_known) ? std::optional(sizes.evaluate(size))
                                                  : std::nullopt;
  };
  Port port{.dtype = type.dtype, .sizes = std::vector<DeclaredSize>()};
  for (size_t axis = 0; axis < type.shape.size(); ++axis) {
    std::optional<int64_t> size = evaluated(type.shape[axis]);
    if (!size && axis < next.size()) size = evaluated(next[axis]);
    port.sizes->push_back({size});
  }
  return zeros_for(port);
}

}  // namespace

CarriedState::CarriedState(const std::map<std::string, std::string>& carried,
                           const Signature& signature, const std::vector<braze::Port>& outputs,
                           std::shared_ptr<const Owner> owner)
    : owner_(std::move(owner)), values_(carried.size()) {
  std::vector<Carry> carries;
  for (const auto& [output, input] : carried) {
    const size_t from = output_position(outputs, output);
    const size_t to = signature.position(input);
    check_fit(outputs[from], signature.inputs()[to]);
    if (const auto other = std::ranges::find(carries, to, &Carry::input_position);
        other != carries.end())
      fail_invalid("both '{}' and '{}' would feed input '{}'", other->output, output, input);
    carries.push_back({outputs[from].name, signature.inputs()[to].name, from, to});
  }
  carries_ = std::make_shared<const std::vector<Carry>>(std::move(carries));
}

CarriedState::CarriedState(const CarriedState& other)
    : carries_(other.carries_), owner_(other.owner_) {
  const std::scoped_lock lock(other.mutex_);
  for (const std::optional<GrowingTensor>& value : other.values_)
    values_.push_back(value ? std::optional(value->copy()) : std::nullopt);
}

bool CarriedState::carries(std::string_view output) const {
  return std::ranges::count(carries(), output, &Carry::output) != 0;
}

std::map<std::string, Tensor> CarriedState::values(const std::vector<std::string>& inputs) const {
  const std::scoped_lock lock(mutex_);
  std::map<std::string, Tensor> copies;
  for (size_t i = 0; i < values_.size(); ++i) {
    const std::string& input = carries()[i].input;
    const std::optional<GrowingTensor>& value = values_[i];
    if (value && (inputs.empty() || std::ranges::count(inputs, input) != 0))
      copies[input] = value->snapshot();
  }
  for (const std::string& input : inputs) {
    if (!copies.contains(input)) fail_invalid("the state has no value for the input '{}'", input);
  }
  return copies;
}

CarriedState::Use::Use(CarriedState& state, Arguments given, const Signature& signature,
                       const Graph* graph)
    : state_(state),
      turn_(state.mutex_),
      next_(state.values_),
      stand_ins_(next_.size()),
      is_given_(next_.size()),
      arguments_(given.begin(), given.end()) {
  std::optional<Bindings> sizes;
  for (size_t i = 0; i < next_.size(); ++i) {
    const Carry& carry = state.carries()[i];
    const Tensor*& argument = arguments_[carry.input_position];
    is_given_[i] = argument != nullptr;
    if (is_given_[i]) {
      next_[i].emplace(cuda::on_host(*argument).aligned());
    } else if (!next_[i] && graph != nullptr &&
               !signature.inputs()[carry.input_position].has_default) {
      if (!sizes) sizes = known_sizes(*graph, given, signature);
      if (const std::optional<Tensor> zeros = first_value(*graph, carry, *sizes))
        next_[i].emplace(*zeros);
    }
    if (const std::optional<GrowingTensor>& value = next_[i])
      argument = &(stand_ins_[i] = value->stand_in());
  }
}

size_t CarriedState::Use::result_of(size_t carry) const {
  const PortParts& output = program_->outputs[outputs_[carry]];
  if (!output.data || output.layout)
    fail_unsupported("a state cannot carry '{}', which is no tensor of one rank", output.name);
  return *output.data;
}

void CarriedState::Use::lend_to(const Program& program, std::vector<size_t> outputs) {
  program_ = &program;
  outputs_ = std::move(outputs);
  const GrowthPlan& plan = program.executor->growth_plan();
  growth_.emplace(plan, program.operands.size());
  for (size_t i = 0; i < next_.size(); ++i) {
    std::optional<GrowingTensor>& value = next_[i];
    if (!value) continue;
    const GrowthPlan::Append* append = plan.find(result_of(i));
    const bool grows = append != nullptr && program.operands[append->input].position ==
                                                state_.carries()[i].input_position;
    if (value->axis() >= 0 && (!grows || value->axis() != append->axis))
      stand_ins_[i] = value.emplace(value->snapshot()).stand_in();
    if (grows) growth_->lend(append->input, *value);
  }
}

void CarriedState::Use::add_destinations(std::vector<const Tensor*>& destinations) const {
  const Graph& graph = program_->executor->graph();
  for (size_t i = 0; i < next_.size(); ++i) {
    const size_t result = result_of(i);
    if (!destinations.empty()) destinations[result] = nullptr;
    if (graph.body.results[result].op() != Op::parameter || is_given_[i] || !next_[i]) continue;
    destinations.resize(graph.body.results.size());
    destinations[result] = &stand_ins_[i];
  }
}

void CarriedState::Use::take(std::vector<Tensor>& results, std::span<const size_t> fetched) {
  for (size_t i = 0; i < next_.size(); ++i) {
    Tensor& result = results[result_of(i)];
    std::optional<GrowingTensor>& value = next_[i];
    if (!value || !growth_->is_lent(result_of(i))) value.emplace(cuda::on_host(result));
    if (std::ranges::count(fetched, outputs_[i]) != 0) result = value->snapshot();
  }
}

void CarriedState::Use::commit() {
  growth_->commit();
  state_.values_.swap(next_);
}

}  // namespace brz
