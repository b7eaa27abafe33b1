// A work item is one block of rows. Each stage's own kernel is written into the loop, and is given
// an address for the matrix between two stages at which just the block's rows fall into scratch
// memory.
#include <algorithm>

#include "compiler/cpu/chains.h"
#include "compiler/cpu/loops.h"
#include "compiler/kernel/site.h"
#include "ir/analysis/queries.h"
#include "runtime/cpu/abi.h"

namespace brz {
namespace {

using kir::Scalar;

class ChainSchedule {
 public:
  ChainSchedule(const Node& chain, const HostTarget& target)
      : frame_(chain), builder_(frame_.builder()), block_(chain.integer("block")) {
    for (const auto& node : frame_.region().nodes) {
      if (node->op == Op::fusion) stages_.push_back(RowStage::of(*node, target).value());
    }
  }

  Kernel emit() {
    const kir::Value next_item = frame_.memo();
    const Size span = rows_between_breaks(stages_);
    const Shape counts = {spans(), ceil_div(span, block_)};
    for_each_item(Site(frame_), counts, [&](Site& site, const Index& place) {
      const Size first = place[1] * block_;
      const Rows own{place[0] * span + first, place[0] * span + min(first + block_, span), block_};
      size_t next = 0;
      if (const Node* conv = stages_[1].window()) {
        const kir::Value position = site.value(linearize(place, counts));
        const kir::Value continues =
            equal(builder_.load({Scalar::i64}, next_item), position) & (site.value(place[1]) > 0);
        emit_before_window(site, *conv, place[0], floor_div(first, stages_[1].granule()),
                           continues);
        builder_.store(next_item, position + 1);
        ++next;
      }
      for (; next < stages_.size(); ++next) {
        if (next + 1 < stages_.size()) reserve(site, stages_[next], own);
        emit_stage(
            site, next, site.value(own.first), site.value(own.end),
            {block_,
             stages_[next].matrix_rows().value_or(stages_[next].rows()) == span ? block_ : 1});
      }
    });
    return frame_.finish(element_count(counts), cost_)
        .described(fmt::format("{} stages, {} rows", stages_.size(), block_));
  }

 private:
  /// A range among all of a stage's rows, and the most that any block has.
  struct Rows {
    Size first;
    Size end;
    int64_t most;
  };

  /// How many matrices or images there are.
  Size spans() const {
    for (const RowStage& stage : stages_) {
      if (const Node* conv = stage.window()) return conv->type().shape[0];
      if (stage.matrix_rows()) return stage.matrices();
    }
    return 1;
  }

  static Size row_bytes(const RowStage& stage) {
    return stage.columns() * byte_width(stage.fusion().type().dtype);
  }

  /// Gives the scratch memory for these rows of the stage's result.
  kir::Value reserve(const Site& site, const RowStage& stage, const Rows& rows) {
    const kir::Value memory = frame_.scratch(row_bytes(stage) * rows.most);
    between_[stage.fusion().result()] =
        offset(memory, site.value(-rows.first * row_bytes(stage)), 1);
    return memory;
  }

  /// The lines that a block shares with the one before it are moved, if this thread has made them.
  void emit_before_window(const Site& site, const Node& conv, const Size& image, const Size& line,
                          kir::Value continues) {
    const Size& height = conv.operands[0].dim(1);
    const int64_t width = conv.operands[0].dim(2).constant();
    const int64_t lines = lines_read(conv, block_ / stages_[1].granule());
    const int64_t advance = block_ / stages_[1].granule() * conv.integers("strides")[0];
    const Size top = line * conv.integers("strides")[0] - conv.sizes("low")[0];
    const auto row_at = [&](const Size& at) {
      return site.value((image * height + min(max(at, 0), height)) * width);
    };
    const kir::Value memory =
        reserve(site, stages_[0], {(image * height + top) * width, 0, lines * width});
    const int64_t shared = std::max<int64_t>(lines - advance, 0);
    const int64_t line_bytes = row_bytes(stages_[0]).constant() * width;
    builder_.when(continues, [&] { move_down(memory, advance * line_bytes, shared * line_bytes); });
    const kir::Value first = select(continues, row_at(top + shared), row_at(top));
    const kir::Value end = row_at(top + lines);
    builder_.when(first < end, [&] { emit_stage(site, 0, first, end, {lines * width, 1}); });
  }

  void move_down(kir::Value memory, int64_t distance, int64_t bytes) {
    const auto move = [&](int64_t begin, int64_t end, int step) {
      builder_.for_steps(builder_.index(begin), builder_.index(end), step, [&](kir::Value place) {
        const kir::Value to = offset(memory, place, 1);
        builder_.store(to, builder_.load({Scalar::i8, step}, offset(to, distance, 1)));
      });
    };
    move(0, bytes - (bytes % kCacheLine), kCacheLine);
    move(bytes - (bytes % kCacheLine), bytes, 1);
  }

  kir::Value address_of(Value value) {
    value = without_reshapes(value);
    if (const auto found = between_.find(value); found != between_.end()) return found->second;
    return value.op() == Op::parameter ? frame_.operand(value) : frame_.result(value.result);
  }

  void emit_stage(const Site& site, size_t number, kir::Value first, kir::Value end,
                  RowRanges ranges) {
    const RowStage& stage = stages_[number];
    ranges.reads_from_cache = number > 0;
    ranges.writes_to_cache = number + 1 < stages_.size();
    const Kernel kernel = stage.schedule(ranges);
    kir::Values words;
    for (const Value operand : stage.fusion().operands) words.push_back(address_of(operand));
    for (const Value result : stage.fusion().results()) words.push_back(address_of(result));
    for (const Size& size : kernel.call.numbers) words.push_back(frame_.number(size));
    const kir::Value arguments = builder_.stack(std::ssize(words) * kWord);
    for (size_t i = 0; i < words.size(); ++i) builder_.store(offset(arguments, i, kWord), words[i]);
    const kir::Value scratch = frame_.scratch(kernel.call.scratch_bytes + kWord);
    builder_.store(scratch, builder_.index(0));

    Size items = std::min(ranges.most_rows, block_);
    if (stage.window() != nullptr) {
      // Its items are the pieces of lines.
      const Size lines = floor_div(stage.rows(), stage.granule());
      const Size pieces = floor_div(kernel.call.work_items, lines);
      first = first / stage.granule() * site.value(pieces);
      end = end / stage.granule() * site.value(pieces);
      items = pieces * (block_ / stage.granule());
    }
    cost_ += kernel.call.item_cost * items;
    const kir::Value status =
        builder_.include(kernel.function, {arguments, first, end, scratch}).front();
    frame_.flag_error_if(not_equal(status, 0));
  }

  KernelFrame frame_;
  kir::Builder& builder_;
  int64_t block_;
  std::vector<RowStage> stages_;
  std::unordered_map<Value, kir::Value> between_;
  Size cost_;
};

}  // namespace

Kernel schedule_chain(const Node& chain, const HostTarget& target) {
  return ChainSchedule(chain, target).emit();
}

}  // namespace brz
