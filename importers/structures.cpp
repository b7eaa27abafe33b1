#include "importers/structures.h"

#include <exception>

#include "importers/forms.h"
#include "importers/loops.h"
#include "ir/builder.h"
#include "ir/contents.h"

namespace brz {
namespace {

using Forms = std::vector<Form>;

Structures with_lists_cut(Structures structures) {
  for (Structure& structure : structures) {
    if (const List* list = structure.if_list()) structure.contents = cut(*list);
  }
  return structures;
}

Values flatten_all(Graph& graph, std::span<const Structure> structures, const Forms& forms) {
  Values tensors;
  for (size_t i = 0; i < forms.size(); ++i) flatten(graph, structures[i], forms[i], tensors);
  return tensors;
}

/// Tensors that the forms leave over follow as they are.
Structures unflatten_all(Graph& graph, const Forms& forms, std::span<const Value> tensors) {
  Structures structures;
  for (const Form& form : forms) structures.push_back(unflatten(graph, form, tensors));
  structures.insert(structures.end(), tensors.begin(), tensors.end());
  return structures;
}

/// Makes the forms hold what a trip, built in `body`, gives. Whether any had to change.
bool widen(Forms& forms, std::span<const Structure> next, const Region& body) {
  bool changed = false;
  for (size_t i = 0; i < forms.size(); ++i) {
    Form wider = join(forms[i], form_of(next[i]));
    if (are_interchangeable(wider, forms[i])) continue;
    forget_sizes(wider, body);
    forms[i] = std::move(wider);
    changed = true;
  }
  return changed;
}

/// Abandons a loop that was begun with too narrow a form.
struct FormsChanged : std::exception {};

}  // namespace

Structure Structure::absent(Graph& graph) {
  Structure nothing;
  nothing.present = scalar(graph, DType::boolean, 0);
  return nothing;
}

Structure Structure::unwrapped(std::string_view role) const {
  if (!*this) fail_invalid("{} is missing", role);
  Structure inner = *this;
  inner.present = {};
  if (present && known_contents(present) != Shape{1}) {
    const std::string message = fmt::format("{} is an empty optional", role);
    if (!inner) fail_invalid("{}", message);
    check(present, message);
  }
  return inner;
}

Value Structure::tensor(std::string_view role) const {
  if (if_list() != nullptr) fail_invalid("{} is a sequence, but must be a tensor", role);
  return std::get<Value>(unwrapped(role).contents);
}

List Structure::list(std::string_view role) const {
  if (if_tensor() != nullptr) fail_invalid("{} is a tensor, but must be a sequence", role);
  return std::get<List>(unwrapped(role).contents);
}

Values to_tensors(const Structures& structures, std::string_view role) {
  Values tensors;
  for (const Structure& structure : structures) tensors.push_back(structure.tensor(role));
  return tensors;
}

Structures branch_structures(Value condition, const std::function<Structures()>& if_true,
                             const std::function<Structures()>& if_false) {
  Graph& graph = condition.graph();
  Structures first;
  Region* first_region = nullptr;
  Forms forms;
  // The first side's results are filled in once the second side has had its say in their forms.
  const auto build_first = [&] {
    first_region = &graph.insertion();
    first = with_lists_cut(if_true());
    return Values();
  };
  const auto build_second = [&] {
    const Structures second = with_lists_cut(if_false());
    if (first.size() != second.size()) {
      fail_invalid("the branches have {} and {} results", first.size(), second.size());
    }
    for (size_t i = 0; i < first.size(); ++i) {
      Form& form = forms.emplace_back(join(form_of(first[i]), form_of(second[i])));
      if (form.kind == Form::Kind::tensor && !form.is_optional) continue;
      forget_sizes(form, *first_region);
      forget_sizes(form, graph.insertion());
    }
    {
      const Graph::Insertion insertion(graph, *first_region);
      first_region->results = flatten_all(graph, first, forms);
    }
    return flatten_all(graph, second, forms);
  };
  const Values results = branch(condition, build_first, build_second);
  return unflatten_all(graph, forms, results);
}

Structures loop_structures(Value condition, const std::optional<Integer>& limit,
                           const Structures& initial, bool has_rows, const StructureTrip& trip) {
  Graph& graph = condition.graph();
  const Structures start = with_lists_cut(initial);
  Forms forms;
  for (const Structure& structure : start) forms.push_back(form_of(structure));

  const auto flat_trip = [&](Value number, const Values& states) {
    const Structures results = with_lists_cut(trip(number, unflatten_all(graph, forms, states)));
    if (results.size() <= forms.size()) {
      fail_invalid("its body has too few outputs for {} carried values", forms.size());
    }
    const std::span next = std::span(results).subspan(1);
    if (widen(forms, next, graph.insertion())) throw FormsChanged();
    Values tensors = flatten_all(graph, next, forms);
    tensors.insert(tensors.begin(), results.front().tensor("the next condition"));
    for (const Structure& row : next.subspan(forms.size())) {
      tensors.push_back(row.tensor("a stacked output"));
    }
    return tensors;
  };
  // Forms only widen, and each can do so only a few times.
  while (true) {
    try {
      const Values results =
          conditional_loop(condition, limit, flatten_all(graph, start, forms), has_rows, flat_trip);
      return unflatten_all(graph, forms, results);
    } catch (const FormsChanged&) {
      continue;
    }
  }
}

}  // namespace brz
