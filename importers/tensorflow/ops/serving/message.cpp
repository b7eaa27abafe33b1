// Ops that write tensors for people to read: prints, and the messages of assertions.
#include "formulas/ragged/texts.h"
#include "importers/tensorflow/rules.h"
#include "importers/tensorflow/values/folding.h"
#include "importers/tensorflow/values/resources.h"
#include "ir/analysis/contents.h"
#include "ir/string_ops.h"
#include "ir/strings.h"

namespace brz::tf {
namespace {

constexpr int64_t kUsualCount = 3;

Value followed_by(Value text, std::string_view words) {
  return words.empty() ? text
                       : string_concat(text, text_constant(text.graph(), std::string(words)));
}

Value format(const TfNode& node) {
  std::string_view rest = node.text("template", "%s");
  const std::string_view placeholder = node.text("placeholder", "%s");
  const auto take_words = [&](bool is_last) {
    const size_t end = rest.find(placeholder);
    if (is_last != (end == std::string_view::npos))
      fail_invalid("its template must have a placeholder for each of its {} inputs",
                   node.input_count());
    return std::exchange(rest, is_last ? "" : rest.substr(end + placeholder.size())).substr(0, end);
  };
  Value text = text_constant(node.graph(), std::string(take_words(node.input_count() == 0)));
  for (int64_t i = 0; i < node.input_count(); ++i) {
    const Value shown =
        string_format(node.input(i), "edges", node.integer("summarize", kUsualCount));
    text = followed_by(string_concat(text, shown), take_words(i + 1 == node.input_count()));
  }
  return text;
}

void print(const TfNode& node, Value text, std::string stream) {
  node.resources().add_effect([&](Value after) { return string_print(after, text, stream); });
}

Data print_text(const TfNode& node) {
  const std::string_view stream = node.text("output_stream", "stderr");
  if (stream != "stdout" && stream != "stderr" && !stream.starts_with("log("))
    fail_unsupported("it prints to '{}', but a model may print only to stdout and stderr", stream);
  print(node, followed_by(node.scalar_input(0), node.text("end", "\n")),
        stream == "stdout" ? "stdout" : "stderr");
  return {};
}

Data print_and_pass(const TfNode& node) {
  if (node.integer("first_n", -1) == 0) return {node.input(0)};
  Value text = text_constant(node.graph(), std::string(node.text("message", "")));
  for (const Value x : node.inputs(1)) {
    const Value shown = string_format(x, "first", node.integer("summarize", kUsualCount));
    text = followed_by(string_concat(followed_by(text, "["), shown), "]");
  }
  print(node, followed_by(text, "\n"), "stderr");
  return {node.input(0)};
}

/// Of a text that is made for the message, this takes the parts, so that no run has to make it.
void add_to_message(Value x, int64_t count, Message& message, int depth = 0) {
  constexpr int kDeepest = 64;
  const Node& maker = *x.node;
  if (maker.op == Op::string_concat && x.rank() == 0 && depth < kDeepest) {
    for (const Value part : maker.operands) add_to_message(part, count, message, depth + 1);
  } else if (maker.op == Op::string_format) {
    const Value shown = maker.operands.front();
    const bool has_brackets = shown.rank() > x.rank();
    message.insert(message.end(), {has_brackets ? "[" : "", shown, has_brackets ? "]" : ""});
  } else if (maker.op == Op::string_constant) {
    const Value whole = x.rank() == 0 ? x : string_format(x, "first", count);
    message.emplace_back(std::string(text_at(fold_whole(whole).value(), 0)));
  } else {
    message.emplace_back(x);
  }
}

Data assertion(const TfNode& node) {
  const Value condition = node.input(0);
  if (known_contents(condition) == Shape{1}) return {};
  const int64_t count = node.integer("summarize", kUsualCount);
  Message message = {"assertion failed"};
  for (int64_t i = 1; i < node.input_count(); ++i) {
    const Value shown = node.datum(i).as_tensor();
    if (!shown) continue;
    message.emplace_back(message.size() == 1 ? ": [" : " [");
    add_to_message(shown, count, message);
    message.emplace_back("]");
  }
  if (node.resources().has_effects()) {
    // What is printed before a failure often explains it.
    node.resources().add_effect(
        [&](Value after) { return check_showing({condition, after}, message, count); });
  } else {
    check_showing({condition}, message, count);
  }
  return {};
}

}  // namespace

Rules message_rules() {
  return {
      {"Assert", assertion},
      {"Print", print_and_pass},
      {"PrintV2", print_text},
      {"StringFormat", format},
  };
}

}  // namespace brz::tf
