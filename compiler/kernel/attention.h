// The composite that compiler/fuse_attention.h makes, as a schedule sees it.
#pragma once

#include "ir/graph.h"

namespace brz {

/// What becomes of a row whose weights would be NaN.
enum class UndefinedRows : uint8_t {
  stay,
  zero_if_masked,  // they are 0 if all of its scores are -inf
  zero,
};

/// The parts of a `fused_attention` node. All values are those of its region.
struct Attention {
  explicit Attention(const Node& composite);

  /// The composite's operand for a parameter of its region, or for what is made of one.
  Value outside(Value inner) const;

  const Node& node;
  const Node* first_product = nullptr;
  const Node* last_product = nullptr;
  Value queries;  // in the type of the keys and values
  Value scores;
  Value sink;       // on a CPU, one more score for each row, which has no value; or null
  Value is_filled;  // on a CPU, whether a key's value counts or stands for zeros; null if all do
  UndefinedRows undefined_rows;
};

/// The fusion's attention, or null.
const Node* attention_in(const Node& fusion);

}  // namespace brz
