// The ways to hold a datum as plain tensors, and the choice of one that suits several.
#pragma once

#include <span>
#include <string>
#include <unordered_set>

#include "importers/tensorflow/datum.h"

namespace brz::tf {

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

  /// Makes its tensors pass through.
  void loosen();
};

Form form_of(const Datum& datum, const Locals& locals);

/// The most definite form that holds whatever either does.
Form join(const Form& a, const Form& b);

/// Whether code that was built for one serves the other.
bool are_interchangeable(const Form& a, const Form& b);

/// Appends the tensors that hold `datum` in a form that was joined from its own.
void flatten(Graph& graph, const Datum& datum, const Form& form, Values& tensors);
/// The reverse. It drops the tensors that it uses from the front of the span.
Datum unflatten(Graph& graph, const Form& form, std::span<const Value>& tensors);

}  // namespace brz::tf
