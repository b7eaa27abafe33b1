#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "ir/checks/verifier.h"
#include "ir/limits.h"
#include "ir/model/interface.h"
#include "ir/text/constants.h"
#include "ir/text/migration.h"
#include "ir/text/names.h"
#include "ir/text/scanner.h"
#include "ir/text/text.h"
#include "support/spelling.h"

namespace brz {
namespace {

/// A constant's elements, which can be read only once its type is known.
struct Literal {
  std::vector<std::string_view> numbers;
  std::optional<std::string> hex;
  std::optional<int64_t> offset;
};

class Parser {
 public:
  Parser(std::string_view text, const ParseOptions& options) : in_(text), options_(options) {}

  std::unique_ptr<Graph> parse() {
    const Node* suspect = nullptr;
    try {
      parse_graph();
      verify(*graph_, suspect);
    } catch (const Error& error) {
      const auto start = std::ranges::find(starts_, suspect, &Start::first);
      if (start != starts_.end()) in_.blame(start->second);
      throw error.within(in_.location());
    }
    for (const auto& [symbol, value] : options_.sizes) {
      if (!fixed_.contains(symbol)) fail_invalid("no input has a size named '{}'", symbol);
    }
    fetch();
    return std::move(graph_);
  }

  Size parse_lone_size() {
    Size size = parse_size();
    if (!in_.at_end()) in_.fail_expected("the end of the size");
    return size;
  }

 private:
  /// Counts regions and parentheses, so that no text can overflow the stack.
  class Nested {
   public:
    explicit Nested(int& depth) : depth_(depth) {
      if (++depth > kMaxRegionDepth) fail_unsupported("nested more than {} deep", kMaxRegionDepth);
    }
    Nested(const Nested&) = delete;
    Nested& operator=(const Nested&) = delete;
    ~Nested() { --depth_; }

   private:
    int& depth_;
  };

  template <class Item>
  void parse_list(char open, char close, const Item& item) {
    in_.expect(open);
    while (!in_.accept(close)) {
      item();
      if (in_.peek() != close && !in_.accept(','))
        in_.fail_expected(fmt::format("',' or '{}'", close));
    }
  }

  void parse_graph() {
    in_.expect_word("bir");
    version_ = in_.integer();
    if (version_ < 1 || version_ > kTextFormatVersion) {
      fail_unsupported("this is version {} of the text form, but this Braze reads up to {}",
                       version_, kTextFormatVersion);
    }
    if (in_.accept_word("weights")) {
      const std::string name = in_.string();
      if (!options_.open_weights)
        fail_invalid("the weights are in {}, so the text must be read from a file beside that",
                     quote(name));
      weights_ = options_.open_weights(name);
    }
    while (in_.accept_word("colocate")) {
      std::string first = in_.name();
      graph_->colocations.emplace_back(std::move(first), in_.name());
    }
    in_.expect_word("graph");
    parse_parameters(true);
    in_.expect('{');
    while (!in_.accept_word("return")) parse_node("return");
    while (in_.peek() == '%') {
      std::string name = parse_value_name();
      const Value value = lookup(name);
      const Role role = parse_role(name);
      graph_->add_output(role == Role::tensor && in_.accept_word("as") ? in_.name() : name, value,
                         role);
      if (!in_.accept(',')) break;
    }
    in_.expect('}');
    if (!in_.at_end()) in_.fail_expected("the end of the text");
  }

  /// Reads a role such as `variable("w")`, if one is next, and then replaces `name` by the role's.
  Role parse_role(std::string& name) {
    for (const Role role : {Role::presence, Role::elements, Role::layout, Role::keys,
                            Role::variable, Role::variable_is_set}) {
      if (!in_.accept_word(to_string(role))) continue;
      in_.expect('(');
      name = in_.name();
      in_.expect(')');
      return role;
    }
    if (!in_.accept_word(to_string(Role::entropy))) return Role::tensor;
    name = to_string(Role::entropy);
    return Role::entropy;
  }

  void fetch() {
    if (options_.fetches.empty()) return;
    const std::vector<PortParts> outputs =
        group_by_role(graph_->output_names, graph_->output_roles);
    select_outputs(*graph_, options_.fetches, [&](const std::string& name) {
      if (values_.contains(name)) return values_[name];
      std::vector<std::string_view> names(scope_.begin(), scope_.end());
      for (const PortParts& output : outputs) names.push_back(output.name);
      fail_invalid("there is no value '{}'{}\n  the outputs are {}", name,
                   spelling_hint(name, names),
                   join(outputs, ", ", [](const PortParts& each) { return quote(each.name); }));
    });
  }

  std::string parse_value_name() {
    in_.expect('%');
    return in_.name();
  }

  Value lookup(const std::string& name) const {
    const auto found = values_.find(name);
    if (found == values_.end()) fail_invalid("%{} is not defined here", name);
    return found->second;
  }

  void define(const std::string& name, Value value) {
    if (!values_.emplace(name, value).second) fail_invalid("%{} is defined twice", name);
    scope_.push_back(name);
  }

  Size parse_factor() {
    const Nested nested(depth_);
    if (in_.accept('-')) return -parse_factor();
    if (in_.accept('(')) {
      Size inner = parse_size();
      in_.expect(')');
      return inner;
    }
    if (in_.peek() >= '0' && in_.peek() <= '9') return in_.integer();
    if (in_.peek() != '"' && !starts_identifier(in_.peek())) in_.fail_expected("a size");
    const std::string name = in_.name();
    if (in_.peek() == '(') return parse_call(name);
    if (const auto fixed = options_.sizes.find(name);
        fixed != options_.sizes.end() && (reading_inputs_ || fixed_.contains(name))) {
      fixed_.insert(name);
      return fixed->second;
    }
    return Size::symbol(name);
  }

  Size parse_call(const std::string& function) {
    const std::map<std::string, Size (*)(const Size&, const Size&)> functions = {
        {"min", min}, {"max", max}, {"broadcast", broadcast_size}};
    if (!functions.contains(function)) {
      fail_invalid("sizes have the functions min, max and broadcast, but no '{}'", function);
    }
    std::optional<Size> result;
    parse_list('(', ')', [&] {
      const Size next = parse_size();
      result = result ? functions.at(function)(*result, next) : next;
    });
    if (!result) fail_invalid("{} needs an operand", function);
    return *result;
  }

  Size parse_product() {
    Size product = parse_factor();
    while (true) {
      if (in_.accept('*')) {
        product *= parse_factor();
      } else if (in_.accept('/')) {
        product = floor_div(product, parse_factor());
      } else if (in_.accept('%')) {
        product = mod(product, parse_factor());
      } else {
        return product;
      }
    }
  }

  Size parse_size() {
    Size sum = parse_product();
    while (in_.peek() == '+' || in_.peek() == '-') {
      in_.accept('+');
      sum += in_.accept('-') ? -parse_product() : parse_product();
    }
    return sum;
  }

  Shape parse_sizes() {
    Shape sizes;
    parse_list('[', ']', [&] { sizes.push_back(parse_size()); });
    return sizes;
  }

  Type parse_type() {
    const std::string_view name = in_.word();
    const std::optional<DType> dtype = parse_dtype(name);
    if (!dtype) fail_invalid("'{}' is not an element type: {}", name, join(kArithmeticDTypes));
    return {*dtype, parse_sizes()};
  }

  /// The sizes of `type` that are symbols not met before, and so are defined here.
  void claim_new_symbols(const Type& type, std::vector<std::string>& defines) {
    for (const Size& size : type.shape) {
      const std::string* symbol = size.as_symbol();
      if (symbol != nullptr && graph_->reserve_symbol(*symbol)) defines.push_back(*symbol);
    }
  }

  void parse_annotations(Origin& origin, std::vector<std::string>* defines) {
    while (true) {
      if (in_.accept_word("on")) {
        in_.expect('(');
        std::string name(in_.word());
        if (in_.accept(':')) name += fmt::format(":{}", in_.integer());
        const std::optional<Device> device = parse_device(name);
        if (!device) fail_invalid("'{}' is not a device: cpu, cuda or cuda:N", name);
        origin.device = *device;
        in_.expect(')');
      } else if (in_.accept_word("group")) {
        parse_list('(', ')', [&] { origin.group = in_.name(); });
      } else if (defines != nullptr && in_.accept_word("from")) {
        origin.sources.clear();
        parse_list('(', ')', [&] { origin.sources.push_back(in_.name()); });
      } else if (defines != nullptr && in_.accept_word("defines")) {
        parse_list('(', ')', [&] { defines->push_back(in_.name()); });
      } else {
        return;
      }
    }
  }

  void parse_parameters(bool inputs) {
    reading_inputs_ = inputs;
    parse_list('(', ')', [&] {
      const size_t start = in_.position();
      const std::string name = parse_value_name();
      in_.expect(':');
      const Type type = parse_type();
      std::string input_name = name;
      const Role role = inputs ? parse_role(input_name) : Role::tensor;
      graph_->origin = {};
      parse_annotations(graph_->origin, nullptr);
      std::vector<std::string> defines;
      if (!inputs) claim_new_symbols(type, defines);
      const Value parameter =
          inputs ? graph_->add_input(input_name, type, role) : graph_->add_parameter(type, defines);
      in_.blame(start);
      define(name, parameter);
      starts_.emplace_back(parameter.node, start);
    });
    reading_inputs_ = false;
  }

  void parse_region(Region& region) {
    const Nested nested(depth_);
    const Graph::Insertion insertion(*graph_, region);
    const size_t outer_names = scope_.size();
    if (in_.peek() == '(') parse_parameters(false);
    in_.expect('{');
    while (!in_.accept_word("yield")) parse_node("yield");
    while (in_.peek() == '%') {
      region.results.push_back(lookup(parse_value_name()));
      if (!in_.accept(',')) break;
    }
    in_.expect('}');
    for (; scope_.size() > outer_names; scope_.pop_back()) values_.erase(scope_.back());
  }

  void parse_numbers(Literal& literal) {
    const Nested nested(depth_);
    if (in_.peek() == '[') {
      parse_list('[', ']', [&] { parse_numbers(literal); });
    } else {
      literal.numbers.push_back(in_.number());
    }
  }

  Literal parse_literal() {
    Literal literal;
    if (in_.accept_word("elided")) fail_invalid("this constant was left out of the text");
    if (in_.accept_word("stored")) {
      if (!options_.find_stored && !weights_)
        fail_invalid("this constant is stored, but the text names no weights");
      literal.offset = in_.integer();
    } else if (in_.accept_word("bytes")) {
      literal.hex = in_.string();
    } else {
      parse_numbers(literal);
    }
    return literal;
  }

  float parse_real() {
    return static_cast<float>(tensor_from_numbers({DType::f32, {}}, {in_.number()}).double_at(0));
  }

  Op parse_op_name() {
    const std::string_view name = in_.word();
    const std::optional<Op> op = parse_op(name);
    if (op && op != Op::parameter) return *op;
    std::vector<std::string_view> names;
    for (int i = 0; i < kOpCount; ++i) {
      if (const auto each = static_cast<Op>(i); each != Op::parameter)
        names.push_back(to_string(each));
    }
    fail_invalid("there is no op '{}'{}", name, spelling_hint(name, names));
  }

  Attribute parse_attribute(Op op) {
    const std::string_view name = in_.word();
    const std::vector<AttributeSpec>& specs = attributes_in_version(op, version_);
    const auto spec = std::ranges::find(specs, name, &AttributeSpec::name);
    if (spec == specs.end()) {
      fail_invalid(
          "{} has no attribute '{}'{}{}", op, name, specs.empty() ? "" : ", only ",
          join(specs, ", ", [](const AttributeSpec& each) { return std::string(each.name); }));
    }
    in_.expect('=');
    switch (spec->kind) {
      case AttributeKind::integer: return {spec->name, in_.integer()};
      case AttributeKind::real: return {spec->name, parse_real()};
      case AttributeKind::sizes: return {spec->name, parse_sizes()};
      case AttributeKind::text: return {spec->name, in_.string()};
      case AttributeKind::op: return {spec->name, parse_op_name()};
      default:
        Ints values;
        parse_list('[', ']', [&] { values.push_back(in_.integer()); });
        return {spec->name, std::move(values)};
    }
  }

  /// Gives the node its attributes in the order of its op's declaration, defaults included.
  static void complete_attributes(Node& node) {
    Attributes ordered;
    size_t given = 0;
    for (const AttributeSpec& spec : info(node.op).attributes) {
      if (const AttributeValue* value = node.find_attribute(spec.name)) {
        ordered.push_back({spec.name, *value});
        ++given;
      } else if (auto usual = default_attribute(node, spec.name)) {
        ordered.push_back({spec.name, std::move(*usual)});
      }
    }
    if (given != node.attributes.size()) fail_invalid("an attribute is given twice");
    node.attributes = std::move(ordered);
  }

  void parse_arguments(Node& node) {
    Literal literal;
    if (node.op == Op::constant) {
      in_.expect('(');
      literal = parse_literal();
      in_.expect(')');
    } else {
      parse_list('(', ')', [&] {
        if (in_.peek() == '%') {
          node.operands.push_back(lookup(parse_value_name()));
        } else {
          node.attributes.push_back(parse_attribute(node.op));
        }
      });
    }
    if (in_.accept(':')) {
      node.types.push_back(parse_type());
      while (in_.accept(',')) node.types.push_back(parse_type());
    }
    if (node.op != Op::constant) return;
    if (node.types.size() != 1) fail_invalid("a constant needs its type");
    node.attributes.push_back({"value", tensor_of(literal, node.type())});
  }

  Tensor tensor_of(const Literal& literal, const Type& type) const {
    if (literal.hex) return tensor_from_hex(type, *literal.hex);
    if (!literal.offset) return tensor_from_numbers(type, literal.numbers);
    if (!is_static(type.shape)) fail_invalid("a constant cannot be {}", type);
    if (weights_) return weights_->at(*literal.offset, type.dtype, to_dims(type.shape));
    return options_.find_stored(*literal.offset, type.dtype, to_dims(type.shape));
  }

  void parse_node(std::string_view terminator) {
    const size_t start = in_.position();
    nodes_.spend();
    if (in_.peek() == '}' || in_.at_end())
      in_.fail_expected(fmt::format("a node or '{}'", terminator));
    std::vector<std::string> names;
    if (in_.peek() == '%') {
      names.push_back(parse_value_name());
      while (in_.accept(',')) names.push_back(parse_value_name());
      in_.expect('=');
    }
    Node node{parse_op_name()};
    parse_arguments(node);
    Origin origin;
    if (!names.empty() && names.front().find_first_not_of("0123456789") != std::string::npos) {
      origin.sources = {names.front()};
    }
    parse_annotations(origin, &node.defines);
    const bool closed = info(node.op).regions > 0 && !has_trait(node.op, Trait::control_flow);
    if (has_trait(node.op, Trait::defines_sizes) && !closed) {
      for (const std::string& symbol : node.defines) graph_->reserve_symbol(symbol);
      for (const Type& type : node.types) claim_new_symbols(type, node.defines);
    }
    node.regions.resize(info(node.op).regions);
    for (Region& region : node.regions) parse_region(region);

    in_.blame(start);
    migrate(node, version_);
    graph_->origin = std::move(origin);
    starts_.emplace_back(&add_node(std::move(node), names), start);
  }

  const Node& add_node(Node node, const std::vector<std::string>& names) {
    complete_attributes(node);
    const std::vector<Type> written = node.types;
    if (written.empty() && has_trait(node.op, Trait::control_flow)) {
      const bool is_loop = node.op == Op::loop;
      const Values& values = is_loop ? node.operands : node.regions.front().results;
      for (size_t i = is_loop ? 1 : 0; i < values.size(); ++i)
        node.types.push_back(values[i].type());
    }
    const Node& added = graph_->add(std::move(node));
    if (!written.empty() && written != added.types) {
      fail_invalid("{} gives {}, not {}", added.op, join(added.types), join(written));
    }
    std::vector<std::string> symbols;
    for (const Type& type : written) {
      for (const Size& size : type.shape) collect_symbols(size, symbols);
    }
    for (const std::string& symbol : symbols) {
      if (graph_->reserve_symbol(symbol)) fail_invalid("the size '{}' is not defined", symbol);
    }
    if (!names.empty() && names.size() != added.types.size()) {
      fail_invalid("{} has {} results, not {}", added.op, added.types.size(), names.size());
    }
    for (int i = 0; i < std::ssize(names); ++i) define(names[i], added.result(i));
    return added;
  }

  using Start = std::pair<const Node*, size_t>;

  Scanner in_;
  int64_t version_ = kTextFormatVersion;
  std::vector<Start> starts_;  // in the text, for the verifier's errors
  const ParseOptions& options_;
  std::unique_ptr<Graph> graph_ = std::make_unique<Graph>();
  std::unordered_map<std::string, Value> values_;
  std::vector<std::string> scope_;  // the names of `values_`, in order
  std::unordered_set<std::string> fixed_;
  std::optional<Weights> weights_;
  NodeBudget nodes_;
  bool reading_inputs_ = false;
  int depth_ = 0;
};

}  // namespace

bool looks_like_text_graph(std::string_view text) { return Scanner(text).accept_word("bir"); }

std::unique_ptr<Graph> parse_graph(std::string_view text, const ParseOptions& options) {
  std::unique_ptr<Graph> graph = Parser(text, options).parse();
  graph->origin = {};
  return graph;
}

Size parse_size(std::string_view text) { return Parser(text, {}).parse_lone_size(); }

}  // namespace brz
