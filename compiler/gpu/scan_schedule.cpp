// A line is scanned by a warp where it is contiguous, and otherwise by one thread. Where
// that would leave the GPU idle, lines are cut into parts: one kernel finds the total of each part,
// one scans those totals, and one scans each part from the total before it.

#include "compiler/gpu/schedules.h"
#include "compiler/gpu/threads.h"
#include "compiler/kernel/scalar_ops.h"

namespace brz::gpu {
namespace {

/// A thread loads this many steps of its line before it uses the first, so that the loads overlap.
constexpr int kStepsInFlight = 4;
constexpr int64_t kLeastStepsPerThread = 16;
constexpr int64_t kMostParts = 2048;
constexpr int64_t kShortestWarpLine = 4;

class ScanSchedule {
 public:
  explicit ScanSchedule(const Node& fusion)
      : frame_(fusion, Processor::gpu),
        builder_(frame_.builder()),
        site_(frame_),
        elements_(frame_.region()),
        scan_(*frame_.region().results.front().node),
        wide_(accumulator_dtype(scan_.type().dtype)),
        axis_(scan_.integer("axis")),
        length_(scan_.type().shape[axis_]),
        lines_(scan_.type().shape),
        identity_(kir::identity(builder_, scan_.combiner().value_or(Op::add), wide_)) {
    lines_.erase(lines_.begin() + axis_);
    const bool contiguous = element_count(Shape(lines_.begin() + axis_, lines_.end())) == 1;
    team_ = contiguous && estimate(length_) >= kShortestWarpLine ? kWarp : 1;
    part_length_ = max(ceil_div(length_, kMostParts * team_), kLeastStepsPerThread) * team_;
  }

  Size threads_for_whole_lines() const { return element_count(lines_) * team_; }
  Size parts() const { return ceil_div(length_, part_length_); }
  Size slack_for_parts() const { return length_ - 4 * kLeastStepsPerThread * team_; }
  Size scratch_bytes() const { return element_count(lines_) * parts() * byte_width(wide_); }

  Kernel scan_whole_lines() {
    return for_each_thread(site_, threads_for_whole_lines(), [&](const Size& thread) {
      const Index line = bind_delinearized(site_, floor_div(thread, team_), lines_);
      scan_elements(line, thread, builder_.index(0), site_.value(length_), identity_, true);
    });
  }

  Kernel total_parts() {
    return for_each_part([&](const Size& thread, const Size& line, const Size& part) {
      const kir::Value total = scan_part(thread, line, part, identity_, false);
      builder_.when(equal(site_.value(mod(thread, team_)), 0),
                    [&] { site_.store(totals(), wide_, place_of(line, part), total); });
    });
  }

  Kernel scan_totals() {
    team_ = kWarp;
    const Size count = host_symbol(parts());
    return for_each_thread(site_, threads_for_whole_lines(), [&](const Size& thread) {
      const auto place = [&](const Size& part) { return floor_div(thread, kWarp) * count + part; };
      scan_span(
          thread, count, builder_.index(0), site_.value(count), identity_,
          [&](Site& at, const Size& part) {
            return at.load(totals(), wide_, place(part), kir::Motion::none);
          },
          [&](Site& at, const Size& part, kir::Value total) {
            at.store(totals(), wide_, place(part), total);
          });
    });
  }

  Kernel scan_parts() {
    return for_each_part([&](const Size& thread, const Size& line, const Size& part) {
      const kir::Value before =
          site_.load(totals(), wide_, place_of(line, max(part - 1, 0)), kir::Motion::reuse);
      scan_part(thread, line, part, select(site_.holds({part - 1}), before, identity_), true);
    });
  }

 private:
  using Load = std::function<kir::Value(Site&, const Size&)>;
  using Store = std::function<void(Site&, const Size&, kir::Value)>;

  kir::Value totals() { return frame_.parameter(DeviceParameter::scratch); }
  Size place_of(const Size& line, const Size& part) const { return line * part_count_ + part; }

  /// A size that the host computes, as a symbol.
  Size host_symbol(const Size& size) {
    return size.is_constant() ? size : bound_index(site_, size + 1, frame_.number(size));
  }

  kir::Value combine(kir::Value a, kir::Value b) const {
    return kir::apply(scan_.combiner().value_or(Op::add), wide_, {a, b});
  }

  /// Calls `body` with the thread, its line's number and its part.
  Kernel for_each_part(const std::function<void(const Size&, const Size&, const Size&)>& body) {
    part_count_ = host_symbol(parts());
    Kernel kernel =
        for_each_thread(site_, threads_for_whole_lines() * part_count_, [&](const Size& thread) {
          const Index own = bind_delinearized(site_, floor_div(thread, team_),
                                              {part_count_, element_count(lines_)});
          body(thread, own[1], own[0]);
        });
    kernel.call.work_items = ceil_div(threads_for_whole_lines() * parts(), kBlockThreads);
    return kernel;
  }

  kir::Value scan_part(const Size& thread, const Size& line, const Size& part, kir::Value before,
                       bool stores) {
    const kir::Value length = site_.value(host_symbol(part_length_));
    const kir::Value first = site_.value(part) * length;
    return scan_elements(bind_delinearized(site_, line, lines_), thread, first,
                         min(first + length, site_.value(length_)), before, stores);
  }

  kir::Value scan_elements(const Index& line, const Size& thread, kir::Value first, kir::Value end,
                           kir::Value before, bool stores) {
    const Type& type = scan_.type();
    const auto index_at = [&](const Size& step) {
      Index index = line;
      index.insert(index.begin() + axis_,
                   scan_.integer("reverse") != 0 ? length_ - 1 - step : step);
      return index;
    };
    const Store store = [&](Site& at, const Size& step, kir::Value total) {
      at.store(frame_.result(0), type.dtype, linearize(index_at(step), type.shape),
               kir::rounded(type.dtype, total));
    };
    const Load load = [&](Site& at, const Size& step) {
      return elements_.compute(at, scan_.operands[0], index_at(step));
    };
    return scan_span(thread, length_, first, end, before, load, stores ? store : Store());
  }

  /// Scans from `first` to `end` of `extent` steps with the thread's team, and gives the total.
  kir::Value scan_span(const Size& thread, const Size& extent, kir::Value first, kir::Value end,
                       kir::Value before, const Load& load, const Store& store) {
    const kir::Value member = site_.value(mod(thread, team_));
    const int at_once = provably_le(extent, team_) ? 1 : kStepsInFlight;
    const auto scan_some = [&](kir::Value start, const kir::Values& carried) {
      Site at = Site::inside(site_);
      const auto position = [&](int i) { return start + member + (i * team_); };
      kir::Values elements;
      for (int i = 0; i < at_once; ++i) {
        // A guarded load, since the totals are scanned in place while others may be stored.
        const auto element = [&] {
          Site guarded = Site::inside(at);
          return kir::Values{load(guarded, bound_index(guarded, extent, position(i)))};
        };
        elements.push_back(
            builder_.branch(position(i) < end, element, [&] { return kir::Values{identity_}; })
                .front());
      }
      kir::Value so_far = carried.front();
      for (int i = 0; i < at_once; ++i) {
        kir::Value total = elements[i];
        for (int distance = 1; distance < team_; distance *= 2) {
          total = select(member >= distance,
                         combine(exchange(total, Exchange::up, distance), total), total);
        }
        if (store) {
          builder_.when(position(i) < end, [&] {
            store(at, bound_index(at, extent, position(i)), combine(so_far, total));
          });
        }
        so_far =
            combine(so_far, team_ == 1 ? total : exchange(total, Exchange::from_lane, team_ - 1));
      }
      return kir::Values{so_far};
    };
    return builder_.for_loop(first, end, at_once * team_, {before}, scan_some).front();
  }

  KernelFrame frame_;
  kir::Builder& builder_;
  Site site_;
  Elements elements_;
  const Node& scan_;
  DType wide_;
  int64_t axis_;
  Size length_;
  Shape lines_;
  kir::Value identity_;
  int team_ = 1;
  Size part_length_;
  Size part_count_;
};

}  // namespace

Variants schedule_scan(const Node& fusion, const Target& target) {
  const ScanSchedule scan(fusion);
  Variants variants;
  variants.add(
      {scan.slack_for_parts(), target.processors * kBlockThreads - scan.threads_for_whole_lines()},
      [&] {
        Variant variant{.scratch_bytes = scan.scratch_bytes()};
        variant.steps.push_back({ScanSchedule(fusion).total_parts()});
        variant.steps.push_back({ScanSchedule(fusion).scan_totals()});
        variant.steps.push_back({ScanSchedule(fusion).scan_parts()});
        return variant;
      });
  variants.add({}, [&] { return one_launch(ScanSchedule(fusion).scan_whole_lines()); });
  return variants;
}

}  // namespace brz::gpu
