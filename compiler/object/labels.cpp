#include "compiler/object/labels.h"

#include <algorithm>
#include <ranges>
#include <unordered_set>

#include "formulas/lookup.h"
#include "ir/analysis/queries.h"
#include "ir/strings.h"
#include "passes/cleanup/dead_code.h"
#include "passes/rewriter.h"

namespace brz {
namespace {

using Texts = std::vector<std::string>;

bool is_text(Value value) { return value.dtype() == DType::string; }

bool is_text_constant(const Node& node) {
  return node.op == Op::string_constant || (node.op == Op::constant && is_text(node.result()));
}

Texts texts_of(const Node& constant) {
  // An ordinary constant can hold only empty texts.
  if (constant.op == Op::constant) return Texts(constant.tensor().count());
  Texts texts;
  int64_t start = 0;
  for (const int64_t length : constant.integers("lengths")) {
    texts.push_back(constant.text("value").substr(start, length));
    start += length;
  }
  return texts;
}

/// Distinct texts, numbered in the order in which they come.
class Numbering {
 public:
  int64_t add(const std::string& text) {
    const auto [entry, is_new] = numbers_.emplace(text, std::ssize(texts_));
    if (is_new) texts_.push_back(text);
    return entry->second;
  }
  const Texts& texts() const { return texts_; }

  /// For each number, the position of its text among `others`, or else their count.
  Ints positions_among(const Texts& others) const {
    Ints positions(std::max<size_t>(texts_.size(), 1), std::ssize(others));
    for (int64_t i = 0; i < std::ssize(others); ++i) {
      if (const auto found = numbers_.find(others[i]); found != numbers_.end())
        positions[found->second] = i;
    }
    return positions;
  }

 private:
  std::map<std::string, int64_t> numbers_;
  Texts texts_;
};

void take_out_keys(Graph& graph, std::map<std::string, Labels>& labels) {
  for (auto place = std::ssize(graph.output_roles); place-- > 0;) {
    if (graph.output_roles[place] != Role::keys) continue;
    const Node& keys = *graph.body.results[place].node;
    if (is_text_constant(keys)) {
      const Texts texts = texts_of(keys);
      labels[graph.output_names[place]] = {string_tensor({std::ssize(texts)}, texts), true};
    } else if (keys.op == Op::constant) {
      labels[graph.output_names[place]] = {keys.tensor(), true};
    }
    graph.output_roles.erase(graph.output_roles.begin() + place);
    graph.output_names.erase(graph.output_names.begin() + place);
    graph.body.results.erase(graph.body.results.begin() + place);
  }
}

bool has_text_constants(const Graph& graph) {
  bool found = false;
  for_each_node(graph.body, [&](const Node& node) { found = found || is_text_constant(node); });
  return found;
}

/// Whether each text is one of a constant's, which nodes only move, compare and look up.
bool only_moves_texts(const Graph& graph) {
  bool result = std::ranges::none_of(graph.body.parameters,
                                     [](const auto& input) { return is_text(input->result()); });
  for_each_node(graph.body, [&](const Node& node) {
    if (!has_trait(node.op, Trait::opaque) || is_text_constant(node)) return;
    if (node.op == Op::string_lookup) return;
    if (std::ranges::any_of(node.operands, is_text) || std::ranges::any_of(node.results(), is_text))
      result = false;
  });
  return result;
}

/// The texts of the constants that can reach `output`, in the graph's order.
Texts possible_texts(const Graph& graph, Value output) {
  std::unordered_set<const Node*> sources = {output.node};
  for (const auto& node : std::views::reverse(graph.body.nodes)) {
    if (!sources.contains(node.get())) continue;
    for (const Value used : used_values(*node)) {
      if (is_text(used)) sources.insert(used.node);
    }
    for (const Region& region : node->regions)
      for_each_node(region, [&](const Node& inner) { sources.insert(&inner); });
  }
  Numbering possible;
  for_each_node(graph.body, [&](const Node& node) {
    if (!sources.contains(&node) || !is_text_constant(node)) return;
    for (const std::string& text : texts_of(node)) possible.add(text);
  });
  return possible.texts();
}

Texts keys_of(const Node& lookup) {
  Texts keys;
  int64_t start = 0;
  for (const int64_t end : lookup.integers("ends")) {
    keys.push_back(lookup.text("value").substr(start, end - start));
    start = end;
  }
  return keys;
}

/// Replaces each text by its number, in i64.
Numbering number_texts(Graph& graph) {
  Numbering numbering;
  const auto retype = [](Node& node) {
    for (Type& type : node.types) {
      if (type.dtype == DType::string) type.dtype = DType::i64;
    }
  };
  for_each_node(graph.body, [&](Node& node) {
    if (is_text_constant(node)) {
      Ints numbers;
      for (const std::string& text : texts_of(node)) numbers.push_back(numbering.add(text));
      Ints dims;
      for (const Size& size : node.type().shape) dims.push_back(size.constant());
      node.op = Op::constant;
      node.attributes = {{"value", Tensor::from_ints(DType::i64, dims, numbers)}};
    }
    retype(node);
    for (const Region& region : node.regions) {
      for (const auto& parameter : region.parameters) retype(*parameter);
    }
  });
  rewrite(graph, [&](const Node& node) -> Replacement {
    if (node.op != Op::string_lookup) return std::nullopt;
    return replace_with(look_up(numbering.positions_among(keys_of(node)), node.operands[0]));
  });
  return numbering;
}

}  // namespace

std::map<std::string, Labels> extract_labels(Graph& graph) {
  std::map<std::string, Labels> labels;
  take_out_keys(graph, labels);
  if (!has_text_constants(graph)) return labels;
  remove_dead_code(graph);
  if (!only_moves_texts(graph)) return labels;

  // Each output counts among its own texts, so that a classifier's label is also its column.
  std::map<size_t, Texts> own_texts;
  for (size_t i = 0; i < graph.body.results.size(); ++i) {
    if (is_text(graph.body.results[i])) own_texts[i] = possible_texts(graph, graph.body.results[i]);
  }
  const Numbering numbering = number_texts(graph);
  for (const auto& [i, texts] : own_texts) {
    if (texts != numbering.texts())
      graph.body.results[i] = look_up(numbering.positions_among(texts), graph.body.results[i]);
    labels[graph.output_names[i]] = {string_tensor({std::ssize(texts)}, texts), false};
  }
  return labels;
}

}  // namespace brz
