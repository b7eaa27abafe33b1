#include <unordered_map>
#include <unordered_set>

#include "ir/text/constants.h"
#include "ir/text/names.h"
#include "ir/text/text.h"

namespace brz {
namespace {

Values parameters_of(const Region& region) {
  Values values;
  for (const auto& parameter : region.parameters) values.push_back(parameter->result());
  return values;
}

std::string device_text(const Origin& origin) {
  return origin.device == Device{} ? "" : to_string(origin.device);
}

/// The earliest version of the text form that has the node's op and attributes.
int first_version_with(const Node& node) {
  switch (node.op) {
    case Op::check: return node.attributes.size() > 1 ? 3 : 1;
    case Op::image_decode:
    case Op::string_cast: return node.attributes.empty() ? 1 : 3;
    case Op::tree_ensemble:
    case Op::append:
    case Op::weight_gradient:
    case Op::attention_gradient:
    case Op::host_call:
    case Op::string_tokenize:
    case Op::string_lookup:
    case Op::string_bytes:
    case Op::string_from_bytes:
    case Op::string_map:
    case Op::string_replace:
    case Op::string_hash:
    case Op::string_join:
    case Op::string_format:
    case Op::string_features:
    case Op::string_print: return 3;
    default: return has_trait(node.op, Trait::composite) ? 2 : 1;
  }
}

class Printer {
 public:
  explicit Printer(const PrintOptions& options) : options_(options) {}

  std::string print(const Graph& graph) {
    for (const auto& [first, second] : graph.colocations) {
      text_ += fmt::format("colocate {} {}\n", quote(first), quote(second));
    }
    for (size_t i = 0; i < graph.input_names.size(); ++i) {
      if (graph.input_roles[i] != Role::tensor) continue;
      taken_.insert(graph.input_names[i]);
      names_[graph.body.parameters[i]->result()] = quote_if_needed(graph.input_names[i]);
    }
    text_ += "graph";
    print_parameters(graph.body,
                     [&](size_t i) { print_role(graph.input_roles[i], graph.input_names[i]); });
    text_ += " {\n";
    if (TextLine* line = add_line("graph"))
      line->parameters = mentions(parameters_of(graph.body), graph.input_names);
    print_nodes(graph.body, 1);
    if (TextLine* line = add_line("return"))
      line->operands = mentions(graph.body.results, graph.output_names);
    add_line("}");
    text_ += "  return";
    for (size_t i = 0; i < graph.output_names.size(); ++i) {
      const Value result = graph.body.results[i];
      text_ += fmt::format("{} {}", i == 0 ? "" : ",", reference(result));
      const std::string& name = graph.output_names[i];
      const Role role = graph.output_roles[i];
      if (role == Role::tensor && names_[result] != quote_if_needed(name)) {
        text_ += " as " + quote(name);
      }
      print_role(role, name);
    }
    const bool names_file = has_stored_ && !options_.weights_file.empty();
    if (options_.lines != nullptr) {
      options_.lines->insert(options_.lines->begin(),
                             graph.colocations.size() + (names_file ? 2 : 1), {});
    }
    return fmt::format("bir {}\n{}{}\n}}\n", version_,
                       names_file ? fmt::format("weights {}\n", quote(options_.weights_file)) : "",
                       text_);
  }

 private:
  std::string reference(Value value) {
    const auto found = names_.find(value);
    return found != names_.end() ? "%" + found->second : "%<undefined>";
  }

  std::string references(const Values& values) {
    return join(values, ", ", [&](Value value) { return reference(value); });
  }

  TextLine* add_line(std::string_view op) const {
    return options_.lines != nullptr ? &options_.lines->emplace_back(std::string(op)) : nullptr;
  }

  std::vector<TextLine::Mention> mentions(const Values& values,
                                          std::span<const std::string> ports = {}) {
    std::vector<TextLine::Mention> all;
    for (const Value value : values) {
      all.push_back({reference(value), to_string(value.type()),
                     ports.empty() ? "" : ports[all.size()], device_text(value.node->origin)});
    }
    return all;
  }

  void number(Value value) {
    while (taken_.contains(std::to_string(next_number_))) ++next_number_;
    names_.try_emplace(value, std::to_string(next_number_++));
  }

  /// A node with one source is named after it where it can be, which makes `from` needless.
  bool name_results(const Node& node) {
    const std::vector<std::string>& sources = node.origin.sources;
    const bool named = sources.size() == 1 && !node.types.empty() && is_identifier(sources[0]) &&
                       taken_.insert(sources[0]).second;
    if (named) names_[node.result()] = sources[0];
    for (int i = named ? 1 : 0; i < std::ssize(node.types); ++i) number(node.result(i));
    return named;
  }

  void print_placement(const Origin& origin) {
    if (origin.device != Device{}) text_ += fmt::format(" on({})", to_string(origin.device));
    if (!origin.group.empty()) text_ += fmt::format(" group({})", quote(origin.group));
  }

  void print_role(Role role, const std::string& name) {
    if (role == Role::tensor) return;
    if (role == Role::keys) version_ = 3;
    text_ += fmt::format(" {}", to_string(role));
    if (role != Role::entropy) text_ += fmt::format("({})", quote(name));
  }

  void print_parameters(const Region& region, const std::function<void(size_t)>& annotate = {}) {
    text_ += '(';
    for (size_t i = 0; i < region.parameters.size(); ++i) {
      const auto& parameter = region.parameters[i];
      if (!names_.contains(parameter->result())) number(parameter->result());
      if (i > 0) text_ += ", ";
      text_ += fmt::format("{}: {}", reference(parameter->result()), parameter->type());
      if (annotate) annotate(i);
      print_placement(parameter->origin);
    }
    text_ += ')';
  }

  std::string attribute_text(const Attribute& attribute) {
    const AttributeValue& value = attribute.value;
    if (const auto* tensor = std::get_if<Tensor>(&value)) {
      if (const auto offset = options_.store ? options_.store(*tensor) : std::nullopt) {
        has_stored_ = true;
        return fmt::format("stored {}", *offset);
      }
      return tensor->bytes() > options_.max_constant_bytes ? "elided" : constant_text(*tensor);
    }
    std::string text;
    if (const auto* integer = std::get_if<int64_t>(&value)) text = std::to_string(*integer);
    if (const auto* real = std::get_if<float>(&value)) text = fmt::format("{}", *real);
    if (const auto* list = std::get_if<Ints>(&value)) text = fmt::format("[{}]", join(*list));
    if (const auto* list = std::get_if<Shape>(&value)) text = fmt::format("[{}]", join(*list));
    if (const auto* words = std::get_if<std::string>(&value)) text = quote(*words);
    if (const auto* op = std::get_if<Op>(&value)) text = to_string(*op);
    return fmt::format("{} = {}", attribute.name, text);
  }

  void print_node(const Node& node, int depth) {
    const std::string indent(2 * static_cast<size_t>(depth), ' ');
    const bool named = name_results(node);
    version_ = std::max(version_, first_version_with(node));
    text_ += indent;
    if (!node.types.empty()) text_ += references(node.results()) + " = ";
    std::string attributes;
    for (const AttributeSpec& spec : info(node.op).attributes) {
      const AttributeValue* value = node.find_attribute(spec.name);
      if (value == nullptr || default_attribute(node, spec.name) == *value) continue;
      attributes += (attributes.empty() ? "" : ", ") + attribute_text({spec.name, *value});
    }
    text_ += fmt::format("{}({}{}{})", node.op, references(node.operands),
                         node.operands.empty() || attributes.empty() ? "" : ", ", attributes);
    if (!node.types.empty()) text_ += " : " + join(node.types);
    if (!node.defines.empty())
      text_ += fmt::format(" defines({})", join(node.defines, ", ", quote_if_needed));
    if (TextLine* line = add_line(to_string(node.op))) {
      line->results = mentions(node.results());
      line->operands = mentions(node.operands);
      line->attributes = std::move(attributes);
      line->device = device_text(node.origin);
      line->notes = fmt::format("{} {}", join(node.defines), node.origin.group);
      line->sources = node.origin.sources;
      line->because = node.text("because");
      line->runs_once = node.integer("once") != 0;
    }
    if (!named && !node.origin.sources.empty()) {
      text_ += fmt::format(" from({})", join(node.origin.sources, ", ", quote));
    }
    print_placement(node.origin);
    for (const Region& region : node.regions) {
      if (!region.parameters.empty()) {
        text_ += ' ';
        print_parameters(region);
      }
      text_ += " {\n";
      if (options_.lines != nullptr) {
        options_.lines->back().opens_region = true;
        options_.lines->back().parameters = mentions(parameters_of(region));
      }
      print_nodes(region, depth + 1);
      if (TextLine* line = add_line("yield")) line->operands = mentions(region.results);
      add_line("}");
      text_ += fmt::format("{0}  yield{1}{2}\n{0}}}", indent, region.results.empty() ? "" : " ",
                           references(region.results));
    }
    text_ += '\n';
  }

  void print_nodes(const Region& region, int depth) {
    for (const auto& node : region.nodes) print_node(*node, depth);
  }

  const PrintOptions& options_;
  std::string text_;
  std::unordered_map<Value, std::string> names_;
  std::unordered_set<std::string> taken_;
  int64_t next_number_ = 0;
  bool has_stored_ = false;
  int version_ = 1;  // the earliest that can say all of it, so that more releases read the text
};

}  // namespace

std::string to_text(const Graph& graph, const PrintOptions& options) {
  return Printer(options).print(graph);
}

}  // namespace brz
