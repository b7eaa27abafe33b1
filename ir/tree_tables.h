// The operands of a `tree_ensemble` composite, in which all kinds of test have one form.
//
//   keys[rows, columns]   u32 or u64: features, as integers in the same order or as single bits
//   nodes[4, count]       of the same type, with the fields below
//   roots[trees]          i32. A tree's nodes run from its root to the next root
//   weights[count, width] of the result's type: what a row that ends at the node contributes
//   starts[trees]         i32: the target that a tree's first weight goes to
//
// A row moves from a node to `next`, or to the one after that if `(key & mask) > threshold`.
// Children lie after their parents. A leaf is its own `next`, and has the largest threshold.
#pragma once

#include <cstdint>

namespace brz::trees {

enum Operand : uint8_t { kKeys, kNodes, kRoots, kWeights, kStarts };
enum Field : uint8_t { kColumn, kMask, kThreshold, kNext, kFieldCount };

}  // namespace brz::trees
