#include "compiler/cpu/chains.h"

#include <algorithm>
#include <numeric>

#include "ir/analysis/queries.h"
#include "passes/cleanup/dead_code.h"
#include "passes/cloning.h"
#include "passes/rewriter.h"

namespace brz {
namespace {

constexpr size_t kMaxStages = 4;
/// With fewer rows in a block, the right operands would not arrive as fast as they are used.
constexpr int64_t kFewestRows = 24;
constexpr int64_t kMostRows = 96;
/// Beside a window, whose blocks are whole lines of any length. Tiles of most heights fill it.
constexpr int64_t kRowsBesideWindow = 360;
/// A chain gets about this many work items if it can, so that threads share it evenly.
constexpr int64_t kWantedItems = 24;

struct Chain {
  std::vector<RowStage> stages;
  std::vector<Node*> members;  // the stages, and the reshapes between them

  int64_t weight_bytes() const {
    int64_t total = 0;
    for (const RowStage& stage : stages) total += std::min(stage.weight_bytes(), kMaxSymbolValue);
    return total;
  }

  Chain take_last() {
    Chain last{{stages.back()}, {members.back()}};
    stages.pop_back();
    members.pop_back();
    while (!members.empty() && members.back()->op == Op::reshape) members.pop_back();
    return last;
  }
};

/// The value's bytes with unknown sizes taken as 1: a chain of few rows would leave threads idle.
int64_t least_bytes(Value value) {
  return substitute(value.type().bytes(), [](const std::string&) { return Size(1); }).constant();
}

class ChainFinder {
 public:
  explicit ChainFinder(const HostTarget& target) : target_(target) {}

  void search(const Region& region) {
    std::unordered_set<const Node*> local;
    std::unordered_map<Value, int> uses;
    for (const Value result : region.results) ++uses[result];
    for (const auto& node : region.nodes) {
      local.insert(node.get());
      for (const Value value : node->op == Op::fusion ? node->operands : used_values(*node))
        ++uses[value];
    }
    for (const auto& node : region.nodes) {
      if (node->op == Op::fusion) {
        add(*node, local, uses);
      } else if (!device_of(*node).is_gpu() &&
                 (node->op != Op::cluster || node->integer("once") == 0)) {
        for (const Region& inner : node->regions) search(inner);
      }
    }
  }

  int64_t block_rows(const Chain& chain) const {
    int64_t granule = 1;
    int64_t row_bytes = 1;
    for (const RowStage& stage : chain.stages) {
      if (stage.window() != nullptr) return kRowsBesideWindow;
      if (std::lcm(granule, stage.granule()) <= 2 * kFewestRows)
        granule = std::lcm(granule, stage.granule());
      row_bytes += estimate(stage.columns()) * byte_width(stage.fusion().type().dtype);
    }
    const Size rows = chain.stages.back().rows();
    const int64_t most = rows.is_constant() ? std::min(target_.l2_bytes / 4 / row_bytes,
                                                       rows.constant() / kWantedItems)
                                            : 0;
    const Size span = rows_between_breaks(chain.stages);
    Size block = std::clamp(most, kFewestRows, kMostRows);
    if (span.is_constant() && span != 0) block = ceil_div(span, ceil_div(span, block));
    return round_up(block, granule).constant();
  }

  /// Each chain by the fusion of its last stage, which may be its only one.
  std::unordered_map<const Node*, Chain> chains;

 private:
  void add(Node& fusion, const std::unordered_set<const Node*>& local,
           const std::unordered_map<Value, int>& uses) {
    const std::optional<RowStage> stage = RowStage::of(fusion, target_);
    if (!stage) return;
    Chain chain;
    for (size_t operand = 0; operand < fusion.operands.size() && chain.stages.empty(); ++operand) {
      const auto used_here_alone = [&](Value value) {
        return local.contains(value.node) && uses.at(value) == 1;
      };
      std::vector<Node*> reshapes;
      Value link = fusion.operands[operand];
      for (; link.op() == Op::reshape && used_here_alone(link); link = link.node->operands.front())
        reshapes.insert(reshapes.begin(), link.node);
      const auto earlier = chains.find(link.node);
      if (earlier == chains.end() || !used_here_alone(link)) continue;
      // A window takes its producer out of any other chain, as its input is the largest tensor.
      Chain before = earlier->second;
      const Chain joined =
          stage->window() != nullptr ? before.take_last() : std::exchange(before, {});
      if (!extends(joined, *stage, operand)) continue;
      chain = joined;
      chains.erase(earlier);
      if (!before.stages.empty()) chains.emplace(before.members.back(), before);
      chain.members.insert(chain.members.end(), reshapes.begin(), reshapes.end());
    }
    chain.stages.push_back(*stage);
    chain.members.push_back(&fusion);

    chains.emplace(&fusion, std::move(chain));
  }

  bool extends(const Chain& chain, const RowStage& next, size_t operand) const {
    const RowStage& last = chain.stages.back();
    const bool has_window = std::ranges::any_of(chain.stages, &RowStage::window);
    std::optional<Size> matrix_rows = next.matrix_rows();
    for (const RowStage& stage : chain.stages) {
      if (matrix_rows && stage.matrix_rows() && stage.matrix_rows() != matrix_rows) return false;
      if (!matrix_rows) matrix_rows = stage.matrix_rows();
    }
    if (const Node* conv = next.window()) {
      const Value input = conv->operands[0];
      if (has_window || estimate(lines_read(*conv, 1) * line_bytes(input)) > target_.l2_bytes ||
          last.rows() != input.dim(0) * input.dim(1) * input.dim(2))
        return false;
    } else if (next.rows() != last.rows()) {
      return false;
    }
    if (matrix_rows && (has_window || next.window() != nullptr)) return false;
    const bool is_attention = matrix_rows && next.weight_bytes() == 0 && chain.weight_bytes() == 0;
    // The blocks of a chain with a window follow the real sizes, so a guess does little harm.
    const Value between = last.fusion().result();
    const int64_t bytes = has_window || next.window() != nullptr ? estimate(between.type().bytes())
                                                                 : least_bytes(between);
    const bool leaves_cache = bytes > target_.l2_bytes &&
                              next.weight_bytes() <= (target_.l2_bytes / 4) - chain.weight_bytes();
    return (is_attention || leaves_cache) && chain.stages.size() < kMaxStages &&
           last.writes_rows() && next.reads_rows(operand, last.columns());
  }

  const HostTarget& target_;
};

}  // namespace

Size lines_read(const Node& conv, const Size& lines) {
  return ((lines - 1) * conv.integers("strides")[0]) +
         ((conv.operands[1].dim(0) - 1) * conv.integers("dilations")[0]) + 1;
}

Size line_bytes(Value images) { return images.dim(2) * images.dim(3) * byte_width(images.dtype()); }

Size rows_between_breaks(std::span<const RowStage> stages) {
  for (const RowStage& stage : stages) {
    if (const std::optional<Size> rows = stage.matrix_rows()) return *rows;
  }
  return stages.back().rows();
}

bool chain_kernels(Graph& graph, const HostTarget& target) {
  ChainFinder finder(target);
  finder.search(graph.body);
  std::erase_if(finder.chains, [](const auto& entry) { return entry.second.stages.size() == 1; });
  if (finder.chains.empty()) return false;
  rewrite(graph, [&](const Node& node) -> Replacement {
    const auto found = finder.chains.find(&node);
    if (found == finder.chains.end()) return std::nullopt;
    return outline(Op::fusion, {{"block", finder.block_rows(found->second)}}, found->second.members,
                   node.results(), std::identity())
        .results();
  });
  remove_dead_code(graph);
  return true;
}

}  // namespace brz
