// The schedules of the ops whose steps must keep their order.
#include <algorithm>

#include "compiler/gpu/schedules.h"
#include "compiler/gpu/threads.h"
#include "compiler/kernel/scalar_ops.h"

namespace brz::gpu {
namespace {

/// Enough threads to fill a GPU.
constexpr int64_t kPlentyOfThreads = 16 << 10;

/// Runs `body` on `count` threads, with each one's number.
Kernel for_each_thread(Site& site, const Size& count,
                       const std::function<void(const Size&)>& body) {
  KernelFrame& frame = site.frame();
  const kir::Value thread = (frame.block() * kBlockThreads) + frame.thread();
  site.builder().when(thread < site.value(count), [&] { body(bound_index(site, count, thread)); });
  return frame.finish_grid(ceil_div(count, kBlockThreads), kBlockThreads);
}

/// The index's positions as loop variables of their own, so that their divisions are done once.
Index settled(Site& site, const Size& flat, const Shape& shape) {
  Index index = delinearize(flat, shape);
  for (size_t i = 0; i < index.size(); ++i)
    index[i] = bound_index(site, shape[i], site.value(index[i]));
  return index;
}

Index spliced(Index outer, int64_t axis, const Index& middle) {
  outer.insert(outer.begin() + axis, middle.begin(), middle.end());
  return outer;
}

}  // namespace

/// A line is scanned by a warp where it is long and contiguous, and otherwise by one thread.
Kernel schedule_scan(const Node& fusion) {
  KernelFrame frame(fusion, Processor::gpu);
  kir::Builder& builder = frame.builder();
  Elements elements(frame.region());
  const Node& scan = *frame.region().results.front().node;
  const Type& type = scan.type();
  const DType wide = accumulator_dtype(type.dtype);
  const Op op = scan.combiner().value_or(Op::add);
  const int64_t axis = scan.integer("axis");
  const Size& length = type.shape[axis];
  Shape lines = type.shape;
  lines.erase(lines.begin() + axis);
  const bool contiguous = element_count(Shape(lines.begin() + axis, lines.end())) == 1;
  const int team = contiguous && estimate(length) >= kWarp ? kWarp : 1;
  const kir::Value identity = kir::identity(builder, op, wide);

  Site site(frame);
  return for_each_thread(site, element_count(lines) * team, [&](const Size& thread) {
    const Index line = settled(site, floor_div(thread, team), lines);
    const kir::Value member = site.value(mod(thread, team));
    builder.for_loop(
        builder.index(0), site.value(length), team, {identity},
        [&](kir::Value first, const kir::Values& carried) {
          Site at = Site::inside(site);
          const Size step = bound_index(at, length, first + member);
          const Index index =
              spliced(line, axis, {scan.integer("reverse") != 0 ? length - 1 - step : step});
          const kir::Value inside =
              team == 1 ? builder.integer(kir::Scalar::i1, 1) : first + member < at.value(length);
          kir::Value total =
              builder
                  .branch(
                      inside,
                      [&] {
                        Site guarded = Site::inside(at);
                        return kir::Values{elements.compute(guarded, scan.operands[0], index)};
                      },
                      [&] { return kir::Values{identity}; })
                  .front();
          for (int distance = 1; distance < team; distance *= 2) {
            total = select(member >= distance,
                           kir::apply(op, wide, {exchange(total, Exchange::up, distance), total}),
                           total);
          }
          total = kir::apply(op, wide, {carried[0], total});
          builder.when(inside, [&] {
            at.store(frame.result(0), type.dtype, linearize(index, type.shape),
                     kir::rounded(type.dtype, total));
          });
          return kir::Values{team == 1 ? total : exchange(total, Exchange::from_lane, team - 1)};
        });
  });
}

/// Each thread owns some elements of the result: it copies them, and then goes through all the
/// indices in order for those that are its own. That needs no atomics, and keeps the order of
/// updates to one element.
Kernel schedule_scatter(const Node& fusion) {
  KernelFrame frame(fusion, Processor::gpu);
  kir::Builder& builder = frame.builder();
  Elements elements(frame.region());
  const Node& scatter = *frame.region().results.front().node;
  const Type& type = scatter.type();
  const int64_t axis = scatter.integer("axis");
  const auto first = type.shape.begin() + axis;
  const auto rest = first + std::ssize(scatter.operands) - 2;
  const Shape targets(first, rest);
  Shape lines(type.shape.begin(), first);
  lines.insert(lines.end(), rest, type.shape.end());
  const Shape& picks = scatter.operands[2].shape();
  const int64_t spare = kPlentyOfThreads / std::max<int64_t>(estimate(element_count(lines)), 1);
  const int64_t owners =
      std::max<int64_t>(std::min(spare, estimate(element_count(targets)) / 4), 1);

  Site site(frame);
  return for_each_thread(site, element_count(lines) * owners, [&](const Size& thread) {
    const Index place = settled(site, thread, spliced(lines, axis, {owners}));
    const kir::Value owner = site.value(place[axis]);
    Index line = place;
    line.erase(line.begin() + axis);
    builder.for_loop(owner, site.value(element_count(targets)), owners, {},
                     [&](kir::Value target, const kir::Values&) {
                       Site at = Site::inside(site);
                       const Index index = spliced(
                           line, axis,
                           delinearize(bound_index(at, element_count(targets), target), targets));
                       at.store(frame.result(0), type.dtype, linearize(index, type.shape),
                                elements.compute(at, scatter.operands[0], index));
                       return kir::Values();
                     });
    builder.for_each(builder.index(0), site.value(element_count(picks)), [&](kir::Value number) {
      Site at = Site::inside(site);
      const Index pick = delinearize(bound_index(at, element_count(picks), number), picks);
      const Index target = elements.pick(at, scatter, pick);
      builder.when(equal(at.value(mod(linearize(target, targets), owners)), owner), [&] {
        update_element(at, elements, scatter, spliced(line, axis, pick), target);
      });
    });
  });
}

}  // namespace brz::gpu
