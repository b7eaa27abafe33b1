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

constexpr int64_t kItemsPerThread = 6;
/// With fewer pixels in a block, the weights would not arrive as fast as they are used.
constexpr int64_t kFewestPixels = 24;

class ChainSchedule {
 public:
  ChainSchedule(const Node& chain, const HostTarget& target)
      : frame_(chain),
        builder_(frame_.builder()),
        block_(chain.integer("block")),
        l2_bytes_(target.l2_bytes) {
    for (const auto& node : frame_.region().nodes) {
      if (node->op == Op::fusion) stages_.push_back(RowStage::of(*node, target).value());
    }
  }

  Kernel emit() {
    const auto window = std::ranges::find_if(stages_, &RowStage::window);
    return window != stages_.end() ? emit_by_lines(window - stages_.begin()) : emit_by_rows();
  }

 private:
  /// A range among all of a stage's rows, and the most that any block has.
  struct Rows {
    Size first;
    Size end;
    Size most;
  };

  Kernel emit_by_rows() {
    const Size span = rows_between_breaks(stages_);
    const auto batched = std::ranges::find_if(
        stages_, [](const RowStage& stage) { return stage.matrix_rows().has_value(); });
    const Shape counts = {batched != stages_.end() ? batched->matrices() : 1,
                          ceil_div(span, block_)};
    for_each_item(Site(frame_), counts, [&](Site& site, const Index& place) {
      const Size first = place[1] * block_;
      const Rows own{place[0] * span + first, place[0] * span + min(first + block_, span), block_};
      for (size_t i = 0; i < stages_.size(); ++i) {
        if (i + 1 < stages_.size()) reserve(site, stages_[i], own);
        const bool is_aligned = stages_[i].matrix_rows().value_or(stages_[i].rows()) == span;
        const Kernel kernel = schedule_stage(i, is_aligned ? block_ : 1);
        call_stage(i, kernel, site.value(own.first), site.value(own.end));
        cost_ += kernel.call.item_cost * block_;
      }
    });
    return frame_.finish(element_count(counts), cost_)
        .described(fmt::format("{} stages, {} rows", stages_.size(), block_));
  }

  /// A block is some lines of one image that the window makes, which is the first stage or the
  /// second.
  Kernel emit_by_lines(size_t middle) {
    const Node& conv = *stages_[middle].window();
    const Shape& shape = conv.type().shape;
    const Size fitting = floor_div(l2_bytes_ / 2, max(line_bytes(conv.operands[0]), 1));
    most_lines_ = max(
        min(floor_div(fitting - lines_read(conv, 1), conv.integers("strides")[0]) + 1, shape[1]),
        1);
    const Size share = floor_div(shape[0] * shape[1], kItemsPerThread * KernelFrame::threads());
    lines_ = min(max(max(share, ceil_div(kFewestPixels, max(shape[2], 1))), 1), most_lines_);

    const kir::Value next_item = frame_.memo();
    const Shape counts = {shape[0], ceil_div(shape[1], lines_)};
    for_each_item(Site(frame_), counts, [&](Site& site, const Index& place) {
      const Size line = place[1] * lines_;
      const kir::Value position = site.value(linearize(place, counts));
      if (middle == 1) {
        emit_before_window(
            site, conv, place[0], line,
            equal(builder_.load({Scalar::i64}, next_item), position) & (site.value(place[1]) > 0));
      }
      builder_.store(next_item, position + 1);

      const Size first = place[0] * shape[1] + line;
      const Size end = place[0] * shape[1] + min(line + lines_, shape[1]);
      const Rows own{first * shape[2], end * shape[2], most_lines_ * shape[2]};
      for (size_t i = middle; i + 1 < stages_.size(); ++i) reserve(site, stages_[i], own);
      // The window's items are the pieces of lines.
      const Kernel window = schedule_stage(middle, 1);
      const Size pieces = floor_div(window.call.work_items, shape[0] * shape[1]);
      call_stage(middle, window, site.value(first * pieces), site.value(end * pieces));
      cost_ += window.call.item_cost * pieces * lines_;
      for (size_t i = middle + 1; i < stages_.size(); ++i)
        emit_in_pieces(i, site.value(own.first), site.value(own.end), lines_ * shape[2]);
    });
    return frame_.finish(element_count(counts), cost_)
        .described(fmt::format("{} stages, by lines", stages_.size()));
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
    const Size& width = conv.operands[0].dim(2);
    const int64_t stride = conv.integers("strides")[0];
    const Size top = line * stride - conv.sizes("low")[0];
    const auto row_at = [&](const Size& at) {
      return site.value((image * height + min(max(at, 0), height)) * width);
    };
    const kir::Value memory =
        reserve(site, stages_[0],
                {(image * height + top) * width, 0, lines_read(conv, most_lines_) * width});
    const Size shared = max(lines_read(conv, 0), 0);
    const Size bytes = line_bytes(conv.operands[0]);
    builder_.when(continues, [&] {
      move_down(memory, site.value(lines_ * stride * bytes), site.value(shared * bytes));
    });
    emit_in_pieces(0, select(continues, row_at(top + shared), row_at(top)),
                   row_at(top + lines_read(conv, lines_)), lines_ * stride * width);
  }

  void move_down(kir::Value memory, kir::Value distance, kir::Value bytes) {
    const auto move = [&](kir::Value begin, kir::Value end, int step) {
      builder_.for_steps(begin, end, step, [&](kir::Value place) {
        const kir::Value to = offset(memory, place, 1);
        builder_.store(to, builder_.load({Scalar::i8, step}, offset(to, distance, 1)));
      });
    };
    move(builder_.index(0), bytes & -kCacheLine, kCacheLine);
    move(bytes & -kCacheLine, bytes, 1);
  }

  kir::Value address_of(Value value) {
    value = without_reshapes(value);
    if (const auto found = between_.find(value); found != between_.end()) return found->second;
    return value.op() == Op::parameter ? frame_.operand(value) : frame_.result(value.result);
  }

  Kernel schedule_stage(size_t number, int64_t granule) const {
    return stages_[number].schedule({block_, granule, number > 0, number + 1 < stages_.size()});
  }

  void emit_in_pieces(size_t number, kir::Value first, kir::Value end, const Size& usual_rows) {
    const Kernel kernel = schedule_stage(number, 1);
    builder_.for_steps(first, end, block_, [&](kir::Value row) {
      call_stage(number, kernel, row, min(row + block_, end));
    });
    cost_ += kernel.call.item_cost * usual_rows;
  }

  void call_stage(size_t number, const Kernel& kernel, kir::Value first, kir::Value end) {
    const RowStage& stage = stages_[number];
    kir::Values words;
    for (const Value operand : stage.fusion().operands) words.push_back(address_of(operand));
    for (const Value result : stage.fusion().results()) words.push_back(address_of(result));
    for (const Size& size : kernel.call.numbers) words.push_back(frame_.number(size));
    const kir::Value arguments = builder_.stack(std::ssize(words) * kWord);
    for (size_t i = 0; i < words.size(); ++i) builder_.store(offset(arguments, i, kWord), words[i]);
    const kir::Value scratch = frame_.scratch(kernel.call.scratch_bytes + kWord);
    builder_.store(scratch, builder_.index(0));
    const kir::Value status =
        builder_.include(kernel.function, {arguments, first, end, scratch}).front();
    frame_.flag_error_if(not_equal(status, 0));
  }

  KernelFrame frame_;
  kir::Builder& builder_;
  int64_t block_;
  int64_t l2_bytes_;
  // Of a block, with a window. The most are what the scratch memory has room for.
  Size lines_;
  Size most_lines_;
  std::vector<RowStage> stages_;
  std::unordered_map<Value, kir::Value> between_;
  Size cost_;
};

}  // namespace

Kernel schedule_chain(const Node& chain, const HostTarget& target) {
  return ChainSchedule(chain, target).emit();
}

}  // namespace brz
