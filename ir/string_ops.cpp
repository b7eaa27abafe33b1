// The type rules and the builders of the ops that read texts and image files.
#include "ir/string_ops.h"

#include <algorithm>
#include <array>

#include "ir/builder.h"
#include "ir/checks/type_rules.h"
#include "ir/strings.h"

namespace brz {
namespace {

const Type& texts_operand(const Node& node, size_t index) {
  const Type& type = node.operands[index].type();
  if (type.dtype != DType::string) fail_invalid("{} takes strings, not {}", node.op, type);
  return type;
}

Shape defined_sizes(const Node& node, size_t count) {
  if (node.defines.size() != count) {
    fail_invalid("the number of sizes that {} defines is {}, not {}", node.op, count,
                 node.defines.size());
  }
  Shape sizes;
  for (const std::string& symbol : node.defines) sizes.push_back(Size::symbol(symbol));
  return sizes;
}

void check_lengths(const Node& node, std::string_view text) {
  int64_t left = std::ssize(node.text(text));
  for (const int64_t length : node.integers("lengths"))
    left = length >= 0 && length <= left ? left - length : -1;
  if (left != 0) fail_invalid("the lengths do not add up to that of the {}", text);
}

void expect_integers(const Node& node, size_t index) {
  const Type& type = node.operands[index].type();
  if (type.dtype != DType::i64) fail_invalid("{} takes i64 positions, not {}", node.op, type);
}

const Type& bytes_operand(const Node& node) {
  const Type& type = node.operands[0].type();
  if (type.dtype != DType::u8 || type.rank() != 1)
    fail_invalid("{} takes a vector of u8, not {}", node.op, type);
  return type;
}

/// The types of the values that a feature may hold, by the number of their field less one.
constexpr std::array kFeatureDTypes = {DType::string, DType::f32, DType::i64};

}  // namespace

rules::Types rules::string_constant(const Node& node, Requirements& needs) {
  const Type type = declared(node, needs).front();
  const Ints& lengths = node.integers("lengths");
  if (type.dtype != DType::string || !is_static(type.shape) ||
      element_count(type.shape) != std::ssize(lengths)) {
    fail_invalid("{} texts do not make {}", lengths.size(), type);
  }
  check_lengths(node, "value");
  return {type};
}

rules::Types rules::string_concat(const Node& node, Requirements& needs) {
  texts_operand(node, 0);
  return same(node, needs);
}

rules::Types rules::string_split(const Node& node, Requirements& /*needs*/) {
  Type parts = texts_operand(node, 0);
  const Type counts = {DType::i64, parts.shape};
  parts.shape.push_back(defined_sizes(node, 1).front());
  return {parts, counts};
}

rules::Types rules::string_normalize(const Node& node, Requirements& /*needs*/) {
  if (texts_operand(node, 0).rank() != 1 || texts_operand(node, 1).rank() != 1) {
    fail_invalid("string_normalize takes vectors");
  }
  const std::string& letters = node.text("letters");
  if (letters != "keep" && letters != "lower" && letters != "upper") {
    fail_invalid("'letters' is '{}', but must be keep, lower or upper", letters);
  }
  return {{DType::string, defined_sizes(node, 1)}};
}

rules::Types rules::string_match(const Node& node, Requirements& /*needs*/) {
  return {{DType::boolean, texts_operand(node, 0).shape}};
}

rules::Types rules::string_tokenize(const Node& node, Requirements& needs) {
  check_lengths(node, "patterns");
  if (node.integer("separates") == 0 && node.integers("lengths").size() != 1)
    fail_invalid("tokens match one pattern");
  return string_split(node, needs);
}

rules::Types rules::string_lookup(const Node& node, Requirements& /*needs*/) {
  const Ints& ends = node.integers("ends");
  if (ends.empty() || ends.front() < 0 || !std::ranges::is_sorted(ends) ||
      ends.back() != std::ssize(node.text("value")))
    fail_invalid("'ends' must ascend to the length of the value");
  return {{DType::i64, texts_operand(node, 0).shape}};
}

rules::Types rules::string_cast(const Node& node, Requirements& needs) {
  const Type& from = node.operands[0].type();
  const DType to = declared(node, needs).front().dtype;
  if (std::max(from.dtype, to) != DType::string || is_storage(std::min(from.dtype, to))) {
    fail_invalid("string_cast does not turn {} into {}", from.dtype, to);
  }
  return {{to, from.shape}};
}

rules::Types rules::string_bytes(const Node& node, Requirements& /*needs*/) {
  return {{DType::u8, defined_sizes(node, 1)}, {DType::i64, texts_operand(node, 0).shape}};
}

rules::Types rules::string_from_bytes(const Node& node, Requirements& /*needs*/) {
  bytes_operand(node);
  expect_integers(node, 1);
  const Type& starts = node.operands[1].type();
  if (node.operands[2].type() != starts)
    fail_invalid("the starts are {}, but the lengths {}", starts, node.operands[2].type());
  return {{DType::string, starts.shape}};
}

rules::Types rules::string_map(const Node& node, Requirements& /*needs*/) {
  return {texts_operand(node, 0)};
}

rules::Types rules::string_replace(const Node& node, Requirements& /*needs*/) {
  return {texts_operand(node, 0)};
}

rules::Types rules::string_hash(const Node& node, Requirements& /*needs*/) {
  const size_t words = node.text("how") == "sip" ? 2 : 0;
  if (node.integers("key").size() != words)
    fail_invalid("the key has {} numbers, but must have {}", node.integers("key").size(), words);
  return {{DType::u64, texts_operand(node, 0).shape}};
}

rules::Types rules::string_join(const Node& node, Requirements& /*needs*/) {
  texts_operand(node, 0);
  expect_integers(node, 1);
  return {{DType::string, node.operands[1].shape()}};
}

rules::Types rules::string_format(const Node& node, Requirements& /*needs*/) {
  constexpr int64_t kMostLetters = 1 << 16;
  const Type& type = node.operands[0].type();
  if (is_narrow(type.dtype)) fail_invalid("string_format does not take {}", type);
  if (node.text("how") == "edges" || node.text("how") == "first") return {{DType::string, {}}};
  if (node.integer("width") < 0 ||
      std::max(node.integer("width"), node.integer("count")) > kMostLetters)
    fail_invalid("a width or a count of digits must be between 0 and {}", kMostLetters);
  return {{DType::string, type.shape}};
}

rules::Types rules::string_features(const Node& node, Requirements& /*needs*/) {
  const Type& examples = texts_operand(node, 0);
  const Ints& kinds = node.integers("kinds");
  check_lengths(node, "names");
  if (examples.rank() != 1) fail_invalid("string_features takes a vector, not {}", examples);
  if (kinds.empty() || kinds.size() != node.integers("lengths").size() ||
      std::ranges::min(kinds) < 1 || std::ranges::max(kinds) > std::ssize(kFeatureDTypes))
    fail_invalid("'kinds' must have 1, 2 or 3 for each name");
  const bool has_steps = node.integer("has_steps") != 0;
  const Shape sizes = defined_sizes(node, kinds.size() * (has_steps ? 2 : 1));
  auto size = sizes.begin();
  Types types;
  for (const int64_t kind : kinds) {
    types.push_back({kFeatureDTypes[kind - 1], {*size++}});
    if (has_steps) types.push_back({DType::i64, {*size++}});
    types.push_back({DType::i64, examples.shape});
  }
  return types;
}

rules::Types rules::string_print(const Node& node, Requirements& /*needs*/) {
  const Type order = {DType::boolean, {}};
  if (node.operands[0].type() != order || texts_operand(node, 1).rank() != 0)
    fail_invalid("string_print takes a bool and a text, both scalars");
  return {order};
}

rules::Types rules::image_decode(const Node& node, Requirements& /*needs*/) {
  bytes_operand(node);
  if (node.text("frames").empty()) {
    if (!node.attributes.empty()) fail_invalid("its other attributes need 'frames'");
    Shape shape = defined_sizes(node, 2);
    shape.emplace_back(3);
    return {{DType::u8, shape}};
  }
  const int64_t channels = node.integer("channels");
  if (channels < 0 || channels == 2 || channels > 4)
    fail_invalid("'channels' is {}, but must be 0, 1, 3 or 4", channels);
  const int64_t shrink = node.integer("shrink");
  if (shrink < 0 || shrink > 3) fail_invalid("'shrink' is {}, but must be from 0 to 3", shrink);
  Shape shape = defined_sizes(node, 4);
  if (channels != 0) shape.back() = channels;
  return {{parse_dtype(node.text("samples")).value_or(DType::u8), shape}};
}

Value string_constant(Graph& graph, const Tensor& texts) {
  std::string value;
  Ints lengths;
  for (int64_t i = 0; i < texts.count(); ++i) {
    value += text_at(texts, i);
    lengths.push_back(std::ssize(text_at(texts, i)));
  }
  Attributes attributes = {{"value", std::move(value)}, {"lengths", std::move(lengths)}};
  return graph.add({Op::string_constant, {}, std::move(attributes), {texts.type()}}).result();
}

Value string_concat(Value a, Value b) {
  const Shape shape = broadcast_shapes(a.shape(), b.shape());
  return add_opaque(Op::string_concat, {broadcast_to(a, shape), broadcast_to(b, shape)}).result();
}

Values string_split(Value x, std::string delimiter, int64_t limit) {
  Attributes attributes = {{"delimiter", std::move(delimiter)}, {"limit", limit}};
  return add_opaque(Op::string_split, {x}, std::move(attributes), {"parts"}).results();
}

Value string_normalize(Value x, Value stop_words, std::string letters, bool exact) {
  Attributes attributes = {{"letters", std::move(letters)}, {"exact", int64_t{exact}}};
  return add_opaque(Op::string_normalize, {x, stop_words}, std::move(attributes), {"words"})
      .result();
}

Value string_match(Value x, std::string pattern) {
  return add_opaque(Op::string_match, {x}, {{"pattern", std::move(pattern)}}).result();
}

Values string_tokenize(Value x, const std::vector<std::string_view>& patterns, bool separates,
                       int64_t fewest) {
  Ints lengths;
  for (const std::string_view pattern : patterns) lengths.push_back(std::ssize(pattern));
  Attributes attributes = {{"patterns", join(patterns, "")},
                           {"lengths", std::move(lengths)},
                           {"separates", int64_t{separates}},
                           {"fewest", fewest}};
  return add_opaque(Op::string_tokenize, {x}, std::move(attributes), {"tokens"}).results();
}

Value string_lookup(Value x, const std::vector<std::string>& keys) {
  std::string value;
  Ints ends;
  for (const std::string& key : keys) ends.push_back(std::ssize(value += key));
  return add_opaque(Op::string_lookup, {x},
                    {{"value", std::move(value)}, {"ends", std::move(ends)}})
      .result();
}

Value string_cast(Value x, DType dtype, bool strict) {
  return x.graph()
      .add({Op::string_cast, {x}, with_flag({}, "strict", strict), {{dtype, x.shape()}}})
      .result();
}

Values string_bytes(Value x) { return add_opaque(Op::string_bytes, {x}, {}, {"bytes"}).results(); }

Value string_from_bytes(Value bytes, Value starts, Value lengths) {
  const Shape shape = broadcast_shapes(starts.shape(), lengths.shape());
  return add_opaque(Op::string_from_bytes,
                    {bytes, broadcast_to(starts, shape), broadcast_to(lengths, shape)})
      .result();
}

Value string_map(Value x, std::string how) {
  return add_opaque(Op::string_map, {x}, {{"how", std::move(how)}}).result();
}

Value string_replace(Value x, std::string pattern, std::string rewrite, bool every) {
  Attributes attributes = {{"pattern", std::move(pattern)}, {"rewrite", std::move(rewrite)}};
  return add_opaque(Op::string_replace, {x}, with_flag(std::move(attributes), "every", every))
      .result();
}

Value farm_hash(Value x) { return add_opaque(Op::string_hash, {x}, {{"how", "farm"}}).result(); }

Value sip_hash(Value x, Ints key) {
  return add_opaque(Op::string_hash, {x}, {{"how", "sip"}, {"key", std::move(key)}}).result();
}

Value string_join(Value x, Value counts, std::string separator) {
  return add_opaque(Op::string_join, {x, counts}, {{"separator", std::move(separator)}}).result();
}

Value string_format(Value x, std::string how, int64_t count, int64_t width, std::string flag) {
  Attributes attributes = {{"how", std::move(how)}, {"count", count}};
  if (width != 0) attributes.push_back({"width", width});
  if (!flag.empty()) attributes.push_back({"flag", std::move(flag)});
  return add_opaque(Op::string_format, {x}, std::move(attributes)).result();
}

std::vector<FeatureValues> string_features(Value examples, const std::vector<Feature>& features,
                                           bool has_steps) {
  if (features.empty()) return {};
  Graph& graph = examples.graph();
  Node node{Op::string_features, {examples}};
  std::string names;
  Ints lengths;
  Ints kinds;
  for (const Feature& feature : features) {
    const int64_t kind = std::ranges::find(kFeatureDTypes, feature.dtype) - kFeatureDTypes.begin();
    if (kind == std::ssize(kFeatureDTypes)) fail_invalid("a feature cannot hold {}", feature.dtype);
    names += feature.name;
    lengths.push_back(std::ssize(feature.name));
    kinds.push_back(kind + 1);
    node.defines.push_back(graph.fresh_symbol("values"));
    if (has_steps) node.defines.push_back(graph.fresh_symbol("steps"));
  }
  node.attributes =
      with_flag({{"names", names}, {"lengths", lengths}, {"kinds", kinds}}, "has_steps", has_steps);
  const Values results = graph.add(std::move(node)).results();
  std::vector<FeatureValues> found;
  for (size_t i = 0; i < results.size(); i += has_steps ? 3 : 2)
    found.push_back({results[i], results[i + 1], has_steps ? results[i + 2] : Value()});
  return found;
}

Value string_print(Value after, Value text, std::string stream) {
  return add_opaque(Op::string_print, {after, text}, {{"stream", std::move(stream)}}).result();
}

Value check_showing(const Values& conditions, const Message& message, int64_t count) {
  Node node{Op::check};
  for (const Value condition : conditions) node.operands.push_back(reshape(condition, {}));
  std::string text;
  Ints places;
  for (const auto& part : message) {
    if (const auto* words = std::get_if<std::string>(&part)) {
      text += *words;
      continue;
    }
    // Only a corner need be stored. One more element on each axis tells that there are others.
    Value shown = std::get<Value>(part);
    for (int64_t axis = 0; count >= 0 && count < kMaxSymbolValue && axis < shown.rank(); ++axis)
      shown = slice_axis(shown, axis, 0, min(shown.dim(axis), count + 1));
    node.operands.push_back(shown);
    places.push_back(std::ssize(text));
  }
  node.attributes = {{"message", std::move(text)}};
  if (!places.empty())
    node.attributes.insert(node.attributes.end(), {{"places", places}, {"count", count}});
  return conditions.front().graph().add(std::move(node)).result();
}

Value image_decode(Value file) {
  return add_opaque(Op::image_decode, {file}, {}, {"height", "width"}).result();
}

Value image_decode(Value file, const ImageRequest& request) {
  Attributes attributes = {{"frames", request.frames},
                           {"samples", std::string(to_string(request.samples))},
                           {"channels", request.channels}};
  if (request.shrink != 0) attributes.push_back({"shrink", request.shrink});
  attributes = with_flag(attributes, "fast_dct", request.fast_dct);
  attributes = with_flag(attributes, "fast_upsampling", request.fast_upsampling);
  return add_opaque(Op::image_decode, {file}, with_flag(attributes, "recovers", request.recovers),
                    {"frames", "height", "width", "channels"})
      .result();
}

}  // namespace brz
