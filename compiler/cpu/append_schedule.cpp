// A work item is a piece of one run along the axis. It copies what is kept there, unless the result
// lies where the operand does, fills up with zeros, and writes the new rows that fall into it.
#include "compiler/cpu/loops.h"
#include "compiler/cpu/schedules.h"
#include "compiler/kernel/elements.h"
#include "compiler/kernel/scalar_ops.h"
#include "ir/analysis/queries.h"

namespace brz {
namespace {

constexpr int64_t kPieceBytes = 32 << 10;
constexpr int64_t kBytesPerCycle = 4;

class AppendSchedule {
 public:
  AppendSchedule(const Node& fusion, const Node& append, const HostTarget& target)
      : frame_(fusion, target),
        builder_(frame_.builder()),
        elements_(frame_.region()),
        append_(append),
        type_(append.type()),
        axis_(append.integer("axis")),
        lanes_(target.vector_bytes /
               static_cast<int>(std::max<int64_t>(byte_width(type_.dtype), 4))) {}

  /// With room to spare, the result is expected in place, and only the new rows are work.
  Kernel emit(bool has_room) {
    const Size& kept = append_.sizes("kept")[0];
    const Size& length = append_.sizes("length")[0];
    const Size& count = append_.operands[1].dim(axis_);
    const Size row_bytes = element_count(inner_shape()) * byte_width(type_.dtype);
    const Size piece =
        has_room ? length
                 : std::max<int64_t>(kPieceBytes / std::max<int64_t>(estimate(row_bytes), 1), 1);
    Shape counts(type_.shape.begin(), type_.shape.begin() + axis_);
    counts.push_back(has_room ? 1 : max(ceil_div(length, piece), 1));

    for_each_item(Site(frame_), counts, [&](Site& site, const Index& place) {
      outer_.assign(place.begin(), place.end() - 1);
      first_ = site.value(place.back() * piece);
      end_ = site.value(min((place.back() + 1) * piece, length));
      const kir::Value zero = builder_.index(0);
      builder_.when(lies_elsewhere(),
                    [&] { write(site, append_.operands[0], zero, site.value(kept)); });
      if (append_.operands.size() == 2) {
        write(site, append_.operands[1], site.value(kept), site.value(kept + count));
        if (length != kept + count) write(site, {}, site.value(kept + count), site.value(length));
        return;
      }
      write(site, {}, site.value(kept), site.value(length));
      const kir::Value start = elements_.compute(site, append_.operands[2], {outer_[0]});
      const kir::Value fits = (start >= 0) & (start <= site.value(length - count));
      frame_.flag_error_if(~fits & site.holds({count - 1}));
      builder_.when(fits,
                    [&] { write(site, append_.operands[1], start, start + site.value(count)); });
    });
    const Size rows = has_room ? count : min(piece, length);
    return frame_.finish(element_count(counts), floor_div(rows * row_bytes, kBytesPerCycle) + 1)
        .described(has_room ? "in place" : "in pieces");
  }

 private:
  Shape inner_shape() const { return {type_.shape.begin() + axis_ + 1, type_.shape.end()}; }

  kir::Value lies_elsewhere() {
    const Value old = without_reshapes(append_.operands[0]);
    if (old.op() != Op::parameter) return builder_.integer(kir::Scalar::i1, 1);
    return not_equal(bitcast(frame_.operand(old), kir::Scalar::i64),
                     bitcast(frame_.result(0), kir::Scalar::i64));
  }

  /// Puts `part`, or zeros if that is null, from `begin` to `end`, as far as that is in the piece.
  void write(const Site& site, Value part, kir::Value begin, kir::Value end) {
    Site inner = Site::inside(site);
    const Size bound = type_.shape[axis_] + 2;
    const kir::Value first = max(begin, first_);
    const Size to = inner.bind_fresh(bound, first);
    const Size from = inner.bind_fresh(bound, first - begin);
    const Size step = frame_.fresh_index(inner.bind_fresh(bound, max(min(end, end_) - first, 0)));
    const Index within = frame_.fresh_indices(inner_shape());
    std::vector<Loop> loops = {{step}};
    for (const Size& variable : within) {
      if (!variable.is_constant()) loops.push_back({variable});
    }
    loops.back().lanes = lanes_;
    const auto index_at = [&](const Size& position) {
      Index index = outer_;
      index.push_back(position + step);
      index.insert(index.end(), within.begin(), within.end());
      return index;
    };
    emit_loops(inner, loops, {}, [&](Site& at, const kir::Values&) {
      const kir::Value element =
          part ? elements_.compute(at, part, index_at(from))
               : kir::constant(builder_, Tensor::from_ints(type_.dtype, {}, {0}));
      at.store(frame_.result(0), type_.dtype, linearize(index_at(to), type_.shape), element);
      return kir::Values();
    });
  }

  KernelFrame frame_;
  kir::Builder& builder_;
  Elements elements_;
  const Node& append_;
  const Type& type_;
  int64_t axis_;
  int lanes_;

  // Of the item being written.
  Index outer_;
  kir::Value first_;
  kir::Value end_;
};

}  // namespace

Kernels schedule_append(const Node& fusion, const Node& append, const HostTarget& target) {
  const Size room = append.type().shape[append.integer("axis")] - append.sizes("length")[0];
  Kernels kernels;
  if (room != 0) {
    kernels.push_back(AppendSchedule(fusion, append, target).emit(true));
    kernels.back().call.conditions = {room - 1};
  }
  kernels.push_back(AppendSchedule(fusion, append, target).emit(false));
  return kernels;
}

}  // namespace brz
