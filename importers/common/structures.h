// What a port of a model, or a name in an ONNX graph, may stand for.
#pragma once

#include <string_view>
#include <variant>
#include <vector>

#include "formulas/lists.h"

namespace brz {

/// See Role::keys.
struct Map {
  Value keys;
  Value values;
};

/// A map; or a tensor or a list, either of which may be optional.
struct Structure {
  // NOLINTBEGIN(google-explicit-constructor)
  Structure() = default;
  Structure(Value tensor) {
    if (tensor) contents = tensor;
  }
  Structure(List list) : contents(std::move(list)) {}
  Structure(Map map) : contents(map) {}
  // NOLINTEND(google-explicit-constructor)

  /// An optional that is known to be empty, and so needs no type.
  static Structure absent(Graph& graph);

  /// False for an operand that is left out.
  explicit operator bool() const { return present || contents.index() != 0; }
  const Value* if_tensor() const { return std::get_if<Value>(&contents); }
  const List* if_list() const { return std::get_if<List>(&contents); }
  const Map* if_map() const { return std::get_if<Map>(&contents); }

  /// The contents, which are required to be present. `role` names the value in messages.
  Structure unwrapped(std::string_view role) const;
  /// Likewise, and they must be of that kind.
  Value tensor(std::string_view role) const;
  List list(std::string_view role) const;
  /// A single one.
  Map map(std::string_view role) const;

  std::variant<std::monostate, Value, List, Map> contents;
  Value present;  // a bool scalar; null unless it is optional
};

using Structures = std::vector<Structure>;

/// False unless both are tensors.
bool differ_in_rank(const Structure& a, const Structure& b);
Values to_tensors(const Structures& structures, std::string_view role);

}  // namespace brz
