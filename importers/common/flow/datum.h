// What a model may pass through a branch or a loop: a tree whose leaves are tensors, so that
// whatever uses it compiles. The edges of a TensorFlow graph carry these as they are.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "formulas/lists.h"

namespace brz {

struct Datum {
  enum class Kind : uint8_t {
    nothing,  // dead, or never written: it takes the form of whatever it meets
    tensor,
    resource,  // known at import, by its name
    optional,  // parts: a bool that says whether it has a value, and that value's components

    // TensorFlow's.
    list,     // parts: its i64 length, and its items as a datum whose tensors are columns
    axes,     // parts: those that undo a broadcast, the shape before it, and where that starts
    complex,  // parts: the real and the imaginary ones
    // What the branches of an If keep for its gradient differs in type, though they share outputs.
    choice,   // parts: the number of the branch that ran, and an optional for each branch
    foreign,  // parts: the i64 number of a value that the host keeps, as the IR has no type for it

    // A column holds one tensor for each item of a list, and may have room for more. In a list of
    // lists, its parts are columns in turn.
    repeated,  // parts: the one tensor that all items equal
    dense,     // parts: the items as rows, and for each a bool that says if it is written
    ragged,    // parts: elements and a layout, as ir/model/role.h has them
    blank,     // in place of columns: no item is written, though the list may have some

    // ONNX's sequences, in the ways that a List is stored.
    separate,    // parts: its tensors
    stacked,     // parts: its rows
    packed,      // parts: elements, a layout, and an item_shape for each rank
    item_shape,  // no parts, only a shape
  };

  Datum() = default;
  Datum(Value value)  // NOLINT(google-explicit-constructor)
      : kind(value ? Kind::tensor : Kind::nothing), tensor(value) {}
  Datum(Kind which, std::vector<Datum> components) : kind(which), parts(std::move(components)) {}
  static Datum handle(std::string name) {
    Datum datum(Kind::resource, {});
    datum.resource = std::move(name);
    return datum;
  }

  /// Null unless it is a tensor to TensorFlow.
  Value as_tensor() const { return kind == Kind::axes ? parts.front().tensor : tensor; }

  Kind kind = Kind::nothing;
  Value tensor;
  DType dtype = DType::f32;  // of the tensors of a sequence
  std::string resource;
  std::vector<Datum> parts;
  /// Of a ragged column, the sizes that its items share. Of a list, those that were declared.
  std::optional<PartialShape> shape;

  friend bool operator==(const Datum&, const Datum&) = default;
};

using Data = std::vector<Datum>;

/// For messages: `a list`.
constexpr std::string_view describe(Datum::Kind kind) {
  switch (kind) {
    case Datum::Kind::nothing: return "dead";
    case Datum::Kind::axes:
    case Datum::Kind::tensor: return "a tensor";
    case Datum::Kind::resource: return "a resource";
    case Datum::Kind::choice:
    case Datum::Kind::optional: return "an optional";
    case Datum::Kind::complex: return "a tensor of complex numbers";
    case Datum::Kind::list: return "a list";
    case Datum::Kind::foreign: return "a value that only TensorFlow can use";
    default: return "the items of a list of lists";
  }
}

}  // namespace brz
