// The type rules and the builders of the ops that read texts and image files.
#include "ir/string_ops.h"

#include <algorithm>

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

rules::Types rules::image_decode(const Node& node, Requirements& /*needs*/) {
  const Type& file = node.operands[0].type();
  if (file.dtype != DType::u8 || file.rank() != 1) {
    fail_invalid("image_decode takes a vector of u8, not {}", file);
  }
  Shape shape = defined_sizes(node, 2);
  shape.emplace_back(3);
  return {{DType::u8, shape}};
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

Value string_cast(Value x, DType dtype) {
  return x.graph().add({Op::string_cast, {x}, {}, {{dtype, x.shape()}}}).result();
}

Value image_decode(Value file) {
  return add_opaque(Op::image_decode, {file}, {}, {"height", "width"}).result();
}

}  // namespace brz
