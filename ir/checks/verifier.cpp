#include "ir/checks/verifier.h"

#include <algorithm>
#include <unordered_set>

#include "ir/checks/requirements.h"
#include "ir/limits.h"
#include "ir/model/interface.h"
#include "support/arena_map.h"

namespace brz {
namespace {

bool gives_size(const Node& parameter, const std::string& symbol) {
  return std::ranges::any_of(parameter.types, [&](const Type& type) {
    return std::ranges::count(type.shape, Size::symbol(symbol)) > 0;
  });
}

class Verifier {
 public:
  explicit Verifier(const Node*& suspect) : suspect_(suspect) {}

  void verify_region(const Region& region, const Node* owner, bool closed) {
    const int outer_lowest = lowest_visible_;
    suspect_ = owner;
    if (++depth_ > kMaxRegionDepth)
      fail_unsupported("regions nest more than {} deep", kMaxRegionDepth);
    if (closed) lowest_visible_ = depth_;
    for (const auto& parameter : region.parameters) {
      if (parameter->op != Op::parameter) fail_invalid("{} is no parameter", describe(*parameter));
      for (const std::string& symbol : parameter->defines) {
        define(symbol);
        if (!gives_size(*parameter, symbol))
          fail_invalid("a parameter defines the size '{}', but does not have it", symbol);
      }
    }
    for (const auto& parameter : region.parameters) verify_node(*parameter);
    for (const auto& node : region.nodes) {
      if (node->op == Op::parameter) fail_invalid("a parameter stands among the nodes");
      verify_node(*node);
    }
    suspect_ = owner;
    for (const Value result : region.results) expect_visible(result);
    for (const auto* list : {&region.parameters, &region.nodes}) {
      for (const auto& node : *list) {
        depth_of_.erase(node.get());
        for (const std::string& symbol : node->defines) visible_symbols_.erase(symbol);
      }
    }
    --depth_;
    lowest_visible_ = outer_lowest;
  }

 private:
  void verify_node(const Node& node) {
    const auto blame = [&](const auto& step) {
      suspect_ = &node;
      try {
        step();
      } catch (const Error& error) {
        throw error.within(describe(node));
      }
    };
    blame([&] {
      for (const Value operand : node.operands) expect_visible(operand);
    });
    const bool closed = !has_trait(node.op, Trait::control_flow);
    for (const Region& region : node.regions) verify_region(region, &node, closed);
    blame([&] {
      if (closed && !node.regions.empty()) {
        export_symbols(node);
      } else if (node.op != Op::parameter) {
        for (const std::string& symbol : node.defines) define(symbol);
      }
      verify_types(node);
    });
    depth_of_[&node] = depth_;
  }

  void verify_types(const Node& node) const {
    const std::vector<Type> types = infer_types(node);
    if (types != node.types) {
      fail_invalid("its results are ({}), not ({})", join(types), join(node.types));
    }
    for (const Type& type : types) expect_defined(type.shape);
    for (const Attribute& attribute : node.attributes) {
      if (const auto* sizes = std::get_if<Shape>(&attribute.value)) expect_defined(*sizes);
    }
  }

  void expect_visible(Value value) const {
    const auto found = depth_of_.find(value.node);
    if (found == depth_of_.end() || found->second < lowest_visible_ || value.result < 0 ||
        value.result >= std::ssize(value.node->types)) {
      fail_invalid("a value is used where it is not defined");
    }
  }

  void expect_defined(const Shape& shape) const {
    std::vector<std::string> symbols;
    for (const Size& size : shape) collect_symbols(size, symbols);
    for (const std::string& symbol : symbols) {
      if (!visible_symbols_.contains(symbol)) fail_invalid("the size '{}' is not defined", symbol);
    }
  }

  void define(const std::string& symbol) {
    if (!all_symbols_.insert(symbol).second) fail_invalid("the size '{}' is defined twice", symbol);
    visible_symbols_.insert(symbol);
  }

  /// A node with a closed region passes on symbols that the nodes in it define.
  void export_symbols(const Node& node) {
    if (node.defines.empty()) return;
    std::unordered_set<std::string> inside;
    for (const auto& inner : node.regions.front().nodes) {
      inside.insert(inner->defines.begin(), inner->defines.end());
    }
    for (const std::string& symbol : node.defines) {
      if (!inside.contains(symbol)) fail_invalid("nothing in it defines the size '{}'", symbol);
      visible_symbols_.insert(symbol);
    }
  }

  const Node*& suspect_;
  ArenaMap<const Node*, int> depth_of_;  // of the region of each visible node
  int depth_ = 0;
  int lowest_visible_ = 0;  // the depth of the innermost closed region, which hides the others
  std::unordered_set<std::string> visible_symbols_;
  std::unordered_set<std::string> all_symbols_;
};

}  // namespace

void verify(const Graph& graph) {
  const Node* suspect = nullptr;
  verify(graph, suspect);
}

void verify(const Graph& graph, const Node*& suspect) {
  if (graph.input_names.size() != graph.body.parameters.size() ||
      graph.output_names.size() != graph.body.results.size()) {
    fail_invalid("the graph's inputs and outputs do not match their names");
  }
  Verifier(suspect).verify_region(graph.body, nullptr, true);
  verify_interface(graph);
}

}  // namespace brz
