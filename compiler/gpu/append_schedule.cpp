// One kernel, whose threads stride over what there is to write: all of the result, or only its new
// part where it lies in the memory of its operand.
#include "compiler/gpu/schedules.h"
#include "compiler/gpu/threads.h"
#include "compiler/kernel/scalar_ops.h"
#include "ir/analysis/queries.h"

namespace brz::gpu {
namespace {

using kir::Scalar;

constexpr int64_t kBlocksPerProcessor = 8;

class AppendSchedule {
 public:
  AppendSchedule(const Node& fusion, const Node& append)
      : frame_(fusion, Processor::gpu),
        builder_(frame_.builder()),
        elements_(frame_.region()),
        append_(append),
        type_(append.type()),
        axis_(append.integer("axis")),
        kept_(append.sizes("kept")[0]),
        length_(append.sizes("length")[0]),
        count_(append.operands[1].dim(axis_)) {
    if (axis_ + 1 == type_.rank()) return;
    lanes_ = static_cast<int>(kVectorBytes / std::max<int64_t>(byte_width(type_.dtype), 2));
    while (mod(type_.shape.back(), lanes_) != 0) lanes_ /= 2;
  }

  /// With room to spare, the result is expected in place, and the grid is only for the new part.
  Kernel emit(bool has_room, const Size& processors) {
    const bool has_starts = append_.operands.size() == 3;
    // In place, the positions are those beyond the kept part, and then those of the rows.
    const Size fresh = length_ - kept_ + (has_starts ? count_ : 0);
    const Size blocks =
        min(ceil_div(element_count(grid(has_room ? fresh : length_)), kBlockThreads) + 1,
            kBlocksPerProcessor * processors);
    Site site(frame_);
    const Value old = without_reshapes(append_.operands[0]);
    const kir::Value is_in_place = old.op() == Op::parameter
                                       ? equal(bitcast(frame_.operand(old), Scalar::i64),
                                               bitcast(frame_.result(0), Scalar::i64))
                                       : builder_.integer(Scalar::i1, 0);
    const Size positions = bound_index(site, length_ + count_ + 2,
                                       select(is_in_place, site.value(fresh), site.value(length_)));
    const Shape counts = grid(positions);
    const kir::Value end = site.value(element_count(counts));
    const kir::Value first = (frame_.block() * kBlockThreads) + frame_.thread();
    builder_.while_loop(first < end, {first}, [&](const kir::Values& carried) {
      Site at = Site::inside(site);
      const Size flat = bound_index(at, element_count(counts), carried[0]);
      write(at, bind_delinearized(at, flat, counts), is_in_place);
      const kir::Value next = carried[0] + frame_.number(blocks * kBlockThreads);
      return kir::Values{next < end, next};
    });
    return frame_.finish_grid(blocks, kBlockThreads);
  }

 private:
  Shape grid(const Size& positions) const {
    Shape counts = type_.shape;
    counts[axis_] = positions;
    counts.back() = floor_div(counts.back(), lanes_);
    return counts;
  }

  void write(Site& site, Index index, kir::Value is_in_place) {
    const kir::Value number = site.value(index[axis_]);
    if (lanes_ > 1) {
      const Size last = frame_.fresh_index(type_.shape.back());
      site.spread(last, index.back() * lanes_, lanes_);
      index.back() = last;
    }
    const kir::Value start = append_.operands.size() == 3
                                 ? elements_.compute(site, append_.operands[2], {index[0]})
                                 : site.value(kept_);
    const kir::Value fits = (start >= 0) & (start <= site.value(length_ - count_));
    frame_.flag_error_if(~fits & site.holds({count_ - 1}));
    const kir::Value among_rows = number - site.value(length_ - kept_);
    const kir::Value is_listed_row = is_in_place & (among_rows >= 0);
    const kir::Value position = select(is_listed_row, start + among_rows,
                                       select(is_in_place, number + site.value(kept_), number));
    // A row beyond the kept part has had its turn.
    builder_.when(fits & ~(is_listed_row & (position >= site.value(kept_))), [&] {
      const auto at_position = [&](Site& at, const Size& extent, kir::Value value) {
        Index place = index;
        place[axis_] = bound_index(at, extent, value);
        return place;
      };
      const auto element_of = [&](Value part, kir::Value value) {
        Site at = Site::inside(site);
        return kir::Values{
            splat(elements_.compute(at, part, at_position(at, part.dim(axis_), value)), lanes_)};
      };
      const auto zero = [&] {
        return kir::Values{
            splat(kir::constant(builder_, Tensor::from_ints(type_.dtype, {}, {0})), lanes_)};
      };
      const auto old_or_zero = [&] {
        return builder_.branch(
            position < site.value(kept_), [&] { return element_of(append_.operands[0], position); },
            zero);
      };
      const kir::Value element = builder_.branch(
          unsigned_lt(position - start, site.value(count_)),
          [&] { return element_of(append_.operands[1], position - start); }, old_or_zero)[0];
      Site at = Site::inside(site);
      const Index place = at_position(at, type_.shape[axis_], position);
      at.store(frame_.result(0), type_.dtype, linearize(place, type_.shape), element);
    });
  }

  KernelFrame frame_;
  kir::Builder& builder_;
  Elements elements_;
  const Node& append_;
  const Type& type_;
  int64_t axis_;
  Size kept_;
  Size length_;
  Size count_;  // of the rows
  int lanes_ = 1;
};

}  // namespace

Variants schedule_append(const Node& fusion, const Node& append, const Target& target) {
  const Size room = append.type().shape[append.integer("axis")] - append.sizes("length")[0];
  Variants variants;
  for (const bool has_room : {true, false}) {
    variants.add(has_room ? Shape{room - 1} : Shape(), [&] {
      return one_launch(AppendSchedule(fusion, append).emit(has_room, target.processors));
    });
  }
  return variants;
}

}  // namespace brz::gpu
