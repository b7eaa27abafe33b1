#include "inspect/page/graphviz.h"

#include <algorithm>
#include <set>
#include <unordered_map>

#include "inspect/page/palette.h"
#include "ir/analysis/queries.h"
#include "ir/text/names.h"
#include "support/utf8.h"

namespace brz {
namespace {

constexpr size_t kMostNames = 3;
constexpr size_t kLongestLine = 80;
constexpr std::string_view kNoColour = "#64748b";

using Lines = std::vector<std::string>;

/// Graphviz reads escapes and HTML entities even in a plain label.
std::string label_line(const std::string& text) {
  std::u32string letters = from_utf8(printable(text));
  if (letters.size() > kLongestLine) letters.replace(0, letters.size() - kLongestLine, U"...");
  std::string line;
  for (const char letter : to_utf8(letters)) {
    if (letter == '"' || letter == '\\') line += '\\';
    line += letter;
    if (letter == '&') line += "amp;";
  }
  return line;
}

std::string label(const Lines& lines) { return '"' + join(lines, "\\n", label_line) + '"'; }

class Drawing {
 public:
  explicit Drawing(const Executable& executable) : executable_(executable) {}

  std::string draw() {
    const Graph& graph = *executable_.graph;
    constexpr std::string_view kPortStyle = R"(fillcolor="#334155", fontcolor=white, penwidth=0)";
    for (size_t i = 0; i < graph.input_names.size(); ++i) {
      const Value input = graph.body.parameters[i]->result();
      makers_[input] = add({graph.input_names[i], to_string(input.type())}, kPortStyle, {});
    }
    draw_nodes(graph.body);
    for (size_t i = 0; i < graph.output_names.size(); ++i) {
      const Value output = graph.body.results[i];
      add({graph.output_names[i], to_string(output.type())}, kPortStyle, {output});
    }
    // An edge inside a subgraph would draw both of its ends into the box.
    return fmt::format(R"(digraph braze {{
  graph [fontname=Helvetica, fontsize=11, labeljust=l, ranksep=0.35];
  node [fontname=Helvetica, fontsize=10, shape=box, style="rounded,filled", fillcolor=white];
  edge [color="{}", arrowsize=0.6];
{}{}}}
)",
                       kNoColour, nodes_, edges_);
  }

 private:
  int add(const Lines& lines, std::string_view style, const Values& operands) {
    const int id = next_id_++;
    nodes_ += fmt::format("{}n{} [label={}, {}];\n", indent_, id, label(lines), style);
    connect(operands, id);
    return id;
  }

  void connect(const Values& operands, int id) {
    std::set<int> makers;
    for (const Value operand : operands) {
      if (makers_.contains(operand)) makers.insert(makers_.at(operand));
    }
    for (const int maker : makers) edges_ += fmt::format("  n{} -> n{};\n", maker, id);
  }

  void alias(Value value, Value original) {
    if (makers_.contains(original)) makers_.emplace(value, makers_.at(original));
  }

  void open_box(const std::string& title, std::string_view colour, std::string_view style) {
    nodes_ += fmt::format("{}subgraph cluster_{} {{\n", indent_, next_id_++);
    indent_ += "  ";
    nodes_ +=
        fmt::format(R"({0}graph [label={1}, style="rounded,{2}", color="{3}", fillcolor="{3}1c"];)",
                    indent_, label({title}), style, colour);
    nodes_ += '\n';
  }

  void close_box() {
    indent_.resize(indent_.size() - 2);
    nodes_ += indent_ + "}\n";
  }

  void draw_nodes(const Region& region) {
    for (const auto& node : region.nodes) {
      if (node->op == Op::cluster) {
        if (node->integer("once") == 0) draw_cluster(*node);
      } else if (has_trait(node->op, Trait::control_flow)) {
        draw_control_flow(*node);
      } else if (node->op == Op::transfer) {
        if (makers_.contains(node->operands.front())) draw_op(*node);
      } else if (node->op != Op::constant) {
        draw_op(*node);
      }
    }
  }

  void draw_cluster(const Node& cluster) {
    const Region& region = cluster.regions.front();
    open_box(to_string(device_of(cluster)), colour_of(device_of(cluster)), "filled");
    for (size_t i = 0; i < region.parameters.size(); ++i)
      alias(region.parameters[i]->result(), cluster.operands[i]);
    draw_nodes(region);
    for (const Value result : cluster.results()) alias(result, region.results[result.result]);
    close_box();
  }

  void draw_control_flow(const Node& node) {
    const std::string style = fmt::format(R"(shape=hexagon, style=filled, color="{}")", kNoColour);
    const std::string op(to_string(node.op));
    open_box("", kNoColour, "dashed");
    const int head = add({op}, style, node.operands);
    const int end = add({"end " + op}, style, {});
    for (const Region& region : node.regions) {
      for (const auto& parameter : region.parameters) makers_[parameter->result()] = head;
      const bool is_first = &region == &node.regions.front();
      if (node.op == Op::branch) open_box(is_first ? "then" : "else", kNoColour, "dotted");
      draw_nodes(region);
      if (node.op == Op::branch) close_box();
      connect(region.results, end);
    }
    edges_ += fmt::format("  n{} -> n{} [style=dashed, dir={}];\n", head, end,
                          node.op == Op::loop ? "back" : "forward");
    for (const Value result : node.results()) makers_[result] = end;
    close_box();
  }

  std::string title_of(const Node& node) const {
    if (executable_.calls.contains(&node)) return kernel_name(executable_, node);
    if (node.op == Op::transfer)
      return fmt::format("transfer from {} to {}", device_of(node.operands.front()),
                         device_of(node));
    return std::string(to_string(node.op));
  }

  void draw_op(const Node& node) {
    Lines lines = {title_of(node)};
    const Lines sources = node.op == Op::transfer ? Lines() : sources_in(node);
    std::copy_n(sources.begin(), std::min(sources.size(), kMostNames), std::back_inserter(lines));
    if (sources.size() > kMostNames)
      lines.push_back(fmt::format("and {} more", sources.size() - kMostNames));
    if (!node.types.empty()) lines.push_back(join(node.types));
    const bool is_placed = executable_.compiled || node.origin.device != Device{};
    const std::string_view colour = is_placed ? colour_of(node.origin.device) : kNoColour;
    std::string style = fmt::format(R"(color="{}")", colour);
    if (node.op == Op::fusion) style += ", penwidth=2";
    if (node.op == Op::transfer) style += ", shape=invhouse, style=filled";
    const int id = add(lines, style, node.operands);
    for (const Value result : node.results()) makers_[result] = id;
  }

  const Executable& executable_;
  std::unordered_map<Value, int> makers_;  // of the values that are drawn
  int next_id_ = 0;
  std::string indent_ = "  ";
  std::string nodes_;
  std::string edges_;
};

}  // namespace

std::string to_graphviz(const Executable& executable) { return Drawing(executable).draw(); }

}  // namespace brz
