// What an edge of a TensorFlow graph may carry: a tensor, a resource, or a variant such as a list.
// All of them come down to tensors, so that whatever uses them compiles.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "importers/lists.h"

namespace brz::tf {

struct Datum {
  enum class Kind : uint8_t {
    nothing,  // dead, or never written: it takes the form of whatever it meets
    tensor,
    resource,  // known at import, by its name
    optional,  // parts: a bool that says whether it has a value, and that value's components
    list,      // parts: its i64 length, and its items as a datum whose tensors are columns
    axes,      // parts: those that undo a broadcast, the shape before it, and where that starts
    // What the branches of an If keep for its gradient differs in type, though they share outputs.
    choice,  // parts: the number of the branch that ran, and an optional for each branch

    // A column holds one tensor for each item of a list, and may have room for more. In a list of
    // lists, its parts are columns in turn.
    repeated,  // parts: the one small tensor of sizes that all items equal
    dense,     // parts: the items as rows, and for each a bool that says if it is written
    ragged,    // parts: elements and a layout, as ir/role.h has them
    blank,     // in place of columns: no item is written, though the list may have some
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
    case Datum::Kind::list: return "a list";
    default: return "the items of a list of lists";
  }
}

}  // namespace brz::tf
