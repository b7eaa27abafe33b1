// A dot or a convolution seen as a batch of matrix products.
#pragma once

#include "ir/analysis/indexing.h"
#include "ir/graph.h"

namespace brz {

/// A convolution's groups are its batch, its output pixels are rows, and its depth runs over the
/// taps of its window and then the channels of a group.
struct ProductShape {
  Shape batch;
  Shape rows;
  Shape taps;
  Size channels;
  Size columns;

  explicit ProductShape(const Node& product);
  Size row_count() const { return element_count(rows); }
  Size depth() const { return element_count(taps) * channels; }
};

/// One multiplication in that view. The batch and the row are flat.
struct ProductPoint {
  Size batch;
  Size row;
  Index tap;
  Size channel;
  Size column;
};

/// Where the point lies in the node's own operands and result.
struct ProductIndices {
  PartIndex left;  // which is 0 where the conditions fail
  Index right;
  Index result;

  ProductIndices(const Node& product, const ProductPoint& point);
};

/// The index of a fusion's root whose element follows from its product's element at `index`.
Index root_index(const Region& region, const Node& product, const Index& index);

/// The node itself, or the dot or convolution that a composite ends in.
const Node& geometry_of(const Node& product);

/// The fusion's dot or convolution if it has one that is computed in tiles, or null.
const Node* tiled_product(const Node& fusion);

}  // namespace brz
