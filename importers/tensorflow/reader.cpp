// The field numbers are those of graph.proto, and of the files that it imports.
#include "importers/tensorflow/reader.h"

#include <algorithm>
#include <functional>
#include <map>

#include "importers/common/protobuf.h"

namespace brz::tf {
namespace {

/// A function's attributes may name functions in turn.
constexpr int kMaxAttributeNesting = 16;

void add_attribute(std::string_view entry, std::vector<AttrDef>& attributes, int depth,
                   JoinedTensors& joined);

FunctionRef parse_function_ref(const MessagePieces& message, int depth, JoinedTensors& joined) {
  if (depth == kMaxAttributeNesting) throw protozero::exception();
  FunctionRef function;
  for_each_field(message, [&](const Field& field) {
    if (field.number == 1) function.name = field.bytes();
    if (field.number == 2) add_attribute(field.bytes(), function.attributes, depth + 1, joined);
  });
  return function;
}

/// The fields of plain values, which an attribute and a list of values share.
void parse_value(const Field& field, AttrDef& attribute) {
  switch (field.number) {
    case 2: attribute.texts.push_back(field.bytes()); break;
    case 3:
    case 5:                                              // bool
    case 6: field.append_to(attribute.integers); break;  // type
    case 4: field.append_to(attribute.reals); break;
    default: break;
  }
}

void parse_list(const MessagePieces& message, AttrDef& attribute, int depth,
                JoinedTensors& joined) {
  for_each_field(message, [&](const Field& item) {
    parse_value(item, attribute);
    if (item.number == 7) attribute.shapes.push_back(parse_shape({item.bytes()}));
    if (item.number == 8) attribute.tensor = item.bytes();
    if (item.number == 9)
      attribute.functions.push_back(parse_function_ref({item.bytes()}, depth, joined));
  });
}

AttrDef parse_attribute(std::string_view entry, int depth, JoinedTensors& joined) {
  constexpr uint32_t kLastKindOfValue = 10;
  AttrDef attribute{.name = text_field(entry, 1)};
  Choice value;
  for_each_field(inner_message(entry, 2), [&](const Field& field) {
    if (field.number <= kLastKindOfValue) value.add(field);
  });
  const MessagePieces& pieces = value.pieces;
  switch (value.last.number) {
    case 1: parse_list(pieces, attribute, depth, joined); break;
    case 7: attribute.shapes.push_back(parse_shape(pieces)); break;
    case 8:
      attribute.tensor = pieces.front();
      if (pieces.size() > 1)
        attribute.tensor = joined.emplace_front(join(pieces, "", std::identity()));
      break;
    case 9: attribute.placeholder = value.last.bytes(); break;
    case 10: attribute.functions.push_back(parse_function_ref(pieces, depth, joined)); break;
    default: parse_value(value.last, attribute);
  }
  return attribute;
}

/// Attributes are a map, in which a later entry replaces an earlier one with its key.
void add_attribute(std::string_view entry, std::vector<AttrDef>& attributes, int depth,
                   JoinedTensors& joined) {
  AttrDef attribute = parse_attribute(entry, depth, joined);
  std::erase_if(attributes, [&](const AttrDef& other) { return other.name == attribute.name; });
  attributes.push_back(std::move(attribute));
}

NodeDef parse_node(std::string_view bytes, JoinedTensors& joined) {
  NodeDef node{.bytes = bytes};
  for_each_field(bytes, [&](const Field& field) {
    switch (field.number) {
      case 1: node.name = field.bytes(); break;
      case 2: node.op = field.bytes(); break;
      case 3: node.inputs.push_back(field.bytes()); break;
      case 4: node.device = field.bytes(); break;
      case 5: add_attribute(field.bytes(), node.attributes, 0, joined); break;
      default: break;
    }
  });
  return node;
}

void parse_signature(std::string_view bytes, FunctionDef& function) {
  for_each_field(bytes, [&](const Field& field) {
    if (field.number == 1) function.name = field.bytes();
    if (field.number == 2) function.inputs.push_back(text_field(field.bytes(), 1));
    if (field.number == 3) function.outputs.push_back(text_field(field.bytes(), 1));
  });
}

FunctionDef parse_function(std::string_view bytes, JoinedTensors& joined) {
  FunctionDef function;
  std::map<std::string_view, std::string_view> returned;
  std::map<std::string_view, std::string_view> effects;
  for_each_field(bytes, [&](const Field& field) {
    switch (field.number) {
      case 1: parse_signature(field.bytes(), function); break;
      case 3: function.nodes.push_back(parse_node(field.bytes(), joined)); break;
      case 4: returned[text_field(field.bytes(), 1)] = text_field(field.bytes(), 2); break;
      case 6: effects[text_field(field.bytes(), 1)] = text_field(field.bytes(), 2); break;
      default: break;
    }
  });
  for (const std::string_view output : function.outputs)
    function.results.push_back(returned[output]);
  for (const auto& [name, node] : effects) function.effects.push_back(node);
  std::ranges::sort(function.effects);
  return function;
}

void parse_graph_field(const Field& field, GraphDef& graph, JoinedTensors& joined) {
  if (field.number == 1) graph.nodes.push_back(parse_node(field.bytes(), joined));
  if (field.number != 2 && field.number != 4) return;
  for_each_field(field.bytes(), [&](const Field& inner) {
    if (inner.number != 1) return;
    if (field.number == 2) graph.functions.push_back(parse_function(inner.bytes(), joined));
    if (field.number == 4) graph.producer = inner.integer();
  });
}

}  // namespace

const AttrDef* find_attribute(const std::vector<AttrDef>& attributes, std::string_view name) {
  const auto found = std::ranges::find(attributes, name, &AttrDef::name);
  return found == attributes.end() ? nullptr : &*found;
}

ShapeDef parse_shape(const MessagePieces& message) {
  Ints dims;
  bool has_rank = true;
  for_each_field(message, [&](const Field& field) {
    if (field.number == 3) has_rank = field.integer() == 0;
    if (field.number != 2) return;
    int64_t& size = dims.emplace_back();
    for_each_field(field.bytes(), [&](const Field& inner) {
      if (inner.number == 1) size = inner.integer();
    });
  });
  return has_rank ? ShapeDef(std::move(dims)) : std::nullopt;
}

GraphDef read_graph(std::string_view bytes, std::string_view subject, JoinedTensors& joined) {
  GraphDef graph;
  bool inside_field = false;
  bool is_cut = false;
  try {
    for_each_field(bytes, [&](const Field& field) {
      inside_field = true;
      parse_graph_field(field, graph, joined);
      inside_field = false;
    });
    return graph;
  } catch (const protozero::end_of_buffer_exception&) {
    is_cut = !inside_field;
  } catch (const protozero::exception&) {
    is_cut = false;
  }
  fail_invalid("{} is a TensorFlow GraphDef that is {}\n  download or export it again", subject,
               is_cut ? fmt::format("cut short after {} bytes", bytes.size()) : "damaged");
}

}  // namespace brz::tf
