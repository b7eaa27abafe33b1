// The layouts of a product's operands: plain rows, and panels as wide as the register tile.
#pragma once

#include "ir/graph.h"

namespace brz {

/// Whether `x` is a view of a stored tensor in which neighbours on `axis` are neighbours in
/// memory. That must hold for each view on the way too, since fusion may store any of them.
bool has_plain_rows(Value x, int64_t axis = -1);
/// `x`, stored unless it has them.
Value with_plain_rows(Value x);

/// `x` with zeros at the end of an axis, up to a multiple.
Value padded_axis(Value x, int64_t axis, int64_t multiple);

/// `[..., panel, row, column]`, filled up with zeros. Each `interleaved` rows count as one, in
/// which the elements of a column lie side by side.
Value stored_panels(Value matrices, int64_t width, int64_t interleaved = 1);

/// `matrices`, as a view of their panels.
Value in_panels(Value matrices, int64_t width, int64_t interleaved = 1);

/// A convolution's weights, as a view of each group's panels.
Value in_panels(const Node& conv, Value weights, int64_t width, int64_t interleaved = 1);

/// Like that `gather`, but from a view of panels. The result is stored, or fusion might find the
/// index arithmetic too long, and store the whole view instead.
Value gathered_from_panels(const Node& gather, Value table);

/// A composite that widens its operands, and gives them to a node like `product`. `right` is a view
/// of panels in which `step` rows are interleaved. The views move inside, so that the composite
/// takes the panels themselves. Any `bounds` are a third operand: see integer_products.h.
Value interleaved_product(const Node& product, Attributes attributes, Value left, Value right,
                          int64_t step, Value bounds = {});

}  // namespace brz
