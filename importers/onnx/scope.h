// Imports the nodes of one graph, subgraph or function body, and keeps the values of its names.
#pragma once

#include <string_view>
#include <unordered_map>
#include <unordered_set>

#include "importers/common/evaluator.h"
#include "importers/onnx/decisions.h"
#include "importers/onnx/node.h"
#include "importers/onnx/schedule.h"
#include "importers/onnx/tensors.h"
#include "ir/limits.h"
#include "ir/model/model.h"

namespace brz::onnx {

/// What the scopes of one import share.
struct ImportState {
  const ModelProto& model;
  const TensorSource& tensors;
  const ImportOptions& options;
  Graph& graph;
  Evaluator evaluator;
  Decisions decisions;  // that hold in the region being built
  /// Each of these is defined as a list of one tensor, since only a list's ranks may vary.
  std::unordered_set<std::string_view> outputs_of_varying_rank;
  NodeBudget nodes;
};

/// While it lives, new nodes carry these sources.
class SourceScope {
 public:
  SourceScope(Graph& graph, std::vector<std::string> sources)
      : graph_(graph), outer_(std::exchange(graph.origin.sources, std::move(sources))) {}
  SourceScope(const SourceScope&) = delete;
  SourceScope& operator=(const SourceScope&) = delete;
  ~SourceScope() { graph_.origin.sources = std::move(outer_); }

 private:
  Graph& graph_;
  std::vector<std::string> outer_;
};

class Scope {
 public:
  /// The scope of the model's main graph.
  explicit Scope(ImportState& state);

  ImportState& state() const { return state_; }
  bool is_main() const { return depth_ == 0; }
  int64_t opset() const { return opset_; }
  const RandomSite& random_site() const { return random_site_; }

  /// A null value stands for an optional argument that is left out.
  void define(std::string_view name, Structure value) { values_[name] = std::move(value); }
  Structure find(std::string_view name) const;

  /// Imports the scheduled nodes, and the initializers that they use unless those are defined.
  void import_nodes(const GraphProto& graph, const Schedule& schedule);
  void import_node(const NodeProto& proto);
  /// A scope for more nodes of the same graph, whose names stay out of this one.
  Scope continuation() const;
  SourceScope attribute_to(const NodeProto& proto) const;
  Structures call_subgraph(const GraphProto& graph, const Structures& arguments,
                           RandomSite site) const;

  /// An attribute of the call that this scope is part of, or null.
  const AttributeProto* function_attribute(std::string_view name) const;

 private:
  Scope nested(RandomSite site) const;
  Structures import_body(const GraphProto& graph, const Structures& arguments);
  void apply_rule(const NodeProto& proto);
  Structures call_function(const FunctionProto& function, const OnnxNode& caller) const;

  ImportState& state_;
  int64_t opset_;
  int depth_ = 0;
  RandomSite random_site_;
  const Scope* outer_ = nullptr;  // whose names are visible here
  const FunctionProto* function_ = nullptr;
  const OnnxNode* caller_ = nullptr;
  std::unordered_map<std::string_view, Structure> values_;
};

}  // namespace brz::onnx
