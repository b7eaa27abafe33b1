#include "compiler/kernel/product.h"

#include <algorithm>
#include <unordered_map>

#include "compiler/kernel/elements.h"

namespace brz {
namespace {

Index joined(std::initializer_list<Index> parts) {
  Index index;
  for (const Index& part : parts) index.insert(index.end(), part.begin(), part.end());
  return index;
}

}  // namespace

ProductShape::ProductShape(const Node& product) {
  const Shape& right = product.operands[1].shape();
  const Shape& result = product.type().shape;
  const bool is_conv = product.op == Op::conv;
  const int64_t groups = is_conv ? product.integer("groups") : 1;
  (is_conv ? taps : batch).assign(right.begin(), right.end() - 2);
  rows.assign(result.begin() + std::ssize(batch), result.end() - 1);
  if (is_conv) batch = {groups};
  channels = right[right.size() - 2];
  columns = floor_div(right.back(), groups);
}

ProductIndices::ProductIndices(const Node& product, const ProductPoint& point) {
  const ProductShape shape(product);
  const Index row = delinearize(point.row, shape.rows);
  if (product.op == Op::dot) {
    const Index batch = delinearize(point.batch, shape.batch);
    left.index = joined({batch, row, {point.channel}});
    right = joined({batch, {point.channel, point.column}});
    result = joined({batch, row, {point.column}});
    return;
  }
  const Shape& input = product.operands[0].shape();
  const Size output_channel = point.batch * shape.columns + point.column;
  left = window_index(product, Shape(input.begin() + 1, input.end() - 1),
                      Index(row.begin() + 1, row.end()), point.tap);
  left.index = joined({{row[0]}, left.index, {point.batch * shape.channels + point.channel}});
  right = joined({point.tap, {point.channel, output_channel}});
  result = joined({row, {output_channel}});
}

Index root_index(const Region& region, const Node& product, const Index& index) {
  std::unordered_map<const Node*, Index> indices = {{&product, index}};
  for (const auto& node : region.nodes) {
    const auto known =
        std::ranges::find_if(node->operands, [&](Value x) { return indices.contains(x.node); });
    if (known == node->operands.end()) continue;
    Index next = indices.at(known->node);
    if (node->op == Op::transpose) {
      next = permuted(next, node->integers("permutation"));
    } else if (node->op == Op::reshape || node->op == Op::broadcast) {
      next = reshape_index(next, known->shape(), node->type().shape);
    } else if (!has_trait(node->op, Trait::elementwise) && node->op != Op::copy) {
      continue;
    }
    indices.emplace(node.get(), std::move(next));
  }
  return indices.at(region.results.front().node);
}

const Node& geometry_of(const Node& product) {
  return *(has_trait(product.op, Trait::composite) ? product.regions.front().results.front().node
                                                   : &product);
}

const Node* tiled_product(const Node& fusion) {
  for (const auto& node : fusion.regions.front().nodes) {
    if (has_trait(node->op, Trait::product) && !is_depthwise(*node)) return node.get();
  }
  return nullptr;
}

}  // namespace brz
