#include "compiler/gpu/split_work.h"

#include <algorithm>
#include <numeric>

#include "compiler/gpu/threads.h"

namespace brz::gpu {
namespace {

using kir::Scalar;

/// The last block loads this many values at once, so that it seldom waits for memory.
constexpr int64_t kValuesInFlight = 64;
constexpr int64_t kMostPartsInFlight = 8;

int64_t width_of(const kir::Values& values) { return bit_width(values.front().scalar()) / 8; }

}  // namespace

SplitWork::SplitWork(Site& site, Size thread, const Shape& tile_counts, const Size& steps,
                     int least_steps, const Size& wanted_blocks)
    : site_(site), thread_(std::move(thread)) {
  const Size tiles = element_count(tile_counts);
  const Size wanted_parts = ceil_div(min(wanted_blocks, kDeviceCounters), max(tiles, 1));
  Size steps_each = steps;
  if (!provably_le(wanted_parts, 1) && !provably_le(steps, least_steps)) {
    steps_each = max(floor_div(steps, max(wanted_parts, 1)), std::max(least_steps, 1));
    part_count_ = max(ceil_div(steps, steps_each), 1);
  }
  blocks_ = tiles * part_count_;
  piece_ = convert(site.frame().block(), Scalar::i32);
  part_ = take_digit(site, piece_, part_count_);
  tile_ = grid_index(site, piece_, tile_counts);
  const kir::Value each = host_number(site, steps_each);
  first_step_ = part_ * each;
  end_step_ = min(first_step_ + each, host_number(site, steps));
}

int64_t SplitWork::bytes_per_block(const kir::Values& values) const {
  return extent_of(thread_).constant() * std::ssize(values) * width_of(values);
}

Size SplitWork::scratch_bytes(const kir::Values& values) const {
  return blocks_ * min(part_count_ - 1, 1) * bytes_per_block(values);
}

kir::Value arrives_last(KernelFrame& frame, kir::Value piece, kir::Value parts) {
  kir::Builder& builder = frame.builder();
  const kir::Value earlier = builder.shared(sizeof(int32_t));
  builder.ptx("fence.acq_rel.gpu", {}, {});
  barrier(builder);
  builder.when(equal(frame.thread(), 0), [&] {
    const kir::Value counter =
        offset(frame.parameter(DeviceParameter::counters), piece, sizeof(int32_t));
    // `inc` starts again at 0 after the last part, as the next kernel needs it to.
    const kir::Values count =
        builder.ptx("atom.global.inc.u32 $0, [$1], $2", {{Scalar::i32}}, {counter, parts - 1});
    builder.ptx("fence.acq_rel.gpu", {}, {});
    builder.store(earlier, count.front());
  });
  barrier(builder);
  return equal(builder.load({Scalar::i32}, earlier), parts - 1);
}

void SplitWork::join(const kir::Values& own, const kir::Values& neutral, const Join& join,
                     const std::function<void(const kir::Values&)>& finish) const {
  kir::Builder& builder = site_.builder();
  const auto threads = static_cast<int>(extent_of(thread_).constant());
  const kir::Value parts = host_number(site_, part_count_);
  const int64_t count = std::ssize(own);
  const auto lanes = static_cast<int>(std::gcd(count, kVectorBytes / width_of(own)));
  const int64_t vector_bytes = lanes * width_of(own);
  const auto address = [&](kir::Value part, int64_t first) {
    const kir::Value mine = offset(site_.frame().parameter(DeviceParameter::scratch),
                                   site_.value(thread_), vector_bytes);
    return offset(offset(mine, (piece_ * parts) + part, bytes_per_block(own)),
                  first / lanes * threads, vector_bytes);
  };
  const int64_t at_once = std::clamp<int64_t>(kValuesInFlight / count, 1, kMostPartsInFlight);
  const auto join_some = [&](kir::Value position, kir::Values total) {
    for (int64_t later = 0; later < at_once; ++later) {
      const kir::Value part = convert(position, Scalar::i32) + later;
      kir::Values more;
      for (int64_t first = 0; first < count; first += lanes) {
        const kir::Value vector =
            builder.load({own.front().scalar(), lanes}, address(min(part, parts - 1), first),
                         kir::Motion::none, {}, vector_bytes);
        for (const kir::Value value : scalars_of(vector))
          more.push_back(later == 0 ? value : select(part < parts, value, neutral[more.size()]));
      }
      total = join(total, more);
    }
    return total;
  };

  // The last value says whether this block goes on.
  const auto with_flag = [](kir::Values values, kir::Value flag) {
    values.push_back(flag);
    return values;
  };
  kir::Values total = builder.branch(
      parts > 1,
      [&] {
        for (int64_t first = 0; first < count; first += lanes) {
          builder.store(address(part_, first), vector_of(std::span(own).subspan(first, lanes)), {},
                        vector_bytes);
        }
        const kir::Value is_last = arrives_last(site_.frame(), piece_, parts);
        const kir::Value end = convert(select(is_last, parts, 0), Scalar::i64);
        return with_flag(builder.for_loop(builder.index(0), end, at_once, neutral, join_some),
                         is_last);
      },
      [&] { return with_flag(own, builder.integer(Scalar::i1, 1)); });
  const kir::Value goes_on = total.back();
  total.pop_back();
  builder.when(goes_on, [&] { finish(total); });
}

}  // namespace brz::gpu
