// The field numbers are those of onnx.proto.
#include "importers/onnx/reader.h"

#include <algorithm>
#include <unordered_set>

#include "importers/common/protobuf.h"
#include "ir/limits.h"

namespace brz::onnx {
namespace {

std::string_view canonical_domain(std::string_view domain) {
  return domain == "ai.onnx" ? "" : domain;
}

void parse_external_entry(std::string_view bytes, TensorProto& tensor) {
  const std::string_view key = text_field(bytes, 1);
  const std::string_view value = text_field(bytes, 2);
  if (key == "location") tensor.location = value;
  if (key == "offset") tensor.offset = value;
  if (key == "length") tensor.length = value;
}

TensorProto parse_tensor(const MessagePieces& message) {
  TensorProto tensor;
  std::string_view raw_data;
  for_each_field(message, [&](const Field& field) {
    switch (field.number) {
      case 1: field.append_to(tensor.dims); break;
      case 2: tensor.data_type = static_cast<int32_t>(field.integer()); break;
      case 4:                                                    // float_data
      case 10: tensor.raw_data.push_back(field.bytes()); break;  // double_data
      case 9: raw_data = field.bytes(); break;
      case 5:
      case 7:
      case 11: field.append_to(tensor.varint_data); break;
      case 6: tensor.string_data.push_back(field.bytes()); break;
      case 8: tensor.name = field.bytes(); break;
      case 13: parse_external_entry(field.bytes(), tensor); break;
      case 14: tensor.is_external = field.integer() == 1; break;
      default: break;
    }
  });
  if (!raw_data.empty()) {
    tensor.raw_data = {raw_data};
    tensor.varint_data.clear();
  }
  return tensor;
}

TensorProto parse_sparse_tensor(const MessagePieces& message) {
  TensorProto values = parse_tensor(inner_message(message, 1));
  values.sparse_indices = std::make_shared<TensorProto>(parse_tensor(inner_message(message, 2)));
  for_each_field(message, [&](const Field& field) {
    if (field.number == 3) field.append_to(values.sparse_dims);
  });
  return values;
}

std::vector<Dimension> parse_shape(const MessagePieces& message) {
  std::vector<Dimension> shape;
  for_each_field(message, [&](const Field& entry) {
    if (entry.number != 1) return;
    Dimension& dimension = shape.emplace_back();
    for_each_field(entry.bytes(), [&](const Field& field) {
      if (field.number == 1) dimension = {.value = field.integer()};
      if (field.number == 2) dimension = {.name = field.bytes()};
    });
  });
  return shape;
}

void parse_type(const MessagePieces& message, ValueInfoProto& value) {
  enum Kind : uint32_t { kTensor = 1, kSequence = 4, kMap = 5, kSparse = 8, kOptional = 9 };
  Choice choice;
  for_each_field(message, [&](const Field& field) {
    for (const Kind kind : {kTensor, kSequence, kMap, kSparse, kOptional}) {
      if (field.number == kind) choice.add(field);
    }
  });
  const uint32_t kind = choice.last.number;
  if (value.key_type != 0 && kind != kTensor) {
    value.unsupported_kind = "nested map";
    return;
  }
  if (kind == kMap) {
    for_each_field(choice.pieces, [&](const Field& field) {
      if (field.number == 1) value.key_type = static_cast<int32_t>(field.integer());
    });
    if (value.key_type != 0) parse_type(inner_message(choice.pieces, 2), value);
    value.shape = value.is_sequence ? std::nullopt : std::optional(std::vector<Dimension>(1));
    if (value.is_sequence || value.is_optional || value.key_type == 0)
      value.unsupported_kind = "nested map";
  }
  if (kind == kSparse) value.unsupported_kind = "sparse tensor";
  if (kind == kSequence || kind == kOptional) {
    bool& is_that = kind == kSequence ? value.is_sequence : value.is_optional;
    if (is_that || value.is_sequence) {
      value.unsupported_kind = "nested sequence and optional";
      return;
    }
    is_that = true;
    parse_type(inner_message(choice.pieces, 1), value);
  }
  if (kind != kTensor) return;
  for_each_field(choice.pieces, [&](const Field& field) {
    if (field.number == 1) value.data_type = static_cast<int32_t>(field.integer());
  });
  if (const MessagePieces shape = inner_message(choice.pieces, 2); !shape.empty())
    value.shape = parse_shape(shape);
}

ValueInfoProto parse_value_info(std::string_view bytes) {
  ValueInfoProto value{.name = text_field(bytes, 1)};
  parse_type(inner_message(bytes, 2), value);
  return value;
}

GraphProto parse_graph(const MessagePieces& message, int depth);

/// An attribute has one field for a single value and another for a list, and its type says which
/// counts. Writers that follow proto3 leave out a single value that is zero.
template <class T>
void settle_single(std::vector<T>& values, const std::vector<T>& singles, bool is_single_type) {
  if (is_single_type || (values.empty() && !singles.empty()))
    values = {singles.empty() ? T() : singles.back()};
}

AttributeProto parse_attribute(std::string_view bytes, int depth) {
  AttributeProto attribute;
  AttributeProto singles;
  MessagePieces tensor;
  MessagePieces sparse_tensor;
  MessagePieces graph;
  int64_t type = 0;
  for_each_field(bytes, [&](const Field& field) {
    switch (field.number) {
      case 1: attribute.name = field.bytes(); break;
      case 2: field.append_to(singles.floats); break;
      case 3: field.append_to(singles.ints); break;
      case 4: singles.strings.push_back(field.bytes()); break;
      case 5: tensor.push_back(field.bytes()); break;
      case 6: graph.push_back(field.bytes()); break;
      case 7: field.append_to(attribute.floats); break;
      case 8: field.append_to(attribute.ints); break;
      case 9: attribute.strings.push_back(field.bytes()); break;
      case 20: type = field.integer(); break;
      case 21: attribute.reference = field.bytes(); break;
      case 22: sparse_tensor.push_back(field.bytes()); break;
      default: break;
    }
  });
  settle_single(attribute.floats, singles.floats, type == 1);
  settle_single(attribute.ints, singles.ints, type == 2);
  settle_single(attribute.strings, singles.strings, type == 3);
  if (!tensor.empty()) attribute.tensor = std::make_shared<TensorProto>(parse_tensor(tensor));
  if (!sparse_tensor.empty())
    attribute.tensor = std::make_shared<TensorProto>(parse_sparse_tensor(sparse_tensor));
  if (!graph.empty()) attribute.graph = std::make_shared<GraphProto>(parse_graph(graph, depth + 1));
  return attribute;
}

void add_free_names(const GraphProto& graph, Names& free_names) {
  std::unordered_set<std::string_view> seen = {""};
  for (const ValueInfoProto& input : graph.inputs) seen.insert(input.name);
  for (const TensorProto& initializer : graph.initializers) seen.insert(initializer.name);
  for (const NodeProto& node : graph.nodes) seen.insert(node.outputs.begin(), node.outputs.end());
  const auto use = [&](std::string_view name) {
    if (seen.insert(name).second) free_names.push_back(name);
  };
  for (const NodeProto& node : graph.nodes) {
    std::ranges::for_each(node.inputs, use);
    std::ranges::for_each(node.captures, use);
  }
  for (const ValueInfoProto& output : graph.outputs) use(output.name);
}

NodeProto parse_node(std::string_view bytes, int depth) {
  NodeProto node;
  for_each_field(bytes, [&](const Field& field) {
    switch (field.number) {
      case 1: node.inputs.push_back(field.bytes()); break;
      case 2: node.outputs.push_back(field.bytes()); break;
      case 3: node.name = field.bytes(); break;
      case 4: node.op_type = field.bytes(); break;
      case 5: node.attributes.push_back(parse_attribute(field.bytes(), depth)); break;
      case 7: node.domain = canonical_domain(field.bytes()); break;
      case 8: node.overload = field.bytes(); break;
      default: break;
    }
  });
  for (const std::string_view output : node.outputs) {
    if (node.name.empty()) node.name = output;
  }
  for (const AttributeProto& attribute : node.attributes) {
    if (attribute.graph) add_free_names(*attribute.graph, node.captures);
  }
  return node;
}

GraphProto parse_graph(const MessagePieces& message, int depth) {
  if (depth > kMaxNesting) fail_unsupported("subgraphs nest more than {} deep", kMaxNesting);
  GraphProto graph;
  for_each_field(message, [&](const Field& field) {
    switch (field.number) {
      case 1: graph.nodes.push_back(parse_node(field.bytes(), depth)); break;
      case 5: graph.initializers.push_back(parse_tensor({field.bytes()})); break;
      case 11: graph.inputs.push_back(parse_value_info(field.bytes())); break;
      case 12: graph.outputs.push_back(parse_value_info(field.bytes())); break;
      case 15: graph.initializers.push_back(parse_sparse_tensor({field.bytes()})); break;
      default: break;
    }
  });
  return graph;
}

Opsets::value_type parse_opset(std::string_view bytes) {
  Opsets::value_type opset;
  for_each_field(bytes, [&](const Field& field) {
    if (field.number == 1) opset.first = canonical_domain(field.bytes());
    if (field.number == 2) opset.second = field.integer();
  });
  return opset;
}

FunctionProto parse_function(std::string_view bytes) {
  FunctionProto function;
  for_each_field(bytes, [&](const Field& field) {
    switch (field.number) {
      case 1: function.name = field.bytes(); break;
      case 4: function.body.inputs.push_back({.name = field.bytes()}); break;
      case 5: function.body.outputs.push_back({.name = field.bytes()}); break;
      case 7: function.body.nodes.push_back(parse_node(field.bytes(), 0)); break;
      case 9: function.opsets.push_back(parse_opset(field.bytes())); break;
      case 10: function.domain = canonical_domain(field.bytes()); break;
      case 11: function.defaults.push_back(parse_attribute(field.bytes(), 0)); break;
      case 13: function.overload = field.bytes(); break;
      default: break;
    }
  });
  return function;
}

}  // namespace

ModelProto read_model(std::string_view bytes, std::string_view subject) {
  ModelProto model;
  int64_t ir_version = 0;
  MessagePieces graph;
  bool inside_field = false;
  bool is_cut = false;
  bool is_damaged = false;
  try {
    for_each_field(bytes, [&](const Field& field) {
      inside_field = true;
      if (field.number == 1) ir_version = field.integer();
      if (field.number == 7) graph.push_back(field.bytes());
      if (field.number == 8) model.opsets.push_back(parse_opset(field.bytes()));
      if (field.number == 25) model.functions.push_back(parse_function(field.bytes()));
      inside_field = false;
    });
    inside_field = true;
    model.graph = parse_graph(graph, 0);
  } catch (const protozero::end_of_buffer_exception&) {
    (inside_field ? is_damaged : is_cut) = true;
  } catch (const protozero::exception&) {
    is_damaged = true;
  }

  const bool has_graph = !graph.empty();
  // Versions of the format before the third have no opsets.
  if (model.opsets.empty() && (ir_version == 1 || ir_version == 2)) model.opsets = {{"", 1}};
  if (has_graph && !model.opsets.empty() && !is_cut && !is_damaged) return model;
  if (ir_version < 1 || ir_version > 31) {
    fail_invalid("{} is not an ONNX model, nor any other kind of file that Braze knows", subject);
  }
  if (is_damaged) {
    fail_invalid("{} is a damaged ONNX model\n  download or export it again", subject);
  }
  fail_invalid(
      "{} is an ONNX model that is cut short after {} bytes{}\n  download or export it again",
      subject, bytes.size(), has_graph && !is_cut ? ", or that declares no opset" : "");
}

TensorProto read_tensor(std::string_view bytes, std::string_view subject) {
  try {
    TensorProto tensor = parse_tensor({bytes});
    if (tensor.data_type == 0) fail_invalid("{} is not an ONNX tensor", subject);
    return tensor;
  } catch (const protozero::exception&) {
    fail_invalid("{} is not an ONNX tensor, or is cut short", subject);
  }
}

}  // namespace brz::onnx
