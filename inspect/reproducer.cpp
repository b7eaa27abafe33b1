#include "inspect/reproducer.h"

#include <algorithm>
#include <ranges>
#include <set>
#include <unordered_set>

#include "interpreter/interpreter.h"
#include "ir/analysis/queries.h"
#include "ir/builder.h"
#include "ir/text/text.h"
#include "passes/cloning.h"

namespace brz {
namespace {

constexpr int kMaxRounds = 4;
constexpr size_t kMaxOutputsTried = 8;

void set_outputs(Graph& graph, const Values& values) {
  graph.body.results.clear();
  graph.output_names.clear();
  graph.output_roles.clear();
  for (const Value value : values)
    graph.add_output(fmt::format("out{}", graph.output_names.size()), value);
}

void replace_uses(Region& region, const ValueMap& replacements) {
  const auto replace = [&](Values& values) {
    for (Value& value : values) {
      if (const auto found = replacements.find(value); found != replacements.end())
        value = found->second;
    }
  };
  for (const auto& node : region.nodes) {
    replace(node->operands);
    for (Region& inner : node->regions) replace_uses(inner, replacements);
  }
  replace(region.results);
}

/// The nodes from `first` up to `end` of a copy of a graph, made into a graph of their own.
class Cut {
 public:
  Cut(const Example& whole, size_t first, size_t end)
      : graph_(clone_graph(*whole.graph)), inputs_(whole.inputs) {
    auto& nodes = graph_->body.nodes;
    // The results that no node of the cut reads, or that something after it does.
    std::unordered_set<Value> read_inside;
    std::unordered_set<Value> read_later(graph_->body.results.begin(), graph_->body.results.end());
    for (size_t i = first; i < nodes.size(); ++i) {
      for (const Value value : used_values(*nodes[i]))
        (i < end ? read_inside : read_later).insert(value);
    }
    nodes.resize(end);
    for (size_t i = 0; i < end; ++i) {
      const Node& node = *nodes[i];
      const auto is_kept = [&](Value value) { return kept_.contains(value.node); };
      // What follows from constants stays, since passes treat it in their own way.
      const bool is_constant = i < first && node.defines.empty() &&
                               !contains_trait(node, Trait::effect) &&
                               std::ranges::all_of(used_values(node), is_kept);
      if (i >= first || is_constant) kept_.insert(&node);
      for (const Value result : i >= first && !node.operands.empty() ? node.results() : Values()) {
        if (read_later.contains(result) || !read_inside.contains(result))
          outputs_.push_back(result);
      }
    }
  }

  size_t output_count() const { return outputs_.size(); }

  /// With one of its outputs, or all.
  Example finish(std::optional<size_t> only) {
    if (only) outputs_ = {outputs_[*only]};
    std::vector<std::string> symbols;
    const Values needed = find_needs(symbols);
    Values probes = needed;
    for (const std::string& symbol : symbols)
      probes.push_back(size_value(*graph_, Size::symbol(symbol)));
    set_outputs(*graph_, probes);
    std::vector<Tensor> values = interpret(*graph_, inputs_);

    // These must outlive the values that refer to them.
    const auto old_inputs = std::exchange(graph_->body.parameters, {});
    const std::vector<std::string> old_names = std::exchange(graph_->input_names, {});
    graph_->input_roles.clear();
    Example part;
    ValueMap inputs;
    for (size_t i = 0; i < needed.size(); ++i) {
      const auto old = std::ranges::find(old_inputs, needed[i].node, &std::unique_ptr<Node>::get);
      const auto& sources = needed[i].node->origin.sources;
      inputs[needed[i]] = add_input(old != old_inputs.end() ? old_names[old - old_inputs.begin()]
                                    : sources.empty()       ? "input"
                                                            : sources.front(),
                                    needed[i].type());
      part.inputs.push_back(values[i]);
    }
    for (size_t i = 0; i < symbols.size(); ++i) {
      const Size size = Size::symbol(symbols[i]);
      if (std::ranges::any_of(needed,
                              [&](Value x) { return std::ranges::count(x.shape(), size) > 0; }))
        continue;
      // An empty tensor gives a size that no other input does.
      add_input("size", {DType::boolean, {0, size}});
      part.inputs.push_back(
          Tensor::allocate(DType::boolean, {0, values[needed.size() + i].int_at(0)}));
    }
    set_outputs(*graph_, outputs_);
    replace_uses(graph_->body, inputs);
    std::erase_if(graph_->body.nodes,
                  [&](const auto& node) { return !live_.contains(node.get()); });
    part.graph = parse_graph(to_text(*graph_));
    return part;
  }

 private:
  /// The values and sizes from outside that the outputs depend on.
  Values find_needs(std::vector<std::string>& symbols) {
    std::unordered_set<Value> wanted(outputs_.begin(), outputs_.end());
    std::set<std::string> open;
    Values needed;
    const auto& nodes = graph_->body.nodes;
    for (const auto& node : std::views::reverse(nodes)) {
      const auto is_open = [&](const std::string& name) { return open.contains(name); };
      const bool is_wanted =
          std::ranges::any_of(node->results(), [&](Value x) { return wanted.contains(x); });
      if (!kept_.contains(node.get()) ||
          !(is_wanted || std::ranges::any_of(node->defines, is_open)))
        continue;
      live_.insert(node.get());
      for (const std::string& name : node->defines) open.erase(name);
      for (const std::string& name : used_symbols(*node)) open.insert(name);
      for (const Value value : used_values(*node)) {
        if (wanted.insert(value).second && !kept_.contains(value.node)) needed.push_back(value);
      }
    }
    symbols.assign(open.begin(), open.end());
    for (const Value value : needed) {
      for (const Size& size : value.shape()) collect_symbols(size, symbols);
    }
    return needed;
  }

  Value add_input(std::string name, Type type) {
    while (std::ranges::count(graph_->input_names, name) > 0) name += '_';
    return graph_->add_input(std::move(name), std::move(type));
  }

  std::unique_ptr<Graph> graph_;
  std::span<const Tensor> inputs_;
  std::unordered_set<const Node*> kept_;
  std::unordered_set<const Node*> live_;
  Values outputs_;
};

}  // namespace

Example reduce_example(const Example& whole, const std::function<bool(const Example&)>& fails) {
  Example best{clone_graph(*whole.graph), whole.inputs};
  for (int round = 0; round < kMaxRounds; ++round) {
    const Example start = std::exchange(best, {});
    const size_t count = start.graph->body.nodes.size();
    const auto attempt = [&](size_t first, size_t end, std::optional<size_t> only = {}) {
      Cut cut(start, first, end);
      if (cut.output_count() <= only.value_or(0)) return false;
      Example part = cut.finish(only);
      if (!fails(part)) return false;
      best = std::move(part);
      return true;
    };
    size_t end = count;
    for (size_t too_short = 0; too_short + 1 < end;) {
      const size_t middle = (too_short + end) / 2;
      (attempt(0, middle) ? end : too_short) = middle;
    }
    size_t first = 0;
    for (size_t too_late = end; first + 1 < too_late;) {
      const size_t middle = (first + too_late) / 2;
      (attempt(middle, end) ? first : too_late) = middle;
    }
    const size_t outputs = Cut(start, first, end).output_count();
    for (size_t i = outputs; i-- > outputs - std::min(outputs, kMaxOutputsTried);) {
      if (attempt(first, end, i)) break;
    }
    if (!best.graph && !attempt(0, count)) return {clone_graph(*start.graph), start.inputs};
    if (best.graph->body.nodes.size() == count) break;
  }
  return best;
}

}  // namespace brz
