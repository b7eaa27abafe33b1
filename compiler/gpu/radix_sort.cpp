#include "compiler/gpu/radix_sort.h"

#include <limits>

#include "compiler/gpu/split_work.h"
#include "compiler/gpu/threads.h"

namespace brz::gpu {
namespace {

using kir::Scalar;

constexpr int kDigitBits = 8;
constexpr int kDigits = 1 << kDigitBits;
static_assert(kDigits == kBlockThreads, "each thread keeps the books of one digit");
constexpr int kPasses = 32 / kDigitBits;
constexpr int kKeysPerThread = 16;
constexpr int kTileKeys = kKeysPerThread * kBlockThreads;
/// One block adds up the counts of all, so there must not be many blocks.
constexpr int64_t kMostBlocks = 128;
constexpr int64_t kWord = sizeof(int32_t);
/// The scratch memory starts with a row of counts for each block, and one for their totals.
constexpr int64_t kCountsBytes = (kMostBlocks + 1) * kDigits * kWord;

kir::Value word_at(kir::Value array, kir::Value position) { return offset(array, position, kWord); }

kir::Value load_word(kir::Value array, kir::Value position) {
  return array.builder->load({Scalar::i32}, word_at(array, position));
}

kir::Value count_bits(kir::Value x) {
  return x.builder->ptx("popc.b32 $0, $1", {{Scalar::i32}}, {x}).front();
}

}  // namespace

/// One kernel of one pass. The passes after the first differ only in their arguments.
class RadixSort::Pass {
 public:
  Pass(const RadixSort& sort, int pass, const Key& first_key)
      : frame_(sort.fusion_, Processor::gpu),
        builder_(frame_.builder()),
        site_(frame_),
        sort_(sort),
        first_key_(pass == 0 ? first_key : Key()),
        thread_(convert(frame_.thread(), Scalar::i32)),
        block_(convert(frame_.block(), Scalar::i32)),
        counts_(frame_.parameter(DeviceParameter::scratch)) {
    const Size share = max(ceil_div(sort.count_, kMostBlocks * kTileKeys), 1) * kTileKeys;
    blocks_ = ceil_div(sort.count_, share);
    needed_ = sort.needs_pass(pass);
    shift_ = convert(frame_.number(pass * kDigitBits), Scalar::i32);
    const auto arrays = [&](int which) {
      return sort.arrays_at(frame_.number(kCountsBytes + which * 2 * sort.array_bytes()), frame_);
    };
    from_ = arrays((pass + 1) % 2);
    to_ = arrays(pass % 2);
    const kir::Value length = convert(host_number(site_, share), Scalar::i64);
    first_ = frame_.block() * length;
    end_ = min(first_ + length, site_.value(sort.count_));
  }

  /// Leaves, for each block and digit, how many such keys the blocks before it have.
  Kernel count() {
    const kir::Value histogram = builder_.shared(kDigits * kWord);
    builder_.store(word_at(histogram, thread_), like(thread_, 0));
    barrier(builder_);
    for_each_tile({}, [&](kir::Value start, const kir::Values&) {
      kir::Values keys;
      for (int i = 0; i < kKeysPerThread; ++i) keys.push_back(key_at(position_in(start, i)));
      for (int i = 0; i < kKeysPerThread; ++i) {
        builder_.ptx("red.shared.add.u32 [$0], $1", {},
                     {convert(word_at(histogram, digit_of(keys[i])), Scalar::i32),
                      convert(position_in(start, i) < end_, Scalar::i32)});
      }
      return kir::Values();
    });
    barrier(builder_);
    builder_.store(count_of(block_), load_word(histogram, thread_));
    const kir::Value blocks = host_number(site_, blocks_);
    builder_.when(arrives_last(frame_, like(blocks, 0), blocks), [&] { sum_counts(blocks); });
    return finish();
  }

  Kernel move() {
    const kir::Value own = builder_.load({Scalar::i32}, count_of(block_));
    const kir::Value total = builder_.load({Scalar::i32}, count_of(like(block_, kMostBlocks)));
    for_each_tile({own + sum_of_lower_threads(total)},
                  [&](kir::Value start, const kir::Values& next_place) {
                    return kir::Values{move_tile(start, next_place.front())};
                  });
    return finish();
  }

 private:
  Kernel finish() { return frame_.finish_grid(blocks_ * needed_, kBlockThreads); }

  kir::Value count_of(kir::Value block) { return word_at(counts_, (block * kDigits) + thread_); }
  kir::Value digit_of(kir::Value key) const { return (key >> shift_) & (kDigits - 1); }

  void for_each_tile(const kir::Values& carried,
                     const std::function<kir::Values(kir::Value, const kir::Values&)>& body) {
    builder_.for_loop(first_, end_, kTileKeys, carried, body);
  }

  /// Each warp takes a run of the tile, so that the order of the warps is that of the keys.
  kir::Value position_in(kir::Value start, int round) const {
    const kir::Value thread = frame_.thread();
    return start + (((thread >> 5) * (kKeysPerThread * kWarp)) + (thread & (kWarp - 1))) +
           (round * kWarp);
  }

  /// For a position beyond the end, it gives a key that sorts last.
  kir::Value key_at(kir::Value position) {
    const kir::Value inside = min(position, end_ - 1);
    Site at = Site::inside(site_);
    const kir::Value key = first_key_ ? first_key_(at, bound_index(at, sort_.count_, inside))
                                      : load_word(from_.keys, inside);
    return select(position < end_, key, -1);
  }

  void sum_counts(kir::Value blocks) {
    constexpr int kInFlight = 16;
    const kir::Values total = builder_.for_loop(
        builder_.index(0), convert(blocks, Scalar::i64), kInFlight, {like(blocks, 0)},
        [&](kir::Value position, kir::Values sum) {
          const kir::Value first = convert(position, Scalar::i32);
          kir::Values counts;
          for (int i = 0; i < kInFlight; ++i)
            counts.push_back(builder_.load({Scalar::i32}, count_of(min(first + i, blocks - 1))));
          for (int i = 0; i < kInFlight; ++i) {
            builder_.store(count_of(first + i), sum[0]);
            sum[0] = sum[0] + select(first + i < blocks, counts[i], 0);
          }
          return sum;
        });
    builder_.store(count_of(like(blocks, kMostBlocks)), total.front());
  }

  kir::Value sum_of_lower_threads(kir::Value x) {
    const kir::Value lane = thread_ & (kWarp - 1);
    kir::Value sum = x;
    for (int distance = 1; distance < kWarp; distance *= 2)
      sum = sum + select(lane >= distance, exchange(sum, Exchange::up, distance), 0);
    const kir::Value warp_sums = builder_.shared(kWarps * kWord);
    builder_.when(equal(lane, kWarp - 1),
                  [&] { builder_.store(word_at(warp_sums, thread_ >> 5), sum); });
    barrier(builder_);
    for (int warp = 0; warp + 1 < kWarps; ++warp)
      sum = sum + select((thread_ >> 5) > warp, load_word(warp_sums, like(thread_, warp)), 0);
    return sum - x;
  }

  /// How many keys with this digit the warp has had before. `seen` holds its counts.
  kir::Value rank_in_warp(kir::Value seen, kir::Value digit) {
    const auto sync_warp = [&] { builder_.ptx("bar.warp.sync 0xffffffff", {}, {}); };
    const kir::Value peers =
        builder_.ptx("match.any.sync.b32 $0, $1, 0xffffffff", {{Scalar::i32}}, {digit}).front();
    const kir::Value lower_lanes = (like(thread_, 1) << (thread_ & (kWarp - 1))) - 1;
    const kir::Value lower_peers = count_bits(peers & lower_lanes);
    const kir::Value earlier = load_word(seen, digit);
    const kir::Value now = earlier + count_bits(peers);
    sync_warp();
    builder_.when(equal(lower_peers, 0), [&] { builder_.store(word_at(seen, digit), now); });
    sync_warp();
    return earlier + lower_peers;
  }

  /// Sorts the tile in shared memory first, so that the keys of one digit go out side by side.
  /// `next_place` is where the next key with this thread's digit goes, and is returned updated.
  kir::Value move_tile(kir::Value start, kir::Value next_place) {
    const kir::Value by_warp = builder_.shared(kWarps * kDigits * kWord);
    const kir::Value shifts = builder_.shared(kDigits * kWord);
    const Arrays tile = {builder_.shared(kTileKeys * kWord), builder_.shared(kTileKeys * kWord)};
    const auto own_digit = [&](int warp) { return word_at(by_warp, thread_ + (warp * kDigits)); };
    const kir::Value seen = word_at(by_warp, (thread_ >> 5) * kDigits);

    kir::Values keys;
    kir::Values origins;
    for (int i = 0; i < kKeysPerThread; ++i) {
      const kir::Value position = position_in(start, i);
      keys.push_back(key_at(position));
      origins.push_back(first_key_ ? convert(position, Scalar::i32)
                                   : load_word(from_.origins, min(position, end_ - 1)));
    }
    for (int warp = 0; warp < kWarps; ++warp) builder_.store(own_digit(warp), like(thread_, 0));
    barrier(builder_);
    kir::Values ranks;
    for (const kir::Value key : keys) ranks.push_back(rank_in_warp(seen, digit_of(key)));
    barrier(builder_);

    kir::Values before = {like(thread_, 0)};
    for (int warp = 0; warp < kWarps; ++warp)
      before.push_back(before.back() + builder_.load({Scalar::i32}, own_digit(warp)));
    const kir::Value first_in_tile = sum_of_lower_threads(before.back());
    for (int warp = 0; warp < kWarps; ++warp)
      builder_.store(own_digit(warp), first_in_tile + before[warp]);
    builder_.store(word_at(shifts, thread_), next_place - first_in_tile);
    barrier(builder_);
    for (int i = 0; i < kKeysPerThread; ++i) {
      const kir::Value place = load_word(seen, digit_of(keys[i])) + ranks[i];
      builder_.store(word_at(tile.keys, place), keys[i]);
      builder_.store(word_at(tile.origins, place), origins[i]);
    }
    barrier(builder_);

    builder_.for_steps(
        frame_.thread(), min(end_ - start, kTileKeys), kBlockThreads, [&](kir::Value place) {
          const kir::Value key = load_word(tile.keys, place);
          const kir::Value target = load_word(shifts, digit_of(key)) + convert(place, Scalar::i32);
          builder_.store(word_at(to_.keys, target), key);
          builder_.store(word_at(to_.origins, target), load_word(tile.origins, place));
        });
    return next_place + before.back();
  }

  KernelFrame frame_;
  kir::Builder& builder_;
  Site site_;
  const RadixSort& sort_;
  Key first_key_;
  kir::Value thread_;
  kir::Value block_;
  kir::Value counts_;
  Size blocks_;
  Size needed_;
  kir::Value shift_;
  Arrays from_;
  Arrays to_;
  kir::Value first_;  // this block's share of the keys
  kir::Value end_;
};

Shape RadixSort::conditions() const {
  constexpr int64_t kLargest = std::numeric_limits<int32_t>::max();
  return {kLargest - kTileKeys - count_, kLargest - limit_};
}

Size RadixSort::scratch_bytes() const { return kCountsBytes + 4 * array_bytes(); }

/// 1 if some key may have a digit other than 0 there, and otherwise 0.
Size RadixSort::needs_pass(int pass) const {
  return pass == 0 ? 1 : min(max(limit_ - (int64_t{1} << (pass * kDigitBits)), 0), 1);
}

RadixSort::Arrays RadixSort::arrays_at(kir::Value start, KernelFrame& frame) const {
  const kir::Value keys = offset(frame.parameter(DeviceParameter::scratch), start, 1);
  return {keys, offset(keys, frame.number(array_bytes()), 1)};
}

RadixSort::Arrays RadixSort::sorted(KernelFrame& frame) const {
  const Size last_pass = needs_pass(1) + needs_pass(2) + needs_pass(3);
  return arrays_at(frame.number(kCountsBytes + mod(last_pass, 2) * 2 * array_bytes()), frame);
}

void RadixSort::add_steps(const Key& key, std::vector<Step>& steps) const {
  for (int pass = 0; pass < kPasses && needs_pass(pass) != 0; ++pass) {
    steps.push_back({Pass(*this, pass, key).count()});
    steps.push_back({Pass(*this, pass, key).move()});
  }
}

}  // namespace brz::gpu
