// A work item is a block of rows, which goes through one tree after another, so that a tree is read
// from memory once for all of them. No way down a tree has a branch that depends on the data:
//
//   descending  takes 8 rows, or 8 trees of one row, down side by side, to hide the loads' latency
//   sweeping    visits every test of a small tree, and moves those rows on that stand at it
#include <algorithm>

#include "compiler/cpu/loops.h"
#include "compiler/cpu/schedules.h"
#include "compiler/kernel/scalar_ops.h"
#include "ir/analysis/queries.h"
#include "ir/tree_tables.h"
#include "passes/cloning.h"

namespace brz {
namespace {

using kir::Scalar;

constexpr int64_t kSideBySide = 8;
constexpr int64_t kMostRows = 256;
constexpr int64_t kFewestRows = 32;
/// Sweeping pays for a tree of up to this many nodes for each lane of a vector.
constexpr int64_t kSweptNodesPerLane = 16;
constexpr int64_t kFewestSweptRows = 48;
constexpr int64_t kPlaceBytes = sizeof(int32_t);
constexpr int64_t kCyclesPerTree = 16;

class TreeSchedule {
 public:
  TreeSchedule(const Node& fusion, const Node& forest, const HostTarget& target)
      : frame_(fusion, target),
        builder_(frame_.builder()),
        elements_(frame_.region()),
        forest_(forest),
        key_dtype_(keys().dtype()),
        lanes_(target.vector_bytes / static_cast<int>(kPlaceBytes)),
        columns_(keys().dim(1).constant()),
        count_(forest.operands[trees::kNodes].dim(1).constant()),
        trees_(forest.operands[trees::kRoots].dim(0).constant()),
        sweeps_(key_dtype_ == DType::u32 && count_ <= trees_ * kSweptNodesPerLane * lanes_ &&
                columns_ <= count_ / 4 && columns_ * kMostRows * kPlaceBytes <= target.l2_bytes) {}

  Kernel emit() {
    const Size rows = keys().dim(0);
    const Size blocks = max(round_up(ceil_div(rows, kMostRows), KernelFrame::threads()), 1);
    const Size block =
        min(max(round_up(ceil_div(rows, blocks), kFewestRows), kFewestRows), kMostRows);
    places_ = frame_.scratch(kMostRows * kPlaceBytes);
    if (sweeps_) by_column_ = frame_.scratch(columns_ * kMostRows * kPlaceBytes);
    for_each_item(Site(frame_), {ceil_div(rows, block)}, [&](Site& site, const Index& place) {
      first_row_ = site.value(place[0] * block);
      rows_ = site.value(min(rows - place[0] * block, block));
      clear_totals();
      builder_.when(rows_ < kSideBySide, [&] {
        builder_.for_each(builder_.index(0), rows_, [&](kir::Value row) { descend_one_row(row); });
      });
      const kir::Value is_swept =
          sweeps_ ? rows_ >= kFewestSweptRows : builder_.integer(Scalar::i1, 0);
      builder_.when(is_swept, [&] { transpose_keys(); });
      builder_.when(rows_ >= kSideBySide, [&] {
        builder_.for_each(builder_.index(0), builder_.index(trees_), [&](kir::Value tree) {
          builder_.when(is_swept, [&] { sweep(tree); });
          builder_.when(~is_swept, [&] { descend_rows(tree); });
          builder_.for_each(builder_.index(0), rows_,
                            [&](kir::Value row) { add_leaf(row, tree, place_at(row)); });
        });
      });
    });
    return frame_.finish(ceil_div(rows, block), min(rows, block) * trees_ * kCyclesPerTree)
        .described(fmt::format("{} trees, {}", trees_, sweeps_ ? "swept" : "descended"));
  }

 private:
  Value keys() const { return forest_.operands[trees::kKeys]; }
  int64_t key_bytes() const { return byte_width(key_dtype_); }
  bool has_masks() const { return forest_.integer("has_masks") != 0; }

  /// A table of one element may have become a constant of the kernel.
  kir::Value element(trees::Operand which, const kir::Values& index) {
    const Value table = forest_.operands[which];
    Site site(frame_);
    Index place;
    for (size_t axis = 0; axis < index.size(); ++axis)
      place.push_back(site.bind_fresh(table.shape()[axis], index[axis]));
    return elements_.compute(site, table, place);
  }
  kir::Value field(trees::Field which, kir::Value node) {
    return builder_.load({kir::memory_scalar(key_dtype_)},
                         offset(offset(nodes(), node, key_bytes()), which * count_, key_bytes()));
  }
  kir::Value nodes() { return frame_.operand(forest_.operands[trees::kNodes]); }
  static kir::Value as_index(kir::Value x) { return unsigned_convert(x, Scalar::i64); }
  kir::Value root_of(kir::Value tree) { return as_index(element(trees::kRoots, {tree})); }
  kir::Value place_at(kir::Value slot) {
    return as_index(builder_.load({Scalar::i32}, offset(places_, slot, kPlaceBytes)));
  }
  kir::Value keys_of(kir::Value row) {
    return offset(frame_.operand(without_reshapes(keys())), first_row_ + row,
                  columns_ * key_bytes());
  }
  kir::Value totals_of(kir::Value row) {
    const Type& type = forest_.type();
    return offset(frame_.result(0), first_row_ + row,
                  type.shape[1].constant() * byte_width(type.dtype));
  }

  void clear_totals() {
    const Type& type = forest_.type();
    const Op combine = forest_.combiner().value();
    const kir::Value neutral = combine == Op::add ? builder_.real(kir::memory_scalar(type.dtype), 0)
                                                  : kir::identity(builder_, combine, type.dtype);
    const kir::Value first = totals_of(builder_.index(0));
    builder_.for_each(builder_.index(0), rows_ * type.shape[1].constant(), [&](kir::Value i) {
      builder_.store(offset(first, i, byte_width(type.dtype)), neutral);
    });
  }

  void add_leaf(kir::Value row, kir::Value tree, kir::Value leaf) {
    const Value table = forest_.operands[trees::kWeights];
    const DType dtype = table.dtype();
    const int64_t bytes = byte_width(dtype);
    const int64_t width = table.dim(1).constant();
    const kir::Value weights = offset(frame_.operand(table), leaf, width * bytes);
    const kir::Value totals =
        offset(totals_of(row), as_index(element(trees::kStarts, {tree})), bytes);
    int64_t done = 0;
    for (int lanes = lanes_; lanes > 0; lanes /= 2) {
      const kir::Type type = {kir::memory_scalar(dtype), lanes};
      const auto add = [&](kir::Value at) {
        const kir::Value total = offset(totals, at, bytes);
        builder_.store(total, kir::apply(forest_.combiner().value(), dtype,
                                         {builder_.load(type, total),
                                          builder_.load(type, offset(weights, at, bytes))}));
      };
      const int64_t first = std::exchange(done, width - (width % lanes));
      if (done - first == lanes) add(builder_.index(first));
      if (done - first > lanes)
        builder_.for_steps(builder_.index(first), builder_.index(done), lanes, add, true);
    }
  }

  /// Takes each of `nodes` down to a leaf, with the keys at the address that `row_of` gives for it.
  void descend(const kir::Values& starts, const std::function<kir::Value(int64_t)>& row_of,
               kir::Value slot) {
    // Rows only move on, so they have all arrived when the sum of their places stays the same.
    kir::Values state = starts;
    state.push_back(builder_.index(-1));
    state =
        builder_.while_loop(builder_.integer(Scalar::i1, 1), state, [&](const kir::Values& now) {
          kir::Values next = {{}};
          kir::Value sum = builder_.index(0);
          for (int64_t i = 0; i < kSideBySide; ++i) {
            kir::Value key = builder_.load(
                {kir::memory_scalar(key_dtype_)},
                offset(row_of(i), as_index(field(trees::kColumn, now[i])), key_bytes()));
            if (has_masks()) key = key & field(trees::kMask, now[i]);
            next.push_back(as_index(field(trees::kNext, now[i])) +
                           as_index(unsigned_lt(field(trees::kThreshold, now[i]), key)));
            sum = sum + next.back();
          }
          next.front() = not_equal(sum, now.back());
          next.push_back(sum);
          return next;
        });
    for (int64_t i = 0; i < kSideBySide; ++i)
      builder_.store(offset(offset(places_, slot, kPlaceBytes), i, kPlaceBytes),
                     convert(state[i], Scalar::i32));
  }

  void descend_rows(kir::Value tree) {
    builder_.for_steps(
        builder_.index(0), rows_, kSideBySide,
        [&](kir::Value wanted) {
          // The last group may overlap the one before it.
          const kir::Value row = min(wanted, rows_ - kSideBySide);
          descend(
              kir::Values(kSideBySide, root_of(tree)),
              [&](int64_t i) { return offset(keys_of(row), i, columns_ * key_bytes()); }, row);
        },
        true);
  }

  void descend_one_row(kir::Value row) {
    builder_.for_steps(
        builder_.index(0), builder_.index(trees_), kSideBySide,
        [&](kir::Value first) {
          kir::Values roots;
          for (int64_t i = 0; i < kSideBySide; ++i)
            roots.push_back(root_of(min(first + i, trees_ - 1)));
          descend(roots, [&](int64_t) { return keys_of(row); }, builder_.index(0));
          builder_.for_each(builder_.index(0), min(trees_ - first, kSideBySide),
                            [&](kir::Value i) { add_leaf(row, first + i, place_at(i)); });
        },
        true);
  }

  /// A vector's comparison takes its lanes as signed, so the top bit of what it compares is
  /// flipped.
  static kir::Value flipped(kir::Value x) { return x ^ INT32_MIN; }

  void transpose_keys() {
    builder_.for_each(builder_.index(0), rows_, [&](kir::Value row) {
      builder_.for_each(builder_.index(0), builder_.index(columns_), [&](kir::Value column) {
        const kir::Value key =
            builder_.load({Scalar::i32}, offset(keys_of(row), column, kPlaceBytes));
        builder_.store(
            offset(offset(by_column_, row, kPlaceBytes), column, kMostRows * kPlaceBytes),
            has_masks() ? key : flipped(key));
      });
    });
  }

  void sweep(kir::Value tree) {
    const kir::Type vector = {Scalar::i32, lanes_};
    const auto for_vectors = [&](const std::function<void(kir::Value)>& body) {
      builder_.for_steps(
          builder_.index(0), rows_, kFewestRows,
          [&](kir::Value row) {
            for (int64_t more = 0; more < kFewestRows; more += lanes_) body(row + more);
          },
          true);
    };
    const auto lanes_of = [&](kir::Value x) { return splat(convert(x, Scalar::i32), lanes_); };
    const kir::Value root = root_of(tree);
    for_vectors(
        [&](kir::Value row) { builder_.store(offset(places_, row, kPlaceBytes), lanes_of(root)); });
    const kir::Value end = select(tree + 1 < trees_, root_of(min(tree + 1, trees_ - 1)), count_);
    builder_.for_each(root, end, [&](kir::Value node) {
      const kir::Value next = field(trees::kNext, node);
      builder_.when(not_equal(as_index(next), node), [&] {
        const kir::Value keys =
            offset(by_column_, as_index(field(trees::kColumn, node)), kMostRows * kPlaceBytes);
        const kir::Value threshold = flipped(field(trees::kThreshold, node));
        const kir::Value mask = has_masks() ? field(trees::kMask, node) : kir::Value();
        for_vectors([&](kir::Value row) {
          kir::Value key = builder_.load(vector, offset(keys, row, kPlaceBytes));
          if (mask) key = flipped(key & mask);
          const kir::Value address = offset(places_, row, kPlaceBytes);
          const kir::Value place = builder_.load(vector, address);
          const kir::Value child = next + convert(key > threshold, Scalar::i32);
          // A plain choice would become a masked store, which is slow on some processors.
          builder_.store(address, max(place, select(equal(place, lanes_of(node)), child, 0)));
        });
      });
    });
  }

  KernelFrame frame_;
  kir::Builder& builder_;
  Elements elements_;
  const Node& forest_;
  DType key_dtype_;
  int lanes_;
  int64_t columns_;
  int64_t count_;  // of nodes
  int64_t trees_;
  bool sweeps_;

  // Scratch memory: the node at which each row stands, and the block's keys column by column.
  kir::Value places_;
  kir::Value by_column_;
  // Of the item being written.
  kir::Value first_row_;
  kir::Value rows_;
};

template <class Key>
bool has_sound_nodes(const Node& forest, const Tensor& nodes, const Ints& roots) {
  const int64_t count = nodes.dims()[1];
  const auto field = [&](trees::Field which, int64_t node) {
    return nodes.elements<Key>()[(which * count) + node];
  };
  constexpr Key kAllBits = ~Key{0};
  const auto columns = static_cast<uint64_t>(forest.operands[trees::kKeys].dim(1).constant());
  const bool has_masks = forest.integer("has_masks") != 0;
  for (size_t tree = 0; tree < roots.size(); ++tree) {
    const int64_t end = tree + 1 < roots.size() ? roots[tree + 1] : count;
    if (roots[tree] < 0 || roots[tree] >= end || end > count) return false;
    for (int64_t node = roots[tree]; node < end; ++node) {
      const auto next = static_cast<int64_t>(field(trees::kNext, node));
      const bool stays_inside =
          next == node ? field(trees::kThreshold, node) == kAllBits : next > node && next < end - 1;
      if (!stays_inside || field(trees::kColumn, node) >= columns ||
          (!has_masks && field(trees::kMask, node) != kAllBits)) {
        return false;
      }
    }
  }
  return true;
}

}  // namespace

// The kernel checks no index, and a graph that was written by hand may have any tables at all.
bool suits_tree_schedule(const Node& forest, const HostTarget& /*target*/) {
  const Values& in = forest.operands;
  // The kernel reads these from memory, row by row.
  for (const trees::Operand table : {trees::kKeys, trees::kWeights}) {
    if (is_free(*in[table].node)) return false;
  }
  if (!std::ranges::all_of(std::span(in).subspan(1),
                           [](Value x) { return x.op() == Op::constant; }))
    return false;
  const int64_t last_start = (forest.type().shape[1] - in[trees::kWeights].dim(1)).constant();
  if (!std::ranges::all_of(in[trees::kStarts].node->tensor().to_ints(),
                           [&](int64_t start) { return start >= 0 && start <= last_start; })) {
    return false;
  }
  const Tensor nodes = in[trees::kNodes].node->tensor().aligned();
  const Ints roots = in[trees::kRoots].node->tensor().to_ints();
  return nodes.dtype() == DType::u32 ? has_sound_nodes<uint32_t>(forest, nodes, roots)
                                     : has_sound_nodes<uint64_t>(forest, nodes, roots);
}

Kernel schedule_trees(const Node& fusion, const Node& forest, const HostTarget& target) {
  return TreeSchedule(fusion, forest, target).emit();
}

}  // namespace brz
