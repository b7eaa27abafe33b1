#include "runtime/updates.h"

#include <algorithm>
#include <unordered_map>

#include "interpreter/interpreter.h"
#include "ir/analysis/queries.h"
#include "ir/builder.h"

namespace brz {

const Tensor& Update::old_value(size_t result) const {
  return operands.at(fusion().integers("overwrites").at(result));
}

std::vector<const Tensor*> pointers_to(std::span<const Tensor> tensors) {
  std::vector<const Tensor*> pointers;
  pointers.reserve(tensors.size());
  for (const Tensor& tensor : tensors) pointers.push_back(&tensor);
  return pointers;
}

Tensor Update::undone(std::span<const Tensor> on_host) const {
  const Region& region = fusion().regions.front();
  const Node& scatter = *region.results.front().node;
  Bindings known = sizes;
  RunContext context;
  const std::function<Tensor(Value)> value_of = [&](Value value) {
    if (const auto position = parameter_position(region, value)) return on_host[*position];
    std::vector<Tensor> parts;
    std::ranges::transform(value.node->operands, std::back_inserter(parts), value_of);
    return evaluate_node(*value.node, parts, known, context).front();
  };
  std::vector<Tensor> parts;
  std::ranges::transform(scatter.operands, std::back_inserter(parts), value_of);
  parts[1] = on_host.back();
  Node replacing{Op::scatter, scatter.operands, scatter.attributes, scatter.types};
  std::erase_if(replacing.attributes, [](const Attribute& each) { return each.name == "combine"; });
  return evaluate_node(replacing, parts, known, context).front();
}

UpdatePlan::UpdatePlan(Graph& graph) : own_results_(graph.body.results.size()) {
  std::unordered_map<Value, size_t> places;
  for (const auto& parameter : graph.body.parameters)
    places.emplace(parameter->result(), places.size());
  const auto place_of = [&](Value value) {
    const auto [place, is_new] =
        places.try_emplace(value, graph.body.parameters.size() + graph.body.results.size());
    // In that role, it may stay on a GPU.
    if (is_new) graph.add_output("", value, Role::variable);
    return place->second;
  };
  for (const auto& node : graph.body.nodes) {
    if (node->op == Op::cluster && node->integer("updates") != 0) steps_.push_back({node.get()});
  }
  for (Step& step : steps_) {
    for (const Value result : step.cluster->results()) {
      step.results.push_back(std::ranges::find(graph.body.results, result) -
                             graph.body.results.begin());
    }
    std::ranges::transform(step.cluster->operands, std::back_inserter(step.operands), place_of);
    step.symbols = used_symbols(*step.cluster);
    if (step.symbols.empty()) continue;
    Shape symbols;
    for (const std::string& name : step.symbols) symbols.push_back(Size::symbol(name));
    step.symbol_values = place_of(shape_value(graph, symbols));
  }
}

std::vector<Update> UpdatePlan::take(std::span<const Tensor> inputs,
                                     std::vector<Tensor>& results) const {
  const auto at = [&](size_t place) -> const Tensor& {
    return place < inputs.size() ? inputs[place] : results[place - inputs.size()];
  };
  std::vector<Update> updates;
  updates.reserve(steps_.size());
  for (const Step& step : steps_) {
    Update& update = updates.emplace_back(step.cluster, step.results, step.symbols);
    std::ranges::transform(step.operands, std::back_inserter(update.operands), at);
    for (int64_t i = 0; i < std::ssize(step.symbols); ++i)
      update.sizes.set(step.symbols[i], at(step.symbol_values).int_at(i));
  }
  if (!steps_.empty()) results.resize(own_results_);
  return updates;
}

}  // namespace brz
