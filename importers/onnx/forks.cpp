#include "importers/onnx/forks.h"

#include <algorithm>
#include <array>
#include <limits>
#include <list>
#include <memory>
#include <unordered_map>

#include "importers/onnx/scope.h"
#include "importers/onnx/structure_flow.h"
#include "ir/analysis/contents.h"
#include "ir/model/input_types.h"

namespace brz::onnx {
namespace {

// How many nodes a fork may import. Where a guard can take its place, that soon compiles faster.
constexpr int64_t kMaxNodesIfGuardable = 64;
constexpr int64_t kMaxNodes = 20000;

struct Fork;

/// Where nodes go under some decisions.
struct Path {
  Scope* scope = nullptr;
  Region region;  // unused on the main path, whose nodes go to the region being built
  Decisions decisions;
  std::unique_ptr<Fork> fork;  // null unless one is open
};

struct Fork {
  const NodeProto* cause = nullptr;
  Value condition;
  std::array<Path, 2> sides;  // by outcome
  Names names;                // that the sides define
  int64_t imported = 0;

  bool defines(std::string_view name) const { return std::ranges::count(names, name) > 0; }
  bool feeds(const NodeProto& node) const {
    const auto is_defined = [&](std::string_view name) { return defines(name); };
    return std::ranges::any_of(node.inputs, is_defined) ||
           std::ranges::any_of(node.captures, is_defined);
  }
};

/// Forgets the decisions that are made while it lives.
class DecisionScope {
 public:
  explicit DecisionScope(Decisions& decisions) : decisions_(decisions), known_(decisions.size()) {}
  DecisionScope(const DecisionScope&) = delete;
  DecisionScope& operator=(const DecisionScope&) = delete;
  ~DecisionScope() { decisions_.resize(known_); }

 private:
  Decisions& decisions_;
  size_t known_;
};

/// Whether later nodes would know less if the two became one value. They may need a shape's
/// elements, or its length.
bool are_better_apart(const Structure& a, const Structure& b) {
  if (a.if_tensor() == nullptr || b.if_tensor() == nullptr) return false;
  const Value first = *a.if_tensor();
  const Value second = *b.if_tensor();
  return known_contents(first) || known_contents(second) ||
         (is_static(first.shape()) && is_static(second.shape()) && first.shape() != second.shape());
}

class ForkingImporter {
 public:
  ForkingImporter(Scope& scope, const Schedule& schedule)
      : scope_(scope), state_(scope.state()), graph_(state_.graph), schedule_(schedule) {}

  void import_all() {
    const DecisionScope decisions(state_.decisions);
    Path main{&scope_};
    for (; position_ < schedule_.nodes.size(); ++position_) {
      import(main, *schedule_.nodes[position_]);
    }
    finish(main);
  }

 private:
  static constexpr size_t kAfterAllNodes = std::numeric_limits<size_t>::max();

  /// How many times the node was imported.
  int64_t import(Path& path, const NodeProto& node) {
    while (!path.fork || !path.fork->feeds(node)) {
      try {
        path.scope->import_node(node);
        return 1;
      } catch (const Undecided& undecided) {
        if (path.fork) break;
        if (specialize(path, undecided.condition, node)) continue;
        open_fork(path, undecided.condition, node);
        break;
      }
    }
    return import_on_both_sides(path, node);
  }

  int64_t import_on_both_sides(Path& path, const NodeProto& node) {
    Fork& fork = *path.fork;
    int64_t imported = 0;
    std::array<std::optional<Error>, 2> errors;
    for (const bool outcome : {false, true}) {
      try {
        on_side(fork.sides[outcome], [&](Path& side) { imported += import(side, node); });
      } catch (const InputValuesNeeded&) {
        throw;
      } catch (const Error& error) {
        if (error.kind() == ErrorKind::internal) throw;
        if (error.kind() == ErrorKind::unsupported && is_guardable(fork)) ask_for_sizes(fork);
        errors[outcome] = error;
      }
    }
    std::ranges::copy_if(node.outputs, std::back_inserter(fork.names),
                         [](std::string_view name) { return !name.empty(); });
    fork.imported += imported;

    const auto& [if_false, if_true] = errors;
    if (if_false && if_true) throw Error(*if_false);
    if (if_false) {
      keep_side(path, true, if_false->what());
    } else if (if_true) {
      keep_side(path, false, if_true->what());
    } else if (is_ready_to_join(fork)) {
      join_sides(path);
    } else if (fork.imported > (is_guardable(fork) ? kMaxNodesIfGuardable : kMaxNodes)) {
      give_up(path);
    }
    return imported;
  }

  void finish(Path& path) {
    while (path.fork) {
      Fork& fork = *path.fork;
      for (Path& side : fork.sides) on_side(side, [&](Path& inner) { finish(inner); });
      Names varying = needed_names(fork);
      std::erase_if(varying, [&](std::string_view name) {
        return !differ_in_rank(fork.sides[0].scope->find(name), fork.sides[1].scope->find(name));
      });
      if (varying.empty() || scope_.is_main()) {
        state_.outputs_of_varying_rank.insert(varying.begin(), varying.end());
        join_sides(path);
      } else {
        give_up(path);
      }
    }
  }

  template <class Work>
  void on_side(Path& side, const Work& work) {
    const Graph::Insertion insertion(graph_, side.region);
    // The side may be dropped, and its nodes' addresses used again.
    const Evaluator::Checkpoint checkpoint(state_.evaluator);
    const DecisionScope decisions(state_.decisions);
    std::ranges::copy(side.decisions, std::back_inserter(state_.decisions));
    work(side);
  }

  void assume(Path& path, const Decision& decision) {
    path.decisions.push_back(decision);
    state_.decisions.push_back(decision);
  }

  void require(const Decision& decision, const NodeProto& cause, std::string message) {
    const SourceScope sources = scope_.attribute_to(cause);
    check(decision.outcome ? decision.condition : ~decision.condition, std::move(message));
  }

  /// Takes the condition as it is in the call that this import is for, if there is one.
  bool specialize(Path& path, Value condition, const NodeProto& cause) {
    const std::optional<Size> size = as_size(condition);
    if (!size || !state_.options.decide) return false;
    const std::optional<bool> outcome = state_.options.decide(graph_, *size);
    if (!outcome) return false;
    require({condition, *outcome}, cause,
            "the graph was made for sizes that give its result another rank");
    assume(path, {condition, *outcome});
    return true;
  }

  void open_fork(Path& path, Value condition, const NodeProto& cause) {
    if (last_uses_.empty()) find_last_uses();
    path.fork = std::make_unique<Fork>(Fork{&cause, condition});
    for (const bool outcome : {false, true}) {
      Path& side = path.fork->sides[outcome];
      side.scope = &scopes_.emplace_back(path.scope->continuation());
      side.decisions = {{condition, outcome}};
    }
  }

  void find_last_uses() {
    for (size_t position = 0; position < schedule_.nodes.size(); ++position) {
      const NodeProto& node = *schedule_.nodes[position];
      for (const std::string_view name : node.inputs) last_uses_[name] = position;
      for (const std::string_view name : node.captures) last_uses_[name] = position;
    }
    for (const std::string_view name : schedule_.wanted) last_uses_[name] = kAfterAllNodes;
  }

  Names needed_names(const Fork& fork) const {
    Names names = fork.names;
    std::erase_if(names, [&](std::string_view name) {
      const auto last_use = last_uses_.find(name);
      return last_use == last_uses_.end() || last_use->second <= position_;
    });
    return names;
  }

  bool is_ready_to_join(const Fork& fork) const {
    if (fork.sides[0].fork || fork.sides[1].fork) return false;
    return std::ranges::none_of(needed_names(fork), [&](std::string_view name) {
      const Structure a = fork.sides[0].scope->find(name);
      const Structure b = fork.sides[1].scope->find(name);
      return differ_in_rank(a, b) || are_better_apart(a, b);
    });
  }

  void take_nodes(Path& side) {
    std::ranges::move(side.region.nodes, std::back_inserter(graph_.insertion().nodes));
    side.region.nodes.clear();
  }

  void join_sides(Path& path) {
    const std::unique_ptr<Fork> fork = std::move(path.fork);
    const Names names = needed_names(*fork);
    const auto results = [&](Path& side) {
      take_nodes(side);
      Structures values;
      for (const std::string_view name : names) {
        Structure& value = values.emplace_back(side.scope->find(name));
        const Value* tensor = value.if_tensor();
        if (tensor != nullptr && scope_.is_main() &&
            state_.outputs_of_varying_rank.contains(name)) {
          value.contents = make_list(graph_, tensor->dtype(), {*tensor});
        }
      }
      return values;
    };
    try {
      const SourceScope sources = scope_.attribute_to(*fork->cause);
      const Structures joined = branch_structures(
          fork->condition, [&] { return results(fork->sides[1]); },
          [&] { return results(fork->sides[0]); });
      for (size_t i = 0; i < names.size(); ++i) path.scope->define(names[i], joined[i]);
    } catch (const Error& error) {
      throw error.within(describe(*fork->cause));
    }
  }

  /// Runs that would take the other side fail with `message`.
  void keep_side(Path& path, bool outcome, std::string message) {
    const std::unique_ptr<Fork> fork = std::move(path.fork);
    Path& side = fork->sides[outcome];
    require({fork->condition, outcome}, *fork->cause, std::move(message));
    take_nodes(side);
    for (const Decision& decision : side.decisions) assume(path, decision);
    for (const std::string_view name : needed_names(*fork)) {
      if (!side.fork || !side.fork->defines(name)) path.scope->define(name, side.scope->find(name));
    }
    path.fork = std::move(side.fork);
  }

  void give_up(Path& path) {
    const Fork& fork = *path.fork;
    if (is_guardable(fork)) ask_for_sizes(fork);
    if (const std::optional<Size> size = as_size(fork.condition)) {
      keep_side(path, estimate(*size) != 0,
                "the data gives its result a rank that Braze cannot carry through what follows");
      return;
    }
    const Tensor outcome = state_.evaluator.evaluate(
        fork.condition, fmt::format("the condition of {}", describe(*fork.cause)));
    keep_side(path, outcome.int_at(0) != 0, "its condition is not what it was at import");
  }

  static std::vector<std::string> symbols_of(const Fork& fork) {
    std::vector<std::string> symbols;
    collect_symbols(as_size(fork.condition).value_or(0), symbols);
    return symbols;
  }

  /// Whether the sizes of a call's inputs decide the condition.
  bool is_guardable(const Fork& fork) const {
    const std::vector<std::string> symbols = symbols_of(fork);
    return !symbols.empty() && std::ranges::all_of(symbols, [&](const std::string& symbol) {
      return find_input_symbol(graph_, symbol).has_value();
    });
  }

  [[noreturn]] static void ask_for_sizes(const Fork& fork) {
    const std::vector<std::string> symbols = symbols_of(fork);
    throw InputValuesNeeded(
        {}, fmt::format("{}: the rank of its result depends on the size {}\n  give an example of "
                        "the inputs, or fix that size, as with --dim {}=N",
                        describe(*fork.cause), join(symbols), symbols.front()));
  }

  Scope& scope_;
  ImportState& state_;
  Graph& graph_;
  const Schedule& schedule_;
  size_t position_ = 0;      // of the node being imported
  std::list<Scope> scopes_;  // of all sides so far: an inner fork may outlive the side it began on
  std::unordered_map<std::string_view, size_t> last_uses_;
};

}  // namespace

void import_with_forks(Scope& scope, const Schedule& schedule) {
  ForkingImporter(scope, schedule).import_all();
}

}  // namespace brz::onnx
