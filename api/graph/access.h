// What lies behind the public graph builder.
#pragma once

#include <map>

#include "braze/graph.h"
#include "ir/builder.h"
#include "session/boundary.h"

namespace braze {

/// Lives while a branch or a loop's body is being built.
struct OpenRegion {};

struct Size::Impl {
  brz::Size value;
};

struct Graph::Impl {
  brz::Graph graph;
  std::shared_ptr<OpenRegion> region = std::make_shared<OpenRegion>();  // the innermost
  brz::Origin scoped;                  // what the living scopes say
  std::map<std::string, int> numbers;  // of the nodes named after each function
};

struct GraphAccess {
  using State = std::shared_ptr<Graph::Impl>;

  static const State& state(const Graph& graph);
  static const State& state(const Expr& expr);
  /// The graph of whichever operand is an `Expr`. Throws if neither is.
  static const State& state(const Operand& a, const Operand& b);

  static Size wrap(brz::Size size);
  static Expr wrap(const State& state, brz::Value value);
  static Exprs wrap(const State& state, const brz::Values& values);

  static const brz::Size& unwrap(const Size& size) { return size.impl_->value; }
  static brz::Shape unwrap(const Shape& shape);
  /// These throw unless the graph may use the value now.
  static brz::Value unwrap(const State& state, const Expr& expr);
  static brz::Values unwrap(const State& state, const Exprs& exprs);
  /// Also throws for a number that the element type of `other` cannot hold.
  static brz::Operand unwrap(const State& state, const Operand& operand, const Operand& other);

  /// The wrapped result of `body`, whose nodes and errors are named after `function`.
  template <class Body>
  static auto build(const State& state, const char* function, const Body& body) {
    return brz::with_public_errors([&] {
      const std::string name = begin_node(*state, function);
      try {
        return wrap(state, body());
      } catch (const brz::Error& error) {
        throw error.within(name);
      }
    });
  }

 private:
  static std::string begin_node(Graph::Impl& state, const char* function);
};

/// Throws unless `number` is one of the type's values, or near one for a float.
void check_number(double number, brz::DType dtype);

}  // namespace braze
