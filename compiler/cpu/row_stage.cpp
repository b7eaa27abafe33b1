#include "compiler/cpu/row_stage.h"

#include <algorithm>

#include "compiler/cpu/products/integer_products.h"
#include "compiler/cpu/products/product_operands.h"
#include "compiler/cpu/products/product_tile.h"
#include "ir/analysis/queries.h"
#include "ir/analysis/views.h"

namespace brz {

std::optional<RowStage> RowStage::of(const Node& fusion, const HostTarget& target) {
  RowStage stage(fusion, target);
  for (const auto& node : fusion.regions.front().nodes) {
    if (has_trait(node->op, Trait::composite) && node->op != Op::interleaved_product)
      return std::nullopt;
    if (has_trait(node->op, Trait::epilogue)) stage.product_ = node.get();
  }
  if (stage.product_ == nullptr) {
    const bool along_last_axis = fusion.integers("rows") == Ints{fusion.type().rank() - 1};
    return along_last_axis ? std::optional(stage) : std::nullopt;
  }
  const Node& geometry = geometry_of(*stage.product_);
  if (geometry.op == Op::dot || geometry.integer("groups") == 1) return stage;
  stage.is_window_ = suits_depthwise_schedule(geometry, target) && geometry.type().rank() == 4;
  return stage.is_window_ ? std::optional(stage) : std::nullopt;
}

Size RowStage::rows() const {
  const Shape& shape = maker().type().shape;
  return element_count(Shape(shape.begin(), shape.end() - 1));
}

std::optional<Size> RowStage::matrix_rows() const {
  if (product_ == nullptr || geometry_of(*product_).op != Op::dot) return std::nullopt;
  const ProductShape shape(geometry_of(*product_));
  return shape.batch.empty() ? std::nullopt : std::optional(shape.row_count());
}

Size RowStage::matrices() const {
  return element_count(ProductShape(geometry_of(*product_)).batch);
}

int64_t RowStage::granule() const {
  return product_ != nullptr ? choose_tile(*product_, *target_).rows : 1;
}

int64_t RowStage::weight_bytes() const {
  return product_ == nullptr || is_window_ || matrix_rows()
             ? 0
             : estimate(product_->operands[1].type().bytes());
}

bool RowStage::writes_rows() const {
  if (fusion_->types.size() != 1) return false;
  if (product_ == nullptr) return true;
  const Shape& shape = product_->type().shape;
  const Index index = symbolic_index(shape, "i");
  return linearize(root_index(fusion_->regions.front(), *product_, index), fusion_->type().shape) ==
         linearize(index, shape);
}

bool RowStage::reads_rows(size_t operand, const Size& length) const {
  const Region& region = fusion_->regions.front();
  const Value parameter = region.parameters[operand]->result();
  if (product_ == nullptr) {
    const Index root = symbolic_index(fusion_->type().shape, "i");
    const Size position = linearize(root, fusion_->type().shape);
    return length == columns() &&
           std::ranges::all_of(Elements::survey(*fusion_, root, root, {root.back()}).accesses,
                               [&](const Survey::Access& access) {
                                 return access.memory != parameter || access.position == position;
                               });
  }
  const Value left = product_->operands[0];
  const Index index = symbolic_index(left.shape(), "i");
  const Location place = locate(left, index);
  if (place.source != parameter || place.position != linearize(index, left.shape()) ||
      left.dim(-1) != length || !is_only_use(region, left)) {
    return false;
  }
  const Node& geometry = geometry_of(*product_);
  if (is_window_ || geometry.op == Op::dot) return true;
  const Shape none(geometry.sizes("low").size(), 0);
  return element_count(ProductShape(geometry).taps) == 1 && geometry.sizes("low") == none &&
         geometry.sizes("high") == none && geometry.integers("strides") == Ints(none.size(), 1);
}

Kernel RowStage::schedule(const RowRanges& ranges) const {
  if (product_ == nullptr) return schedule_rows(*fusion_, *target_, ranges);
  return is_window_ ? schedule_depthwise(*fusion_, *product_, *target_)
                    : schedule_product(*fusion_, *product_, *target_, ranges);
}

}  // namespace brz
