#include "passes/restructure/name_sizes.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <unordered_set>

#include "ir/analysis/queries.h"
#include "ir/builder.h"
#include "ir/size/atoms.h"
#include "passes/rewriter.h"

namespace brz {
namespace {

/// Of the operands of a broadcast, or the terms of a sum.
constexpr size_t kMostUnnamed = 16;

struct FormBefore {
  bool operator()(const Size& a, const Size& b) const { return compare_forms(a, b) < 0; }
};

Value stored_once(Value x) { return without_reshapes(x).op() == Op::copy ? x : stored(x); }

class Namer {
 public:
  explicit Namer(Graph& graph) : graph_(graph) {}

  bool run() {
    for (const auto& input : graph_.body.parameters) {
      for (const Size& size : input->type().shape) {
        // Such a size could not be renamed, since it is checked before anything runs.
        if (has_long_broadcast(size)) return false;
      }
      known_.insert(input->defines.begin(), input->defines.end());
    }
    for_each_node(graph_.body, [&](Node& node) {
      rename_broadcasts(node);
      for (const Region& region : node.regions) {
        for (const auto& parameter : region.parameters) rename_broadcasts(*parameter);
      }
    });
    rewrite(graph_, [&](const Node& node) { return replace_with(with_named_parts(node)); });
    std::ranges::move(graph_.body.nodes, std::back_inserter(bindings_.nodes));
    graph_.body.nodes = std::move(bindings_.nodes);
    return !names_.empty();
  }

 private:
  static bool is_long_broadcast(const Atom& atom) {
    return atom.kind == Atom::Kind::broadcast && atom.operands.size() > kMostUnnamed;
  }

  static bool has_long_broadcast(const Size& size) {
    return std::ranges::any_of(size.terms(), [](const Term& term) {
      return std::ranges::any_of(term.factors, [](const AtomRef& atom) {
        return is_long_broadcast(*atom) || std::ranges::any_of(atom->operands, has_long_broadcast);
      });
    });
  }

  bool is_known(const Size& size) const {
    const std::string* symbol = size.as_symbol();
    return symbol != nullptr && known_.contains(*symbol);
  }

  /// Whether it adds up sizes that are known from the start, and so can be bound there.
  bool is_sum_of_known(const Size& size) const {
    return size.offset() >= 0 && std::ranges::all_of(size.terms(), [&](const Term& term) {
             return term.coefficient > 0 && term.factors.size() == 1 &&
                    known_.contains(term.factors.front()->name);
           });
  }

  /// The name of `size`, which is computed as the equal `formula`.
  Size bind(const Size& size, const Size& formula) {
    const Graph::Insertion insertion(graph_, bindings_);
    const Origin outer = std::exchange(graph_.origin, {});
    const std::string symbol = graph_.fresh_symbol("size");
    graph_.add(
        {.op = Op::bind_size, .operands = {size_value(graph_, formula)}, .defines = {symbol}});
    graph_.origin = outer;
    known_.insert(symbol);
    return names_[size] = Size::symbol(symbol);
  }

  Size name_broadcast(const Size& size, const Shape& operands) {
    const auto is_part = [&](const Size& earlier) {
      return std::ranges::includes(operands, earlier.as_atom()->operands, FormBefore());
    };
    const auto latest_first = std::views::reverse(named_broadcasts_);
    Size formula = size;
    if (const auto part = std::ranges::find_if(latest_first, is_part); part != latest_first.end()) {
      Shape others;
      std::ranges::set_difference(operands, part->as_atom()->operands, std::back_inserter(others),
                                  FormBefore());
      formula = names_.at(*part);
      for (const Size& other : others) formula = broadcast_size(formula, other);
    }
    named_broadcasts_.push_back(size);
    return bind(size, formula);
  }

  Size renamed(const AtomRef& atom) {
    Size whole = Size::from_atom(atom);
    if (const auto name = names_.find(whole); name != names_.end()) return name->second;
    const Shape& operands = atom->operands;
    if (is_long_broadcast(*atom) &&
        std::ranges::all_of(operands, [&](const Size& operand) { return is_known(operand); })) {
      return name_broadcast(whole, operands);
    }
    if (std::ranges::none_of(operands, has_long_broadcast)) return whole;
    Size result = renamed(operands.front());
    for (const Size& operand : operands | std::views::drop(1))
      result = combine(atom->kind, result, renamed(operand));
    return result;
  }

  Size renamed(const Size& size) {
    if (!has_long_broadcast(size)) return size;
    Size sum = size.offset();
    for (const Term& term : size.terms()) {
      Size product = term.coefficient;
      for (const AtomRef& atom : term.factors) product *= renamed(atom);
      sum += product;
    }
    return sum;
  }

  /// No type rule makes a broadcast of sizes, so types still fit if all are renamed alike.
  void rename_broadcasts(Node& node) {
    const auto rename = [&](Shape& shape) {
      for (Size& size : shape) size = renamed(size);
    };
    for (Type& type : node.types) rename(type.shape);
    for (Attribute& attribute : node.attributes) {
      if (auto* sizes = std::get_if<Shape>(&attribute.value)) rename(*sizes);
    }
  }

  /// The copies keep kernels from looking through the reshapes, at the formulas.
  Value with_named_parts(const Node& node) {
    if (node.op != Op::concat) return {};
    const int64_t axis = node.integer("axis");
    if (node.type().shape[axis].terms().size() <= kMostUnnamed) return {};
    Values parts = node.operands;
    for (Value& part : parts) {
      Shape shape = part.shape();
      Size& size = shape[axis];
      if (size.terms().size() < 2 || !is_sum_of_known(size)) continue;
      size = names_.contains(size) ? names_.at(size) : bind(size, size);
      part = reshape(stored_once(part), shape);
    }
    if (parts == node.operands) return {};
    return reshape(stored_once(concat(std::move(parts), axis)), node.type().shape);
  }

  Graph& graph_;
  Region bindings_;                        // which go to the front of the graph
  std::unordered_set<std::string> known_;  // the symbols of the inputs, and the names
  std::map<Size, Size, FormBefore> names_;
  Shape named_broadcasts_;
};

}  // namespace

bool name_long_sizes(Graph& graph) { return Namer(graph).run(); }

}  // namespace brz
