// The ways to hold a structure as plain tensors, and the choice of one that suits several.
#pragma once

#include <span>

#include "importers/structures.h"

namespace brz {

/// It refers to no node, so it may outlive a region that is built and thrown away.
struct Form {
  enum class Kind : uint8_t { nothing, tensor, separate, stacked, ragged };

  Kind kind = Kind::nothing;
  bool is_optional = false;
  DType dtype = DType::f32;
  std::vector<PartialShape> shapes;  // a tensor's own, or see `item_shapes`
};

/// A list must be `cut`, here and below.
Form form_of(const Structure& structure);

/// The most definite form that holds whatever either does.
Form join(const Form& a, const Form& b);

/// Whether code that was built for one serves the other.
bool are_interchangeable(const Form& a, const Form& b);

/// Drops the sizes that mean nothing outside `region`.
void forget_sizes(Form& form, const Region& region);

/// Appends the tensors that hold `structure` in a form that was joined from its own.
void flatten(Graph& graph, const Structure& structure, const Form& form, Values& tensors);
/// The reverse. It drops the tensors that it uses from the front of the span.
Structure unflatten(Graph& graph, const Form& form, std::span<const Value>& tensors);

}  // namespace brz
