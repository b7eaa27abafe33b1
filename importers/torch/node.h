// What an import rule sees of one call of an ATen op.
#pragma once

#include "formulas/formulas.h"
#include "importers/torch/scope.h"

namespace brz::aten {

/// PyTorch has checked the arguments, and knows each result's type. So a rule need not reject
/// anything, and its results are converted and reshaped to those types.
class AtenNode {
 public:
  /// An argument's position in the op's schema, or its name there.
  struct Key {
    // NOLINTBEGIN(google-explicit-constructor)
    Key(int position) : position(position) {}
    Key(const char* name) : name(name) {}
    // NOLINTEND(google-explicit-constructor)
    int position = -1;
    std::string_view name;
  };

  AtenNode(Scope& scope, const Call& call) : scope_(scope), call_(call) {}

  Graph& graph() const { return scope_.graph; }
  std::string_view op() const { return call_.op; }

  /// False if this overload lacks it, or it is None.
  bool has(Key key) const;
  bool is_tensor(Key key) const;
  bool is_list(Key key) const { return get(key).kind == Argument::Kind::list; }
  /// A tensor or a number, as it is. Null if it is None.
  Value input(Key key) const;
  /// The same with at least one axis, since PyTorch lets axis 0 of a scalar be named.
  Value with_axis(Key key) const;
  /// Of a list. Those that are None are null.
  Values inputs(Key key) const;
  /// The same as `input`, in the type that the op computes in.
  Value operand(Key key) const;

  // These must be known at import.
  bool flag(Key key) const;
  int64_t integer(Key key) const;
  Ints integers(Key key) const;
  std::optional<double> known_real(Key key) const;
  double real(Key key) const;
  std::vector<double> reals(Key key) const;
  std::string_view text(Key key) const;
  /// Counted from the front, among `rank` axes.
  int64_t axis(Key key, int64_t rank) const;

  Integer position(Key key) const;
  Shape sizes(Key key) const;

  DType dtype(size_t result = 0) const { return declared(result).dtype; }
  /// The result's type, but f32 for 16-bit floats and u8 for bools.
  DType working_dtype() const;
  Shape shape(size_t result = 0) const;
  /// False if a size of the first result depends on the data, and is only found here.
  bool knows_shape() const;
  size_t result_count() const { return call_.results.size(); }
  bool wants(size_t result) const;

  /// Complex tensors have their two parts on one more axis.
  bool gives_complex() const { return declared(0).is_complex; }
  bool is_complex(Key key) const;
  bool has_complex_values() const;

  Size evaluated_size(Value value) const { return scope_.evaluator.size_of(value); }
  Value random_key() const;
  /// Imports the graph that the argument is. A loop's body is given the number of its trip.
  Values call(Key key, const Values& operands, Value trip = {}) const;

 private:
  const Argument* find(Key key) const;
  const Argument& get(Key key) const;
  const Declared& declared(size_t result) const;

  Scope& scope_;
  const Call& call_;
};

}  // namespace brz::aten
