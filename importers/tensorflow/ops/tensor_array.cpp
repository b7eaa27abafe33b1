// TensorArrays and stacks: lists behind a handle. An array's flow only orders its ops.
#include "importers/tensorflow/rules.h"
#include "importers/tensorflow/scope.h"
#include "importers/tensorflow/tensors.h"
#include "importers/tensorflow/values/tensor_list.h"

namespace brz::tf {
namespace {

/// The list behind the handle in a node's first input.
class Opened {
 public:
  explicit Opened(const TfNode& node)
      : list(node.graph(), checked_cell(node)),
        array(*node.resources().find_array(node.datum(0))),
        node_(node) {}

  void store() const { node_.resources().cells[node_.datum(0).resource] = list.datum(); }
  bool adds() const { return !array.forward.empty(); }

  TensorList list;
  TensorArray array;

 private:
  static Datum checked_cell(const TfNode& node) {
    if (node.resources().find_array(node.datum(0)) == nullptr) {
      fail_invalid("{} is no TensorArray or stack", node.input_role(0));
    }
    return node.resources().cell(node.datum(0).resource);
  }

  const TfNode& node_;
};

std::optional<PartialShape> declared_shape(const TfNode& node, std::string_view attribute) {
  const ShapeDef declared = node.shape(attribute);
  if (!declared) return std::nullopt;
  PartialShape shape;
  for (const int64_t size : *declared)
    shape.push_back(size >= 0 ? std::optional<Size>(size) : std::nullopt);
  return shape;
}

Value flow(const TfNode& node) { return scalar(node.graph(), DType::f32, 0); }

Data create(const TfNode& node) {
  const TensorList list = TensorList::reserved(node.graph(), node.integer_input(0).size(),
                                               declared_shape(node, "element_shape"));
  return {node.resources().create(node.scope().full_name(node.name()), list.datum(),
                                  node.flag("dynamic_size")),
          flow(node)};
}

Data gradient(const TfNode& node) {
  const Opened forward(node);
  return {node.resources().gradient_of(node.datum(0).resource, node.text("source")), flow(node)};
}

Value write(const TfNode& node) {
  Opened opened(node);
  if (opened.array.grows) opened.list.grow_to_hold(node.input(1));
  opened.list.set(node.input(1), node.input(2), opened.adds());
  opened.store();
  return flow(node);
}

Value scatter_rows(const TfNode& node) {
  Opened opened(node);
  const Value positions = node.input_of_rank(1, 1);
  if (opened.array.grows) opened.list.grow_to_hold(positions);
  opened.list.set_rows(positions, node.input_of_min_rank(2, 1), opened.adds());
  opened.store();
  return flow(node);
}

Value split(const TfNode& node) {
  Opened opened(node);
  const TensorList pieces =
      TensorList::of_pieces(node.input_of_min_rank(1, 1), node.input_of_rank(2, 1));
  if (!opened.array.grows) {
    check(equal(pieces.length(), opened.list.length()), "the array has another number of items");
  }
  opened.list =
      opened.adds()
          ? TensorList(node.graph(), sum_of(node.graph(), pieces.datum(), opened.list.datum()))
          : pieces;
  opened.store();
  return flow(node);
}

Data read(const TfNode& node) {
  return {Opened(node).list.get(node.input(1), {node.dtype("dtype")})};
}

Value gather_rows(const TfNode& node) {
  return Opened(node).list.stack(node.input_of_rank(1, 1),
                                 {node.dtype("dtype"), declared_shape(node, "element_shape")});
}

Values concatenate(const TfNode& node) {
  std::optional<PartialShape> shape = declared_shape(node, "element_shape_except0");
  if (shape) shape->insert(shape->begin(), std::nullopt);
  const auto [whole, lengths] = Opened(node).list.concat({node.dtype("dtype"), shape});
  return {whole, lengths};
}

Value size(const TfNode& node) { return cast(Opened(node).list.length(), DType::i32); }

Data create_stack(const TfNode& node) {
  return {node.resources().create(node.scope().full_name(node.name()),
                                  TensorList::reserved(node.graph(), 0, {}).datum(), true)};
}

Data push(const TfNode& node) {
  Datum item = node.datum(1);
  if (node.resources().find_array(item) != nullptr) {
    // An array that is made in a loop is pushed for its gradient, which needs only its length.
    Datum blank = node.resources().cell(item.resource);
    blank.parts.back() = Datum(Datum::Kind::blank, {});
    item.parts = {blank};
  }
  Opened stack(node);
  stack.list.push(item);
  stack.store();
  return {node.datum(1)};
}

Data pop(const TfNode& node) {
  Opened stack(node);
  const Datum item = stack.list.pop({find_dtype(node.integer("elem_type"))});
  stack.store();
  if (item.kind != Datum::Kind::resource || item.parts.empty()) return {item};
  // One array may come off several stacks in the same trip.
  const std::string name = "popped " + item.resource;
  Datum blank = item.parts.front();
  blank.parts.back() = Datum(Datum::Kind::blank, {});
  return {node.resources().create(name, blank, true)};
}

Data close(const TfNode& /*node*/) { return {}; }

}  // namespace

Rules tensor_array_rules() {
  return {
      {"StackCloseV2", close},
      {"StackPopV2", pop},
      {"StackPushV2", push},
      {"StackV2", create_stack},
      {"TensorArrayCloseV3", close},
      {"TensorArrayConcatV3", concatenate, "value lengths"},
      {"TensorArrayGatherV3", gather_rows},
      {"TensorArrayGradV3", gradient, "grad_handle flow_out"},
      {"TensorArrayReadV3", read},
      {"TensorArrayScatterV3", scatter_rows},
      {"TensorArraySizeV3", size},
      {"TensorArraySplitV3", split},
      {"TensorArrayV3", create, "handle flow"},
      {"TensorArrayWriteV3", write},
  };
}

}  // namespace brz::tf
