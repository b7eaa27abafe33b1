// Scatters and appends. One kernel copies the data to the result, unless the result has taken its
// memory over, and the others write only what changes.
//
// Updates of one element must be applied in their order, and the result must not depend on which
// thread comes first. So the thread of an element's first update applies all of them. With few
// indices, it finds the others by looking at all. Many indices are sorted first.
#include <numeric>

#include "compiler/gpu/radix_sort.h"
#include "compiler/gpu/schedules.h"
#include "compiler/gpu/threads.h"
#include "compiler/kernel/scalar_ops.h"
#include "ir/analysis/updates.h"

namespace brz::gpu {
namespace {

using kir::Scalar;

constexpr int64_t kFewIndices = 128;
/// How many updates of one element are loaded at once. Their keys make two vectors.
constexpr int kUpdatesInFlight = 8;

/// The most lanes with which a count of such elements is a whole number of vectors.
int lanes_for(const Size& count, DType dtype) {
  auto lanes = static_cast<int>(kVectorBytes / std::max<int64_t>(byte_width(dtype), 2));
  while (mod(count, lanes) != 0) lanes /= 2;
  return lanes;
}

/// Stores `part` in the result, from the position `start` on.
Kernel copy_part(const Node& fusion, Value part, const Size& start) {
  KernelFrame frame(fusion, Processor::gpu);
  Site site(frame);
  const Size count = element_count(part.shape());
  const Loop loop = {frame.fresh_index(count), lanes_for(count, part.dtype())};
  return for_each_thread(site, loop.trips(), [&](const Size& thread) {
    enter_trip(site, loop, site.value(thread), false);
    site.store(
        frame.result(0), part.dtype(), start + loop.variable,
        Elements(frame.region()).compute(site, part, delinearize(loop.variable, part.shape())));
  });
}

Variant with_copy_of_data(const Node& fusion, const Node& update) {
  Variant variant;
  variant.steps.push_back(
      {copy_part(fusion, update.operands.front(), 0), updated_operand(fusion).has_value()});
  return variant;
}

/// A scatter's updates as `[outer, picks, inner]`, and its data as `[outer, targets, inner]`. A
/// pick is a position in the index tensors, and its target is the place in the data that they name.
struct ScatterShape {
  explicit ScatterShape(const Node& scatter) : picks(scatter.operands[2].shape()) {
    const Shape& data = scatter.type().shape;
    const auto first = data.begin() + scatter.integer("axis");
    const auto rest = first + std::ssize(scatter.operands) - 2;
    outer.assign(data.begin(), first);
    targets.assign(first, rest);
    inner.assign(rest, data.end());
  }

  Shape outer;
  Shape picks;
  Shape targets;
  Shape inner;
};

/// The flat target of the pick with this number, as an i64.
kir::Value target_of(Site& site, const Node& scatter, const Size& pick) {
  const ScatterShape shape(scatter);
  Elements elements(site.frame().region());
  return site.value(
      linearize(elements.pick(site, scatter, delinearize(pick, shape.picks)), shape.targets));
}

/// A kernel with a thread for each vector of the updates.
class ScatterSchedule {
 public:
  ScatterSchedule(const Node& fusion, const Node& scatter)
      : frame_(fusion, Processor::gpu),
        builder_(frame_.builder()),
        site_(frame_),
        scatter_(scatter),
        shape_(scatter),
        count_(element_count(shape_.picks)),
        dtype_(scatter.type().dtype) {}

  Kernel search_all() {
    return for_each_update([&](const Size& pick) {
      const kir::Value own = site_.value(pick);
      const kir::Value target = target_of(site_, scatter_, pick);
      const auto is_same = [&](Site& at, kir::Value other) {
        return equal(target_of(at, scatter_, bound_index(at, count_, other)), target);
      };
      const auto any_same = [&](kir::Value first, kir::Value end) {
        return builder_
            .for_loop(first, end, 1, {builder_.integer(Scalar::i1, 0)},
                      [&](kir::Value other, const kir::Values& found) {
                        Site at = Site::inside(site_);
                        return kir::Values{found[0] | is_same(at, other)};
                      })
            .front();
      };
      const kir::Value end = site_.value(count_);
      if (!scatter_.combiner()) {
        builder_.when(~any_same(own + 1, end), [&] { store(target, update_of(site_, own)); });
        return;
      }
      builder_.when(~any_same(builder_.index(0), own), [&] {
        const auto apply = [&](kir::Value other, const kir::Values& total) {
          Site at = Site::inside(site_);
          return builder_.branch(
              is_same(at, other),
              [&] { return kir::Values{combine(total[0], update_of(at, other))}; },
              [&] { return total; });
        };
        store(target, builder_.for_loop(own, end, 1, {load(target)}, apply).front());
      });
    });
  }

  Kernel follow_sorted(const RadixSort& sort) {
    const RadixSort::Arrays sorted = sort.sorted(frame_);
    return for_each_update([&](const Size& place) {
      const kir::Value own = site_.value(place);
      const kir::Value last = site_.value(count_) - 1;
      const kir::Value key = words(sorted.keys, own, 1).front();
      const kir::Value target = convert(key, Scalar::i64);
      const auto ends_before = [&](kir::Value next) {
        return (next < 0) | (next > last) |
               not_equal(words(sorted.keys, min(max(next, 0), last), 1).front(), key);
      };
      if (!scatter_.combiner()) {
        builder_.when(ends_before(own + 1), [&] {
          store(target, update_of(site_, words(sorted.origins, own, 1).front()));
        });
        return;
      }
      const auto apply_some = [&](const kir::Values& carried) {
        const kir::Value first = carried[0];
        const kir::Values keys = words(sorted.keys, first, kUpdatesInFlight);
        const kir::Values origins = words(sorted.origins, first, kUpdatesInFlight);
        kir::Values belongs;
        kir::Values updates;
        for (int i = 0; i < kUpdatesInFlight; ++i) {
          belongs.push_back((first + i <= last) & equal(keys[i], key));
          const auto update = [&] { return kir::Values{update_of(site_, origins[i])}; };
          updates.push_back(
              builder_.branch(belongs[i], update, [&] { return kir::Values{carried[1]}; }).front());
        }
        kir::Value total = carried[1];
        for (int i = 0; i < kUpdatesInFlight; ++i)
          total = select(belongs[i], combine(total, updates[i]), total);
        const kir::Value next = first + kUpdatesInFlight;
        return kir::Values{belongs.back() & (next <= last), next, total};
      };
      builder_.when(ends_before(own - 1), [&] {
        const kir::Values start = {own & -kUpdatesInFlight, load(target)};
        store(target, builder_.while_loop(builder_.integer(Scalar::i1, 1), start, apply_some)[1]);
      });
    });
  }

 private:
  /// Calls `body` with the thread's place among the picks.
  Kernel for_each_update(const std::function<void(const Size&)>& body) {
    const Size inner = element_count(shape_.inner);
    const Loop along = {frame_.fresh_index(inner), lanes_for(inner, dtype_)};
    const Shape counts = {element_count(shape_.outer), count_, along.trips()};
    return for_each_thread(site_, element_count(counts), [&](const Size& thread) {
      const Index own = bind_delinearized(site_, thread, counts);
      outer_ = own[0];
      inner_ = along.variable;
      enter_trip(site_, along, site_.value(own[2]), false);
      body(own[1]);
    });
  }

  kir::Values words(kir::Value array, kir::Value first, int count) {
    const int lanes = std::gcd(count, 4);
    kir::Values all;
    for (int i = 0; i < count; i += lanes) {
      const kir::Value vector =
          builder_.load({Scalar::i32, lanes}, offset(offset(array, first, 4), i, 4),
                        kir::Motion::reuse, {}, 4 * lanes);
      std::ranges::copy(scalars_of(vector), std::back_inserter(all));
    }
    return all;
  }

  kir::Value update_of(const Site& site, kir::Value pick) {
    Site at = Site::inside(site);
    Index index = delinearize(outer_, shape_.outer);
    const Size variable = bound_index(at, count_, convert(pick, Scalar::i64));
    for (const Index& part :
         {delinearize(variable, shape_.picks), delinearize(inner_, shape_.inner)})
      index.insert(index.end(), part.begin(), part.end());
    return splat(Elements(frame_.region()).compute(at, scatter_.operands[1], index), at.lanes());
  }

  kir::Value combine(kir::Value total, kir::Value update) const {
    return kir::apply(*scatter_.combiner(), dtype_, {total, update});
  }

  Size position_of(kir::Value target) {
    const Size targets = element_count(shape_.targets);
    return (outer_ * targets + bound_index(site_, targets, target)) * element_count(shape_.inner) +
           inner_;
  }
  kir::Value load(kir::Value target) {
    return site_.load(frame_.result(0), dtype_, position_of(target), kir::Motion::none);
  }
  void store(kir::Value target, kir::Value element) {
    site_.store(frame_.result(0), dtype_, position_of(target), element);
  }

  KernelFrame frame_;
  kir::Builder& builder_;
  Site site_;
  const Node& scatter_;
  ScatterShape shape_;
  Size count_;  // of the picks
  DType dtype_;
  // This thread's flat places.
  Size outer_;
  Size inner_;
};

Variant append(const Node& fusion, const Node& concat) {
  Variant variant = with_copy_of_data(fusion, concat);
  Size start = element_count(concat.operands.front().shape());
  for (const Value part : std::span(concat.operands).subspan(1)) {
    variant.steps.push_back({copy_part(fusion, part, start)});
    start += element_count(part.shape());
  }
  return variant;
}

}  // namespace

Variants schedule_update(const Node& fusion) {
  const Node& update = *fusion.regions.front().results.front().node;
  Variants variants;
  if (update.op == Op::concat) {
    variants.add({}, [&] { return append(fusion, update); });
    return variants;
  }
  const ScatterShape shape(update);
  const RadixSort sort(fusion, element_count(shape.picks), element_count(shape.targets));
  Shape conditions = sort.conditions();
  conditions.push_back(element_count(shape.picks) - kFewIndices - 1);
  variants.add(conditions, [&] {
    Variant variant = with_copy_of_data(fusion, update);
    variant.scratch_bytes = sort.scratch_bytes();
    sort.add_steps(
        [&](Site& site, const Size& pick) {
          return convert(target_of(site, update, pick), Scalar::i32);
        },
        variant.steps);
    variant.steps.push_back({ScatterSchedule(fusion, update).follow_sorted(sort)});
    return variant;
  });
  variants.add({}, [&] {
    Variant variant = with_copy_of_data(fusion, update);
    variant.steps.push_back({ScatterSchedule(fusion, update).search_all()});
    return variant;
  });
  return variants;
}

}  // namespace brz::gpu
