// TensorLists, which are values.
#include "formulas/formulas.h"
#include "importers/tensorflow/rules.h"
#include "importers/tensorflow/scope.h"
#include "importers/tensorflow/tensors.h"
#include "importers/tensorflow/values/tensor_list.h"

namespace brz::tf {
namespace {

TensorList list_input(const TfNode& node) { return {node.graph(), node.datum(0)}; }

/// A scalar stands for an unknown rank, and -1 for an unknown size. A size that is computed at run
/// time may be either, so it binds no item, and serves only `for_reading`.
std::optional<PartialShape> shape_of_items(const TfNode& node, int64_t index, bool for_reading) {
  if (index >= node.input_count() || node.input(index).rank() == 0) return std::nullopt;
  PartialShape shape;
  for (const Integer& size : node.integer_inputs(index)) {
    std::optional<Size>& known = shape.emplace_back();
    if (size.known && provably_nonnegative(*size.known)) known = size.known;
    if (!size.known && for_reading) known = to_size(abs(size.computed));
  }
  return shape;
}

ItemType item_type(const TfNode& node, int64_t shape_index) {
  return {find_dtype(node.integer("element_dtype")), shape_of_items(node, shape_index, true)};
}

Data empty_list(const TfNode& node) {
  return {TensorList::reserved(node.graph(), 0, shape_of_items(node, 0, false)).datum()};
}

Data reserve(const TfNode& node) {
  const Size length = node.integer_input(1).size();
  return {TensorList::reserved(node.graph(), length, shape_of_items(node, 0, false)).datum()};
}

Data from_tensor(const TfNode& node) {
  return {TensorList::of_rows(node.input_of_min_rank(0, 1)).datum()};
}

Data push_back(const TfNode& node) {
  TensorList list = list_input(node);
  const Datum& item = node.datum(1);
  OpenLoop* loop = node.scope().state().loop;
  list.push(loop != nullptr && item.tensor ? loop->hoisted(item.tensor) : item);
  return {list.datum()};
}

Data pop_back(const TfNode& node) {
  TensorList list = list_input(node);
  const Datum item = list.pop(item_type(node, 1));
  return {list.datum(), item};
}

Data get_item(const TfNode& node) {
  return {list_input(node).get(node.input(1), item_type(node, 2))};
}

Data set_item(const TfNode& node) {
  TensorList list = list_input(node);
  if (node.flag("resize_if_index_out_of_bounds")) list.grow_to_hold(node.input(1));
  list.set(node.input(1), node.datum(2));
  return {list.datum()};
}

Value length(const TfNode& node) { return cast(list_input(node).length(), DType::i32); }

Value element_shape(const TfNode& node) {
  const std::optional<PartialShape> known = list_input(node).item_shape();
  const DType dtype = node.dtype("shape_type");
  if (!known) return scalar(node.graph(), dtype, -1);
  return cast(shape_value(node.graph(), definite(*known, -1)), dtype);
}

Value stack(const TfNode& node) {
  const Value rows = list_input(node).stack({}, item_type(node, 1));
  const int64_t count = node.integer("num_elements", -1);
  return count < 0 ? rows : with_shape(rows, joined({count}, row_shape(rows)));
}

Value gather_items(const TfNode& node) {
  return list_input(node).stack(node.input_of_rank(1, 1), item_type(node, 2));
}

Data scattered(TensorList list, Value rows, Value positions) {
  list.grow_to_hold(positions);
  list.set_rows(positions, rows);
  return {list.datum()};
}

Data scatter_into_new(const TfNode& node) {
  const Size length = node.input_count() > 3 ? to_size(maximum(node.scalar_input(3), 0)) : 0;
  return scattered(TensorList::reserved(node.graph(), length, shape_of_items(node, 2, false)),
                   node.input_of_min_rank(0, 1), node.input_of_rank(1, 1));
}

Data scatter_into_existing(const TfNode& node) {
  return scattered(list_input(node), node.input_of_min_rank(1, 1), node.input_of_rank(2, 1));
}

Values concatenate(const TfNode& node) {
  const auto [whole, lengths] = list_input(node).concat(item_type(node, 1));
  return {whole, lengths};
}

Data split(const TfNode& node) {
  return {TensorList::of_pieces(node.input_of_min_rank(0, 1), node.input_of_rank(2, 1)).datum()};
}

Data resize(const TfNode& node) {
  TensorList list = list_input(node);
  list.resize(node.input(1));
  return {list.datum()};
}

}  // namespace

Rules list_rules() {
  return {
      {"EmptyTensorList", empty_list},
      {"TensorListConcat", concatenate, "tensor lengths"},
      {"TensorListConcatV2", concatenate, "tensor lengths"},
      {"TensorListElementShape", element_shape},
      {"TensorListFromTensor", from_tensor},
      {"TensorListGather", gather_items},
      {"TensorListGetItem", get_item},
      {"TensorListLength", length},
      {"TensorListPopBack", pop_back, "output_handle tensor"},
      {"TensorListPushBack", push_back},
      {"TensorListReserve", reserve},
      {"TensorListResize", resize},
      {"TensorListScatter", scatter_into_new},
      {"TensorListScatterIntoExistingList", scatter_into_existing},
      {"TensorListScatterV2", scatter_into_new},
      {"TensorListSetItem", set_item},
      {"TensorListSplit", split},
      {"TensorListStack", stack},
  };
}

}  // namespace brz::tf
