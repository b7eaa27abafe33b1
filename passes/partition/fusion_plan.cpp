#include "passes/partition/fusion_plan.h"

#include <algorithm>
#include <deque>
#include <limits>

#include "ir/analysis/indexing.h"
#include "ir/analysis/queries.h"
#include "passes/cloning.h"
#include "support/arena_map.h"

namespace brz {
namespace {

/// Limits on one kernel, which bound its compile time and the depth of the walks over it.
constexpr size_t kMaxMembers = 160;
constexpr size_t kMaxReadsPerView = 8;
constexpr int kMaxReindexing = 72;
/// The reindexing cost of each axis whose index is a quotient or a remainder. Simplifying nested
/// divisions takes exponential time.
constexpr int kDivisionCost = 9;
/// Threads share a kernel by rows, so few long rows would leave most of them idle.
constexpr int64_t kFewRows = 4;
constexpr int64_t kLongRow = 1 << 16;

constexpr int64_t kNever = std::numeric_limits<int64_t>::max();

/// Why a node does not join a kernel; null if it does.
using Refusal = const char*;

/// How often a kernel's loops come to each element of a value.
enum class Reach : uint8_t { once, at_most_once, repeatedly };

/// Which of a kernel's loops a read is in: those of the root, those over the rows, or all.
enum class Level : uint8_t { root, row, element };

struct Group;

/// One place where a kernel reads a value.
struct Read {
  Group* group;
  Index index;  // over the group's symbols; meaningless if reached repeatedly
  Reach reach;
  Level level;
  Index dropped;  // the symbols that a broadcast took away to get to the row level

  friend bool operator==(const Read&, const Read&) = default;
};

/// A kernel in the making. Its root is the node whose result its loops run over.
struct Group {
  FusionGroup fusion;
  int64_t position;  // of the root, which is where the kernel runs
  Index domain;      // the loop variables, one for each axis of the root
  Index rows;        // the symbols that run along a row
  bool root_is_per_row = false;
  bool has_product = false;
  /// As a scan or a scatter has. Such a kernel takes in nothing but element-wise work.
  bool root_has_own_loops = false;
  size_t parts = 0;  // of concats and pads, each of which is a branch in the kernel

  size_t size() const { return fusion.members.size() + parts; }

  Level resolve(Level level) const {
    if (level != Level::root) return level;
    return root_is_per_row ? Level::row : Level::element;
  }
};

/// What the later nodes want of a value.
struct Demand {
  std::vector<Read> reads;
  int64_t stored_by = kNever;  // the first position where a node outside all kernels needs it
  int reindexing = 0;          // the cost of the longest way to it from a kernel's loops
};

int reindexing_cost(const Node& node) {
  if (node.op == Op::pad) {
    return std::ranges::any_of(node.integers("interior"), std::identity()) ? 2 * kDivisionCost : 0;
  }
  if (node.op != Op::reshape) return has_trait(node.op, Trait::view) ? 1 : 0;
  Shape from = node.operands.front().shape();
  Shape to = node.type().shape;
  std::erase(from, 1);
  std::erase(to, 1);
  const auto same_in_front = std::ranges::mismatch(from, to).in1 - from.begin();
  for (Shape* shape : {&from, &to}) shape->erase(shape->begin(), shape->begin() + same_in_front);
  const auto same_behind =
      std::mismatch(from.rbegin(), from.rend(), to.rbegin(), to.rend()).first - from.rbegin();
  const auto mixed = static_cast<int>(std::max(std::ssize(from), std::ssize(to)) - same_behind);
  return 1 + (kDivisionCost * mixed);
}

Shape extents_of(const Index& symbols) {
  Shape extents;
  for (const Size& symbol : symbols) extents.push_back(extent_of(symbol));
  return extents;
}

class Planner {
 public:
  Planner(const Region& region, std::unordered_set<const Node*> appends, const Remark& why_not)
      : region_(region), why_not_(why_not), appends_(std::move(appends)) {
    for (const auto& node : region.nodes) {
      trace_reduction(*node);
      trace_product(*node);
      for (const Value operand : node->operands) {
        if (operand.op() == Op::pad && node->op != Op::reduce_window)
          unpooled_.insert(operand.node);
      }
    }
  }

  std::unordered_map<const Node*, FusionGroup> plan() {
    const int64_t end = std::ssize(region_.nodes);
    for (const Value result : region_.results) demands_[result].stored_by = end;
    for (int64_t position = end; position-- > 0;) place(*region_.nodes[position], position);
    std::unordered_map<const Node*, FusionGroup> fusions;
    for (Group& group : groups_) {
      std::ranges::reverse(group.fusion.members);
      const Node* root = group.fusion.members.back();
      fusions.emplace(root, std::move(group.fusion));
    }
    return fusions;
  }

 private:
  /// Notes the reduction, if any, that a node's result follows from element by element.
  void trace_reduction(const Node& node) {
    if (node.op == Op::reduce) reductions_[&node] = &node;
    if (!has_trait(node.op, Trait::elementwise) && node.op != Op::reshape) return;
    for (const Value operand : node.operands) {
      if (const auto found = reductions_.find(operand.node); found != reductions_.end()) {
        reductions_[&node] = found->second;
        return;
      }
    }
  }

  void trace_product(const Node& node) {
    const auto follows = [&](Value operand) { return after_product_.contains(operand.node); };
    const auto is_reduced = [&](Value operand) {
      return operand.op() == Op::broadcast && operand.node->operands[0].rank() > 0 &&
             reductions_.contains(operand.node->operands[0].node);
    };
    const bool passes_on = has_trait(node.op, Trait::elementwise) || node.op == Op::reshape;
    if (has_trait(node.op, Trait::epilogue) ||
        (passes_on && std::ranges::any_of(node.operands, follows) &&
         std::ranges::none_of(node.operands, is_reduced))) {
      after_product_.insert(&node);
    }
  }

  /// Whether the node's kernel has loops of its own kind, which store its result as it is.
  bool ends_its_kernel(const Node& node) const {
    return has_trait(node.op, Trait::ordered) || appends_.contains(&node) ||
           (has_trait(node.op, Trait::composite) && !has_trait(node.op, Trait::epilogue));
  }

  void store_by(Value value, int64_t position) {
    int64_t& stored_by = demands_[value].stored_by;
    stored_by = std::min(stored_by, position);
  }

  void place(Node& node, int64_t position) {
    if (needs_no_kernel(node) && !is_free(node)) {
      for (const Value value : used_values(node)) store_by(value, position);
      return;
    }
    const Demand demand = std::move(demands_[node.result()]);
    demands_.erase(node.result());
    if (demand.reads.empty() && demand.stored_by == kNever) return;
    int reindexing = demand.reindexing + reindexing_cost(node);
    const bool too_far = reindexing > kMaxReindexing;
    if (node.op == Op::reshape && (too_far || demand.reads.empty())) {
      store_by(node.operands.front(), too_far ? position : demand.stored_by);
      return;
    }
    if (!too_far && is_free(node) && (demand.stored_by == kNever || needs_no_kernel(node))) {
      place_free(node, demand);
    } else if (!too_far && is_padding_of_pools(node, demand)) {
      place_free(node, demand);
    } else if (const Refusal refusal =
                   too_far ? "the index arithmetic would grow too long" : join(node, demand)) {
      if (why_not_) why_not_(node, refusal);
      start_group(node, position);
      reindexing = reindexing_cost(node);
    }
    if (has_trait(node.op, Trait::epilogue)) return;
    for (const Value operand : node.operands) {
      int& longest = demands_[operand].reindexing;
      longest = std::max(longest, reindexing);
    }
  }

  /// A pool tests its taps for padding as cheaply as it would load them from a padded copy.
  bool is_padding_of_pools(const Node& node, const Demand& demand) const {
    return node.op == Op::pad && !unpooled_.contains(&node) && demand.stored_by == kNever &&
           reindexing_cost(node) == 0;
  }

  void place_free(Node& node, const Demand& demand) {
    std::unordered_map<Group*, size_t> counts;
    for (const Read& read : demand.reads) ++counts[read.group];
    for (const Read& read : demand.reads) {
      Group& group = *read.group;
      if (counts[&group] > kMaxReadsPerView) {
        add_reads_repeatedly(node, group);
      } else {
        add_operand_reads(node, read);
      }
      if (group.fusion.members.back() != &node) group.fusion.members.push_back(&node);
    }
    if (demand.stored_by == kNever) return;
    for (const Value operand : node.operands) store_by(operand, demand.stored_by);
  }

  /// Adds the node to the earliest group that reads it, if that repeats no work.
  Refusal join(Node& node, const Demand& demand) {
    if (demand.reads.empty()) return "its result is needed in memory, and no kernel here reads it";
    Read read = *std::ranges::min_element(demand.reads, {},
                                          [](const Read& each) { return each.group->position; });
    Group& group = *read.group;
    bool shared = demand.stored_by != kNever;
    for (const Read& other : demand.reads) {
      if (other.group != &group) {
        shared = true;
      } else if (other.reach == Reach::repeatedly || other.index != read.index) {
        return "its reader takes each element more than once, and would compute it as often";
      } else if (other.reach == Reach::once &&
                 (read.reach != Reach::once || other.level == Level::row)) {
        read = other;
      }
    }
    if (demand.stored_by < group.position)
      return "its result is needed in memory before its reader runs";
    if (group.size() >= kMaxMembers) return "its reader's kernel is full";
    if (shared && (read.reach != Reach::once || group.root_has_own_loops)) {
      return "others need its whole result, which its reader's loops would not store";
    }
    if (shared && !group.rows.empty() && after_product_.contains(&node)) {
      return "its result is stored anyway, and is best made while a product's sums are in the "
             "cache";
    }
    const Node& root = *group.fusion.members.front();
    if (root.op == Op::concat && root.integer("axis") == root.type().rank() - 1 &&
        after_product_.contains(&node)) {
      return "it is best made while a product's sums are in the cache, and then needs no copy";
    }
    if (node.op == Op::copy) return "it lays its operand out in memory";
    if (ends_its_kernel(node)) {
      return node.regions.empty() ? "it goes through its elements in order"
                                  : "it has a kernel of its own";
    }
    if (!admits(group, node, read)) return "it needs other loops than its reader's kernel has";
    group.fusion.members.push_back(&node);
    if (node.op == Op::concat || node.op == Op::pad) group.parts += node.operands.size();
    if (shared) group.fusion.outputs.push_back(node.result());
    add_operand_reads(node, read);
    return nullptr;
  }

  /// Whether the group's loops suit the node. If so, it may have taken on the node's rows.
  bool admits(Group& group, const Node& node, const Read& read) {
    const bool can_gain_loops = group.rows.empty() && !group.has_product &&
                                !group.root_has_own_loops && !group.root_is_per_row &&
                                read.reach == Reach::once;
    if (has_trait(node.op, Trait::epilogue)) {
      if (!can_gain_loops || read.level != Level::root) return false;
      group.has_product = true;
      return true;
    }
    if (!read.dropped.empty() && read.dropped != group.rows) {
      if (!can_gain_loops || !adopt_rows(group, node, read.dropped)) return false;
    }
    if (node.op != Op::reduce) return true;
    if (can_gain_loops && read.level == Level::root) {
      extend_with_rows(group, node);
      return true;
    }
    return read.reach == Reach::once && group.resolve(read.level) == Level::row &&
           row_extents(node) == extents_of(group.rows);
  }

  /// Makes `symbols` the rows of a group whose root has them too, as that of a softmax has.
  bool adopt_rows(Group& group, const Node& node, const Index& symbols) {
    const auto reduction = reductions_.find(&node);
    if (reduction == reductions_.end() || row_extents(*reduction->second) != extents_of(symbols)) {
      return false;
    }
    if (estimate(element_count(node.type().shape)) < kFewRows &&
        estimate(element_count(extents_of(symbols))) > kLongRow) {
      return false;
    }
    group.rows = symbols;
    for (const Size& symbol : symbols) {
      group.fusion.rows.push_back(std::ranges::find(group.domain, symbol) - group.domain.begin());
    }
    return true;
  }

  static void extend_with_rows(Group& group, const Node& reduction) {
    group.rows = symbolic_index(row_extents(reduction), "r");
    group.root_is_per_row = true;
  }

  void start_group(Node& root, int64_t position) {
    Group& group = groups_.emplace_back(Group{{{&root}, {root.result()}}, position});
    group.domain = symbolic_index(root.type().shape, "i");
    group.has_product = has_trait(root.op, Trait::epilogue);
    group.root_has_own_loops = ends_its_kernel(root);
    group.fusion.appends = appends_.contains(&root);
    if (root.op == Op::reduce) extend_with_rows(group, root);
    add_operand_reads(root, {&group, group.domain, Reach::once, Level::root});
  }

  void add_read(Value value, Read read) {
    std::vector<Read>& reads = demands_[value].reads;
    // The reads of one group mostly come in a row, and a value may have very many groups.
    const auto recent = std::span(reads).last(std::min(reads.size(), kMaxReadsPerView));
    if (std::ranges::find(recent, read) == recent.end()) reads.push_back(std::move(read));
  }

  void add_reads_repeatedly(const Node& node, Group& group) {
    for (const Value operand : node.operands) add_read(operand, {&group, {}, Reach::repeatedly});
  }

  void add_operand_reads(const Node& node, const Read& read) {
    if (read.reach == Reach::repeatedly || appends_.contains(&node)) {
      add_reads_repeatedly(node, *read.group);
    } else if (has_trait(node.op, Trait::elementwise) || node.op == Op::copy) {
      for (const Value operand : node.operands) add_read(operand, read);
    } else if (has_trait(node.op, Trait::ordered) && node.op != Op::scatter) {
      add_read(node.operands.front(), read);
      for (const Value other : std::span(node.operands).subspan(1))
        add_read(other, {read.group, {}, Reach::repeatedly});
    } else if (has_trait(node.op, Trait::view)) {
      add_read(node.operands.front(), read_through_view(node, read));
    } else if (node.op == Op::reduce) {
      add_read(node.operands.front(),
               {read.group, reduced_index(node, read.index, read.group->rows), Reach::once,
                Level::element});
    } else if (node.op == Op::pad || node.op == Op::concat) {
      for (size_t i = 0; i < node.operands.size(); ++i) {
        const bool is_fill = node.op == Op::pad && i == 1;
        add_read(node.operands[i], is_fill ? Read{read.group, {}, Reach::repeatedly}
                                           : Read{read.group, part_index(node, i, read.index).index,
                                                  Reach::at_most_once, read.level, read.dropped});
      }
    } else {
      add_reads_repeatedly(node, *read.group);
    }
  }

  static Read read_through_view(const Node& view, const Read& read) {
    Read source = read;
    source.index = operand_index(view, read.index);
    if (view.op == Op::slice) source.reach = Reach::at_most_once;
    if (view.op != Op::broadcast) return source;

    const Shape& from = view.operands.front().shape();
    const Shape& to = view.type().shape;
    const size_t added = to.size() - from.size();
    Index dropped;
    bool regular = true;
    for (size_t axis = 0; axis < to.size(); ++axis) {
      const Size size = axis < added ? Size(1) : from[axis - added];
      if (size == to[axis]) continue;
      const std::string* symbol = read.index[axis].as_symbol();
      regular = regular && size == 1 && symbol != nullptr &&
                !read.index[axis].as_atom()->operands.empty() &&
                std::ranges::none_of(source.index,
                                     [&](const Size& kept) { return uses_symbol(kept, *symbol); });
      dropped.push_back(read.index[axis]);
    }
    if (dropped.empty()) return source;
    if (!regular || read.reach != Reach::once ||
        read.group->resolve(read.level) != Level::element) {
      return {read.group, {}, Reach::repeatedly};
    }
    return {read.group, std::move(source.index), Reach::once, Level::row, std::move(dropped)};
  }

  const Region& region_;
  const Remark& why_not_;
  std::unordered_set<const Node*> appends_;
  /// The nodes that could be in the epilogue of a product.
  ArenaSet<const Node*> after_product_;
  /// The pads that something other than a pool reads.
  ArenaSet<const Node*> unpooled_;
  ArenaMap<const Node*, const Node*> reductions_;
  ArenaMap<Value, Demand> demands_;
  std::deque<Group> groups_;
};

}  // namespace

bool needs_no_kernel(const Node& node) {
  return node.op == Op::reshape || node.op == Op::sizes || node.op == Op::constant ||
         node.op == Op::check || node.op == Op::bind_size ||
         has_trait(node.op, Trait::control_flow);
}

std::unordered_map<const Node*, FusionGroup> plan_fusions(const Region& region,
                                                          std::unordered_set<const Node*> appends,
                                                          const Remark& why_not) {
  return Planner(region, std::move(appends), why_not).plan();
}

}  // namespace brz
