// The graph IR: nodes in SSA form, listed in an order in which they can run.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <unordered_set>
#include <utility>
#include <variant>
#include <vector>

#include "ir/model/role.h"
#include "ir/op.h"
#include "ir/origin.h"
#include "ir/tensor.h"

namespace brz {

class Graph;

/// One result of a node.
struct Value {
  Node* node = nullptr;
  int result = 0;

  explicit operator bool() const { return node != nullptr; }
  Graph& graph() const;
  Op op() const;
  const Type& type() const;
  DType dtype() const { return type().dtype; }
  const Shape& shape() const { return type().shape; }
  int64_t rank() const { return type().rank(); }
  /// A negative axis counts from the end.
  const Size& dim(int64_t axis) const { return shape()[axis < 0 ? axis + rank() : axis]; }

  friend bool operator==(const Value&, const Value&) = default;
};

using Values = std::vector<Value>;

/// The alternatives follow AttributeKind.
using AttributeValue = std::variant<int64_t, Ints, Shape, std::string, Op, Tensor, float>;

struct Attribute {
  std::string_view name;
  AttributeValue value;
  friend bool operator==(const Attribute&, const Attribute&) = default;
};

using Attributes = std::vector<Attribute>;

struct Region {
  std::vector<std::unique_ptr<Node>> parameters;
  std::vector<std::unique_ptr<Node>> nodes;
  Values results;
};

struct Node {
  Op op = Op::parameter;
  Values operands;
  Attributes attributes;
  std::vector<Type> types;  // of its results
  std::vector<Region> regions;
  /// The symbols that get their values when this node runs. Using one is a dependency on the node.
  std::vector<std::string> defines;
  Origin origin;
  Graph* graph = nullptr;

  Value result(int index = 0) const { return {const_cast<Node*>(this), index}; }  // NOLINT
  Values results() const;
  const Type& type() const { return types.front(); }

  const AttributeValue* find_attribute(std::string_view name) const;
  /// An optional number that is absent is 0, and an optional list is empty.
  int64_t integer(std::string_view name) const;
  float real(std::string_view name) const;
  const Ints& integers(std::string_view name) const;
  const Shape& sizes(std::string_view name) const;
  const std::string& text(std::string_view name) const;
  /// The position of a text among its choices.
  int choice(std::string_view name) const;
  const Tensor& tensor() const;
  std::optional<Op> combiner() const;
};

inline Graph& Value::graph() const { return *node->graph; }
inline Op Value::op() const { return node->op; }
inline const Type& Value::type() const { return node->types[result]; }

/// The attribute `name` of `op`, with the choice at that position.
Attribute choice_attribute(Op op, std::string_view name, int64_t position);

/// For messages: `node 'conv1' (conv)`.
std::string describe(const Node& node);

class Graph {
 public:
  Graph() = default;
  Graph(const Graph&) = delete;  // nodes point at their graph
  Graph& operator=(const Graph&) = delete;

  Region body;
  std::vector<std::string> input_names;   // one per parameter of the body
  std::vector<std::string> output_names;  // one per result of the body
  std::vector<Role> input_roles;          // likewise
  std::vector<Role> output_roles;
  /// Pairs of colocation groups that must share a device.
  std::vector<std::pair<std::string, std::string>> colocations;
  /// Given to each new node.
  Origin origin;

  /// A size of `type` that is a symbol not seen before is defined by this input.
  Value add_input(std::string name, Type type, Role role = Role::tensor);
  void add_output(std::string name, Value value, Role role = Role::tensor);
  /// Appends a parameter to the region being built.
  Value add_parameter(Type type, std::vector<std::string> defines = {});
  /// Appends a node to the region being built. Its op's type rule checks it and fills in `types`,
  /// which must be given only where the op declares its type.
  Node& add(Node node);
  /// The region being built.
  Region& insertion() const { return *insertion_; }

  /// A symbol that the graph does not use yet, named after `hint`.
  std::string fresh_symbol(std::string_view hint);
  /// Keeps `fresh_symbol` from giving this name. False if it is taken already.
  bool reserve_symbol(const std::string& name) { return symbols_.insert(name).second; }

  /// While it lives, new nodes go to the end of `region`.
  class Insertion {
   public:
    Insertion(Graph& graph, Region& region)
        : graph_(graph), outer_(std::exchange(graph.insertion_, &region)) {}
    Insertion(const Insertion&) = delete;
    Insertion& operator=(const Insertion&) = delete;
    ~Insertion() { graph_.insertion_ = outer_; }

   private:
    Graph& graph_;
    Region* outer_;
  };

 private:
  Region* insertion_ = &body;
  std::unordered_set<std::string> symbols_;
  std::unordered_set<std::string> input_symbols_;
  int64_t symbol_counter_ = 0;
};

}  // namespace brz

template <>
struct std::hash<brz::Value> {
  size_t operator()(const brz::Value& value) const noexcept {
    return std::hash<const void*>()(value.node) + static_cast<size_t>(value.result);
  }
};
