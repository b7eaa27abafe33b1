// What a name in a model may stand for, and how that passes through branches and loops as tensors.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "importers/lists.h"

namespace brz {

/// A tensor or a list, either of which may be optional.
struct Structure {
  // NOLINTBEGIN(google-explicit-constructor)
  Structure() = default;
  Structure(Value tensor) {
    if (tensor) contents = tensor;
  }
  Structure(List list) : contents(std::move(list)) {}
  // NOLINTEND(google-explicit-constructor)

  /// An optional that is known to be empty, and so needs no type.
  static Structure absent(Graph& graph);

  /// False for an operand that is left out.
  explicit operator bool() const { return present || contents.index() != 0; }
  const Value* if_tensor() const { return std::get_if<Value>(&contents); }
  const List* if_list() const { return std::get_if<List>(&contents); }

  /// The contents, which are required to be present. `role` names the value in messages.
  Structure unwrapped(std::string_view role) const;
  /// Likewise, and they must be of that kind.
  Value tensor(std::string_view role) const;
  List list(std::string_view role) const;

  std::variant<std::monostate, Value, List> contents;
  Value present;  // a bool scalar; null unless it is optional
};

using Structures = std::vector<Structure>;

Values to_tensors(const Structures& structures, std::string_view role);

/// `branch`. Each result takes the most definite form that suits both sides.
Structures branch_structures(Value condition, const std::function<Structures()>& if_true,
                             const std::function<Structures()>& if_false);

using StructureTrip = std::function<Structures(Value number, const Structures& states)>;

/// `conditional_loop`. Each state takes the most definite form that suits all trips, so an empty
/// list learns its type from the body.
Structures loop_structures(Value condition, const std::optional<Integer>& limit,
                           const Structures& initial, bool has_rows, const StructureTrip& trip);

}  // namespace brz
