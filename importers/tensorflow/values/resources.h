// The state of variables, tensor arrays and stacks at one point of an import. Each op that changes
// one gives it a new value, so the graph itself has no state and needs no order but its edges.
#pragma once

#include <functional>
#include <map>
#include <string>

#include "importers/common/flow/datum.h"
#include "ir/model/model.h"

namespace brz::tf {

class Tables;

struct Variable {
  Port port;
  Origin origin;
  /// TensorFlow 1's kind, whose handle is read as its value.
  bool is_reference = false;
  // The graph's inputs, once they are needed.
  Value initial;
  Value was_set;
};

struct TensorArray {
  bool grows = false;
  std::string forward;  // of the gradient of another array, in which writes add up
};

class Resources {
 public:
  /// The latest value of each resource that has been made or written.
  using Cells = std::map<std::string, Datum>;

  /// With `tracks_setting`, the graph can ask whether a variable has a value, and checks each read.
  Resources(Graph& graph, bool tracks_setting, Tables& tables)
      : graph_(graph), tracks_setting_(tracks_setting), tables_(tables) {}

  Tables& tables() const { return tables_; }

  /// These give handles. Those of one name are one resource.
  Datum declare(Variable variable);
  Datum create(std::string_view name, Datum list, bool grows);
  Datum gradient_of(const std::string& array, std::string_view source);

  /// Null unless the datum is a handle of that kind.
  const Variable* find_variable(const Datum& handle) const;
  const TensorArray* find_array(const Datum& handle) const;

  Value read(const Variable& variable);
  void write(const Variable& variable, Value value);
  Value is_set(const Variable& variable);

  /// Keeps prints and other effects in their order. `add` gets the bool that the latest of them has
  /// given, and returns that of the node which it adds.
  void add_effect(const std::function<Value(Value after)>& add);
  bool has_effects() const;

  /// Its latest value, or else the one that it starts with; nothing if it has not been made.
  Datum cell(const std::string& name);
  /// Whether it is there before the point at which the cells were these.
  bool exists(const std::string& name, const Cells& earlier) const;

  /// Gives the graph an output for each variable that it has written.
  void add_outputs();

  Cells cells;

 private:
  Value add_input(const Variable& variable, Type type, Role role);

  Graph& graph_;
  bool tracks_setting_;
  Tables& tables_;
  std::map<std::string, Variable> variables_;
  std::map<std::string, TensorArray> arrays_;
};

}  // namespace brz::tf
