// Imports the steps of one graph or call, and keeps the values of its edges.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>

#include "formulas/numbers/random.h"
#include "importers/common/evaluator.h"
#include "importers/tensorflow/flow/open_loop.h"
#include "importers/tensorflow/library.h"
#include "importers/tensorflow/values/resources.h"
#include "ir/limits.h"
#include "ir/model/model.h"

namespace brz::tf {

class TfNode;

/// What the scopes of one import share.
struct ImportState {
  Graph& graph;
  Library& library;
  const ImportOptions& options;
  std::shared_ptr<const void> owner;  // of the file
  /// Without requests for devices, colocation means nothing.
  bool has_devices;
  Resources resources;
  Evaluator evaluator;
  std::set<std::pair<std::string, std::string>> colocations;
  NodeBudget nodes;
  OpenLoop* loop = nullptr;
  const Host* host = nullptr;  // null unless it takes the ops that Braze lacks
};

class Scope {
 public:
  Scope(ImportState& state, const Schedule& schedule) : state_(state), schedule_(schedule) {}

  /// One datum for each of the body's results. An op without outputs gives nothing.
  Data run(const Data& given);
  /// The function's results. One that runs many times needs the number of the `trip`, or it would
  /// draw the same random numbers each time. A `branch` of an If or Case has its number.
  Data call(const FunctionRef& function, const Data& arguments, Value trip = {},
            std::optional<int64_t> branch = {});
  /// One branch of each of the replicas' Ifs, side by side, so that their collective ops meet.
  /// Gives the results of one after those of the other.
  static Data call_together(std::span<const TfNode> peers, std::string_view function,
                            int64_t branch);
  /// By node: the outputs that a peer has made along with its own, until the node takes them.
  std::map<const NodeDef*, Data>& made_by_peers() { return made_by_peers_; }

  ImportState& state() const { return state_; }
  const RandomSite& random_site() const { return random_site_; }
  /// If this is a branch that TensorFlow has derived as the gradient of another, its number.
  std::optional<int64_t> gradient_branch() const { return gradient_branch_; }
  /// Of the node being imported.
  const Task& task() const { return *task_; }
  /// An attribute of the call that this scope is part of, or null.
  const AttrDef* function_attribute(std::string_view name) const;

  /// Puts the node being imported on the variable's device, and in its group.
  void place_with(const Variable& variable);
  /// The nodes of this block, or of the branches beside it, that have the op of the one being
  /// imported, and whose inputs are imported, in the order of the file.
  std::vector<TfNode> nodes_alike();
  /// See TfNode::producer.
  std::optional<TfNode> producer(const NodeDef& node, int64_t index);
  /// Its name, after those of the calls around it.
  std::string full_name(std::string_view name) const { return prefix_ + std::string(name); }

 private:
  void take_inputs(const Data& given);
  Data results();
  Scope callee(const NodeDef& caller, const FunctionRef& function, const Data& arguments,
               Value trip, std::optional<int64_t> branch);
  Data return_to_caller(const FunctionRef& function);
  void add_ready_nodes(std::string_view op, std::vector<TfNode>& nodes);
  const Datum& value_of(Edge edge) const;
  Value predicate_at(Edge edge);
  void enter(const NodeDef& node);
  void colocate(const std::string& group);
  void run_steps(const Steps& steps);
  void run_step(const Steps& block, const Step& step);
  void run_task(const Step& step);
  Data apply_rule(const TfNode& node);
  Data import_op(const Step& step);
  void settle_placement(size_t first_new);
  void run_fork(const Step& fork);
  void run_loop(const Step& loop);
  Data exported(const std::vector<Edge>& edges) const;
  void adopt(const std::vector<Edge>& edges, const Data& data);

  ImportState& state_;
  const Schedule& schedule_;
  std::string prefix_;
  Origin caller_;
  std::vector<AttrDef> attributes_;
  RandomSite random_site_;
  int depth_ = 0;
  std::optional<int64_t> gradient_branch_;
  const Steps* steps_ = nullptr;  // of the block that has the task
  const Task* task_ = nullptr;
  std::vector<Data> values_;   // by task
  std::span<Scope> together_;  // see call_together; empty if this scope runs alone
  std::map<const NodeDef*, Data> made_by_peers_;
};

}  // namespace brz::tf
