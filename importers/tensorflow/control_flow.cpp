#include "importers/tensorflow/control_flow.h"

#include <exception>
#include <set>

#include "importers/tensorflow/forms.h"
#include "ir/builder.h"

namespace brz::tf {
namespace {

using Forms = std::vector<Form>;
using CellNames = std::vector<std::string>;

std::optional<bool> known_outcome(ImportState& state, Value predicate) {
  const std::optional<Tensor> known = state.evaluator.try_evaluate(predicate);
  return known ? std::optional(known->int_at(0) != 0) : std::nullopt;
}

Values flatten_all(Graph& graph, const Data& data, const Forms& forms) {
  Values tensors;
  for (size_t i = 0; i < forms.size(); ++i) flatten(graph, data[i], forms[i], tensors);
  return tensors;
}

Data with_cells(Resources& resources, Data data, const CellNames& names) {
  for (const std::string& name : names) data.push_back(resources.cell(name));
  return data;
}

/// The last forms are those of the named cells, which get their values.
Data unflatten_all(ImportState& state, const Forms& forms, const CellNames& names,
                   std::span<const Value> tensors) {
  Data data;
  for (const Form& form : forms) data.push_back(unflatten(state.graph, form, tensors));
  const size_t count = data.size() - names.size();
  for (size_t i = 0; i < names.size(); ++i) state.resources.cells[names[i]] = data[count + i];
  data.resize(count);
  return data;
}

void add_changed(const Resources::Cells& before, const Resources::Cells& after, CellNames& names) {
  std::set<std::string> all(names.begin(), names.end());
  for (const auto& [name, value] : after) {
    const auto old = before.find(name);
    if ((old == before.end() || old->second != value) && all.insert(name).second)
      names.push_back(name);
  }
}

/// Abandons a loop that was begun with too narrow a form.
struct FormsChanged : std::exception {};

class LoopBuilder {
 public:
  LoopBuilder(ImportState& state, const Turn& first, const std::vector<bool>& changes)
      : state_(state), first_(first), before_(state.resources.cells), start_(first.data) {
    for (size_t i = 0; i < start_.size(); ++i) {
      forms_.push_back(form_of(start_[i], {}));
      if (changes[i]) forms_.back().loosen();
    }
  }

  Data build(const std::function<Turn(Value, const Data&)>& trip) {
    Graph& graph = state_.graph;
    const Origin origin = graph.origin;
    // Forms only widen, and each can do so only a few times.
    while (true) {
      state_.resources.cells = before_;
      graph.origin = origin;
      while (start_.size() < first_.data.size() + cells_.size()) {
        start_.push_back(state_.resources.cell(cells_[start_.size() - first_.data.size()]));
        forms_.push_back(form_of(start_.back(), {}));
      }
      Values initial = flatten_all(graph, start_, forms_);
      initial.push_back(size_value(graph, 0));
      try {
        const Values results = loop(first_.continues, initial,
                                    [&](const Values& carried) { return body(carried, trip); });
        state_.resources.cells = before_;
        return unflatten_all(state_, forms_, cells_, results);
      } catch (const FormsChanged&) {
        continue;
      }
    }
  }

 private:
  Values body(const Values& carried, const std::function<Turn(Value, const Data&)>& trip) {
    Graph& graph = state_.graph;
    const Origin origin = graph.origin;
    // The region may be thrown away, and its nodes' addresses used again.
    const Evaluator::Checkpoint checkpoint(state_.evaluator);
    Resources& resources = state_.resources;
    resources.cells = before_;
    Turn next = trip(carried.back(), unflatten_all(state_, forms_, cells_, carried));
    graph.origin = origin;
    if (next.data.size() != first_.data.size()) {
      fail_invalid("its body gives {} values for {}", next.data.size(), first_.data.size());
    }
    const Data data = with_cells(resources, std::move(next.data), cells_);
    if (widen(data)) throw FormsChanged();
    Values results = flatten_all(graph, data, forms_);
    results.insert(results.begin(), next.continues);
    graph.origin.device = Device::cpu();
    graph.origin.group.clear();
    results.push_back(carried.back() + 1);
    return results;
  }

  /// Makes the forms hold what a trip gives. Whether any had to change.
  bool widen(const Data& data) {
    const size_t known = cells_.size();
    add_changed(before_, state_.resources.cells, cells_);
    std::erase_if(cells_,
                  [&](const std::string& name) { return !state_.resources.exists(name, before_); });
    bool changed = cells_.size() != known;
    const Locals locals(state_.graph.insertion());
    for (size_t i = 0; i < data.size(); ++i) {
      Form wider = join(forms_[i], form_of(data[i], locals));
      changed = changed || !are_interchangeable(wider, forms_[i]);
      forms_[i] = std::move(wider);
    }
    return changed;
  }

  ImportState& state_;
  const Turn& first_;
  Resources::Cells before_;
  CellNames cells_;  // that a trip changes
  Data start_;       // the data, and then those cells
  Forms forms_;
};

}  // namespace

Data choose(ImportState& state, Value predicate, const std::function<Data()>& if_true,
            const std::function<Data()>& if_false) {
  if (const std::optional<bool> known = known_outcome(state, predicate)) {
    return *known ? if_true() : if_false();
  }
  Graph& graph = state.graph;
  Resources& resources = state.resources;
  const Origin origin = graph.origin;
  const Resources::Cells before = resources.cells;
  Resources::Cells after_first;
  Data first;
  Region* first_region = nullptr;
  CellNames names;
  Forms forms;
  // The first side's results are filled in once the second side has had its say in their forms.
  const auto build_first = [&] {
    first_region = &graph.insertion();
    first = if_true();
    after_first = std::exchange(resources.cells, before);
    return Values();
  };
  const auto build_second = [&] {
    Data second = if_false();
    graph.origin = origin;
    if (first.size() != second.size()) {
      fail_invalid("the branches have {} and {} results", first.size(), second.size());
    }
    add_changed(before, after_first, names);
    add_changed(before, resources.cells, names);
    second = with_cells(resources, std::move(second), names);
    const Locals second_locals(graph.insertion());
    {
      const Graph::Insertion insertion(graph, *first_region);
      resources.cells = after_first;
      first = with_cells(resources, std::move(first), names);
      const Locals first_locals(*first_region);
      for (size_t i = 0; i < first.size(); ++i) {
        forms.push_back(join(form_of(first[i], first_locals), form_of(second[i], second_locals)));
      }
      first_region->results = flatten_all(graph, first, forms);
    }
    return flatten_all(graph, second, forms);
  };
  const Values results = branch(predicate, build_first, build_second);
  resources.cells = before;
  return unflatten_all(state, forms, names, results);
}

Data repeat(ImportState& state, const Turn& first, const std::vector<bool>& changes,
            const std::function<Turn(Value number, const Data&)>& trip) {
  const Resources::Cells before = state.resources.cells;
  try {
    // Even a loop that never runs is built, since it tells what its lists would hold.
    return LoopBuilder(state, first, changes).build(trip);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::invalid || known_outcome(state, first.continues) != false) throw;
    state.resources.cells = before;
    return first.data;
  }
}

}  // namespace brz::tf
