#include "importers/common/flow/regions.h"

#include <exception>

namespace brz {
namespace {

using Forms = std::vector<Form>;

Values flatten_all(Graph& graph, std::span<const Datum> data, const Forms& forms,
                   const ListRules& lists) {
  Values tensors;
  for (size_t i = 0; i < forms.size(); ++i)
    flatten(graph, lists.conformed(graph, data[i], forms[i]), forms[i], tensors);
  return tensors;
}

Data unflatten_all(Graph& graph, const Forms& forms, std::span<const Value> tensors) {
  Data data;
  for (const Form& form : forms) data.push_back(unflatten(graph, form, tensors));
  data.insert(data.end(), tensors.begin(), tensors.end());
  return data;
}

/// Abandons a loop that was begun with too narrow a form.
struct StartAgain : std::exception {};

}  // namespace

Data branch_on_data(Value condition, const ListRules& lists, const std::function<Data()>& if_true,
                    const std::function<Data()>& if_false,
                    const std::function<Data(bool side)>& side_effects) {
  Graph& graph = condition.graph();
  const Origin origin = graph.origin;
  const auto add_side_effects = [&](bool side, Data& data) {
    if (side_effects) std::ranges::move(side_effects(side), std::back_inserter(data));
  };
  Data first;
  Region* first_region = nullptr;
  Forms forms;
  // The first side's results are filled in once the second side has had its say in their forms.
  const auto build_first = [&] {
    first_region = &graph.insertion();
    first = if_true();
    return Values();
  };
  const auto build_second = [&] {
    Data second = if_false();
    graph.origin = origin;
    if (first.size() != second.size()) {
      fail_invalid("the branches have {} and {} results", first.size(), second.size());
    }
    add_side_effects(false, second);
    const Locals second_locals(graph.insertion());
    {
      const Graph::Insertion insertion(graph, *first_region);
      add_side_effects(true, first);
      const Locals first_locals(*first_region);
      for (size_t i = 0; i < first.size(); ++i) {
        forms.push_back(join(form_of(first[i], first_locals, lists),
                             form_of(second[i], second_locals, lists), lists));
      }
      first_region->results = flatten_all(graph, first, forms, lists);
    }
    return flatten_all(graph, second, forms, lists);
  };
  const Values results = branch(condition, build_first, build_second);
  return unflatten_all(graph, forms, results);
}

void CarriedData::add(Datum start, bool changes) {
  Form& form = forms_.emplace_back(form_of(start, {}, lists_));
  if (changes && start.tensor) form = tensor_form(form.dtype, *form.shape);
  start_.push_back(std::move(start));
}

Data CarriedData::build(const std::function<Values()>& make_loop) {
  const Origin origin = graph_.origin;
  // Forms only widen, and each can do so only a few times.
  while (true) {
    try {
      return in_trip(make_loop());
    } catch (const StartAgain&) {
      graph_.origin = origin;
    }
  }
}

Values CarriedData::initial() const { return flatten_all(graph_, start_, forms_, lists_); }

Data CarriedData::in_trip(std::span<const Value> tensors) const {
  return unflatten_all(graph_, forms_, tensors);
}

Values CarriedData::for_next_trip(std::span<const Datum> next) {
  const Locals locals(graph_.insertion());
  bool fits = true;
  for (size_t i = 0; i < forms_.size(); ++i) {
    Form wider = join(forms_[i], form_of(next[i], locals, lists_), lists_);
    fits = fits && are_interchangeable(wider, forms_[i]);
    forms_[i] = std::move(wider);
  }
  if (!fits) start_again();
  return flatten_all(graph_, next, forms_, lists_);
}

void CarriedData::start_again() { throw StartAgain(); }

}  // namespace brz
