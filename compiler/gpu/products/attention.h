// Finds attention, however a model spells it, so that a GPU runs it as one kernel.
//
//   scores  = f(dot(queries, keys))     f works element by element: scales, caps, masks
//   weights = softmax(scores)           along the keys
//   result  = dot(weights, values)
//
// All of that becomes one composite, with whatever else has an element for each query and key, such
// as a mask that is computed from positions. So nothing of that size is stored.
#pragma once

#include "ir/graph.h"

namespace brz::gpu {

/// What becomes of a row whose weights would be NaN.
enum class UndefinedRows : uint8_t {
  stay,
  zero_if_masked,  // they are 0 if all of its scores are -inf
  zero,
};

/// The parts of a `fused_attention` node. All values are those of its region.
struct Attention {
  explicit Attention(const Node& composite);

  /// The composite's operand for a parameter of its region, or for a cast of one.
  Value outside(Value inner) const;

  const Node& node;
  const Node* first_product = nullptr;
  const Node* last_product = nullptr;
  Value queries;  // in the type of the keys and values
  Value scores;
  UndefinedRows undefined_rows;
};

/// The fusion's attention, or null.
const Node* attention_in(const Node& fusion);

bool fuse_attention(Graph& graph);

}  // namespace brz::gpu
