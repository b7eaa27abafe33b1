#include "importers/tensorflow/flow/control_flow.h"

#include <set>

#include "importers/common/flow/regions.h"
#include "importers/tensorflow/flow/list_rules.h"

namespace brz::tf {
namespace {

using CellNames = std::vector<std::string>;

Data with_cells(Resources& resources, Data data, const CellNames& names) {
  for (const std::string& name : names) data.push_back(resources.cell(name));
  return data;
}

/// Takes the values of the named cells from the end of `data`.
Data without_cells(Resources& resources, Data data, const CellNames& names) {
  const size_t count = data.size() - names.size();
  for (size_t i = 0; i < names.size(); ++i) resources.cells[names[i]] = data[count + i];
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

Data build_loop(ImportState& state, const Turn& first, const std::vector<bool>& changes,
                const std::function<Turn(Value, const Data&)>& trip) {
  Graph& graph = state.graph;
  Resources& resources = state.resources;
  const Origin origin = graph.origin;
  const Resources::Cells before = resources.cells;
  // The loop carries the data, the cells that a trip changes, and the number of the trip.
  CellNames cells;
  OpenLoop open(graph, state.loop);
  CarriedData carried(graph, kListRules);
  for (size_t i = 0; i < first.data.size(); ++i) carried.add(first.data[i], changes[i]);
  const auto adopt = [&](Data all) {
    all.pop_back();
    resources.cells = before;
    return without_cells(resources, std::move(all), cells);
  };

  const auto body = [&](const Values& tensors) {
    // The region may be thrown away, and its nodes' addresses used again.
    const Evaluator::Checkpoint checkpoint(state.evaluator);
    open.body = &graph.insertion();
    Turn next = trip(tensors.back(), adopt(carried.in_trip(tensors)));
    graph.origin = origin;
    if (next.data.size() != first.data.size()) {
      fail_invalid("its body gives {} values for {}", next.data.size(), first.data.size());
    }
    const Data data = with_cells(resources, std::move(next.data), cells);
    const size_t known = cells.size();
    add_changed(before, resources.cells, cells);
    std::erase_if(cells, [&](const std::string& name) { return !resources.exists(name, before); });
    Values results = carried.for_next_trip(data);
    if (cells.size() != known) CarriedData::start_again();
    results.insert(results.begin(), next.continues);
    graph.origin.device = Device::cpu();
    graph.origin.group.clear();
    results.push_back(tensors.back() + 1);
    return results;
  };
  return adopt(carried.build([&] {
    resources.cells = before;
    for (size_t i = carried.count() - first.data.size(); i < cells.size(); ++i)
      carried.add(resources.cell(cells[i]), false);
    Values initial = carried.initial();
    initial.push_back(size_value(graph, 0));
    return loop(first.continues, initial, body);
  }));
}

}  // namespace

Data choose(ImportState& state, Value predicate, const std::function<Data()>& if_true,
            const std::function<Data()>& if_false) {
  if (const std::optional<bool> known = state.evaluator.try_decide(predicate)) {
    return *known ? if_true() : if_false();
  }
  Resources& resources = state.resources;
  const Resources::Cells before = resources.cells;
  Resources::Cells after_first;
  CellNames names;
  const auto build_first = [&] {
    Data data = if_true();
    after_first = std::exchange(resources.cells, before);
    return data;
  };
  const auto build_second = [&] {
    Data data = if_false();
    add_changed(before, after_first, names);
    add_changed(before, resources.cells, names);
    return data;
  };
  Data results = branch_on_data(predicate, kListRules, build_first, build_second, [&](bool side) {
    if (side) resources.cells = after_first;
    return with_cells(resources, {}, names);
  });
  resources.cells = before;
  return without_cells(resources, std::move(results), names);
}

Data repeat(ImportState& state, const Turn& first, const std::vector<bool>& changes,
            const std::function<Turn(Value number, const Data&)>& trip) {
  const Resources::Cells before = state.resources.cells;
  try {
    // Even a loop that never runs is built, since it tells what its lists would hold.
    return build_loop(state, first, changes, trip);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::invalid || state.evaluator.try_decide(first.continues) != false)
      throw;
    state.resources.cells = before;
    return first.data;
  }
}

}  // namespace brz::tf
