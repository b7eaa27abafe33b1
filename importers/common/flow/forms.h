// A form says how a datum is held as plain tensors. Both sides of a branch, and all trips of a
// loop, must use the same one, so their forms are joined into the most definite that suits all.
#pragma once

#include <span>
#include <string>
#include <unordered_set>

#include "importers/common/flow/datum.h"

namespace brz {

/// The values and sizes that mean nothing outside a region.
class Locals {
 public:
  Locals() = default;
  explicit Locals(const Region& region);

  bool has(Value value) const { return nodes_.contains(value.node); }
  bool has(const Size& size) const;

 private:
  std::unordered_set<const Node*> nodes_;
  std::unordered_set<std::string> symbols_;
};

/// It refers to no local, so it may outlive a region that is built and thrown away.
struct Form {
  Datum::Kind kind = Datum::Kind::nothing;
  DType dtype = DType::f32;
  std::optional<PartialShape> shape;  // a tensor's own, or as in a datum
  std::string resource;
  std::vector<Form> parts;
  // A tensor with either of these need not pass through the branch or loop, and so stays known.
  Value fixed;
  std::optional<Shape> contents;
};

inline Form tensor_form(DType dtype, PartialShape shape) {
  return {Datum::Kind::tensor, dtype, std::move(shape)};
}

/// What lists mean in a framework. All else about forms is the same for every importer.
struct ListRules {
  /// The form that holds both, or nothing if they are to be joined part by part.
  std::optional<Form> (*join)(const Form& a, const Form& b);
  /// The datum with each list in it stored as in `form`, which was joined from the datum's own.
  Datum (*conformed)(Graph& graph, Datum datum, const Form& form);
};

/// The sizes on which both agree; nothing unless they have the same rank.
std::optional<PartialShape> common_shape(const std::optional<PartialShape>& a,
                                         const std::optional<PartialShape>& b);

Form form_of(const Datum& datum, const Locals& locals, const ListRules& lists);
Form join(const Form& a, const Form& b, const ListRules& lists);

/// Whether code that was built for one serves the other.
bool are_interchangeable(const Form& a, const Form& b);

/// Appends the tensors that hold a datum which is `conformed` to the form.
void flatten(Graph& graph, const Datum& datum, const Form& form, Values& tensors);
/// The reverse. It drops the tensors that it uses from the front of the span.
Datum unflatten(Graph& graph, const Form& form, std::span<const Value>& tensors);

}  // namespace brz
