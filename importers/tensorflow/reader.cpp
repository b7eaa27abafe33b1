// The field numbers are those of graph.proto, and of the files that it imports.
#include "importers/tensorflow/reader.h"

#include <algorithm>
#include <map>

#include "importers/protobuf.h"

namespace brz::tf {
namespace {

/// A function's attributes may name functions in turn.
constexpr int kMaxAttributeNesting = 16;

std::string_view text_field(std::string_view message, uint32_t number) {
  std::string_view text;
  for_each_field(message, [&](const Field& field) {
    if (field.number == number) text = field.bytes();
  });
  return text;
}

AttrDef parse_attribute(std::string_view entry, int depth);

FunctionRef parse_function_ref(std::string_view bytes, int depth) {
  if (depth == kMaxAttributeNesting) throw protozero::exception();
  FunctionRef function;
  for_each_field(bytes, [&](const Field& field) {
    if (field.number == 1) function.name = field.bytes();
    if (field.number == 2) function.attributes.push_back(parse_attribute(field.bytes(), depth + 1));
  });
  return function;
}

/// The fields that a value and a list of values share.
void parse_value(const Field& field, AttrDef& attribute) {
  switch (field.number) {
    case 2: attribute.texts.push_back(field.bytes()); break;
    case 3:
    case 5:                                              // bool
    case 6: field.append_to(attribute.integers); break;  // type
    case 4: field.append_to(attribute.reals); break;
    case 7: attribute.shapes.push_back(parse_shape(field.bytes())); break;
    case 8: attribute.tensor = field.bytes(); break;
    default: break;
  }
}

AttrDef parse_attribute(std::string_view entry, int depth) {
  AttrDef attribute{.name = text_field(entry, 1)};
  const auto add_function = [&](const Field& field) {
    attribute.functions.push_back(parse_function_ref(field.bytes(), depth));
  };
  for_each_field(text_field(entry, 2), [&](const Field& field) {
    parse_value(field, attribute);
    if (field.number == 9) attribute.placeholder = field.bytes();
    if (field.number == 10) add_function(field);
    if (field.number != 1) return;
    for_each_field(field.bytes(), [&](const Field& item) {
      parse_value(item, attribute);
      if (item.number == 9) add_function(item);
    });
  });
  return attribute;
}

NodeDef parse_node(std::string_view bytes) {
  NodeDef node;
  for_each_field(bytes, [&](const Field& field) {
    switch (field.number) {
      case 1: node.name = field.bytes(); break;
      case 2: node.op = field.bytes(); break;
      case 3: node.inputs.push_back(field.bytes()); break;
      case 4: node.device = field.bytes(); break;
      case 5: node.attributes.push_back(parse_attribute(field.bytes(), 0)); break;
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

FunctionDef parse_function(std::string_view bytes) {
  FunctionDef function;
  std::map<std::string_view, std::string_view> returned;
  for_each_field(bytes, [&](const Field& field) {
    switch (field.number) {
      case 1: parse_signature(field.bytes(), function); break;
      case 3: function.nodes.push_back(parse_node(field.bytes())); break;
      case 4: returned[text_field(field.bytes(), 1)] = text_field(field.bytes(), 2); break;
      case 6: function.effects.push_back(text_field(field.bytes(), 2)); break;
      default: break;
    }
  });
  for (const std::string_view output : function.outputs)
    function.results.push_back(returned[output]);
  // A map is stored in no fixed order.
  std::ranges::sort(function.effects);
  return function;
}

void parse_graph_field(const Field& field, GraphDef& graph) {
  if (field.number == 1) graph.nodes.push_back(parse_node(field.bytes()));
  if (field.number != 2 && field.number != 4) return;
  for_each_field(field.bytes(), [&](const Field& inner) {
    if (inner.number != 1) return;
    if (field.number == 2) graph.functions.push_back(parse_function(inner.bytes()));
    if (field.number == 4) graph.producer = inner.integer();
  });
}

}  // namespace

const AttrDef* find_attribute(const std::vector<AttrDef>& attributes, std::string_view name) {
  const auto found = std::ranges::find(attributes, name, &AttrDef::name);
  return found == attributes.end() ? nullptr : &*found;
}

ShapeDef parse_shape(std::string_view bytes) {
  Ints dims;
  bool has_rank = true;
  for_each_field(bytes, [&](const Field& field) {
    if (field.number == 3) has_rank = field.integer() == 0;
    if (field.number != 2) return;
    int64_t& size = dims.emplace_back();
    for_each_field(field.bytes(), [&](const Field& inner) {
      if (inner.number == 1) size = inner.integer();
    });
  });
  return has_rank ? ShapeDef(std::move(dims)) : std::nullopt;
}

GraphDef read_graph(std::string_view bytes, std::string_view subject) {
  GraphDef graph;
  bool inside_field = false;
  bool is_cut = false;
  try {
    for_each_field(bytes, [&](const Field& field) {
      inside_field = true;
      parse_graph_field(field, graph);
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
