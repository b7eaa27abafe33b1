// The loops are those of bench/limits.c, with fewer and shorter trials. Wider instructions are
// enabled per function, as in interpreter/kernels/gemm_tiles.cpp.
#include "inspect/profile/cpu_limits.h"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <functional>

#include "ir/tensor.h"
#include "runtime/cpu/features.h"
#include "runtime/cpu/thread_pool.h"
#include "support/machine/available_threads.h"
#include "support/stopwatch.h"

namespace brz {
namespace {

/// Enough independent sums to hide the latency of a multiply-add, and few enough for the registers.
constexpr int kChains = kArchitecture == "aarch64" ? 24 : 12;
constexpr int64_t kStepsPerItem = 20'000;
constexpr int64_t kItemsPerThread = 50;
constexpr int kArithmeticTrials = 10;

/// The memory is several times the last-level cache that so many threads usually have.
constexpr int64_t kPieceBytes = int64_t{4} << 20;
constexpr int64_t kPiecesPerThread = 4;
constexpr int64_t kFewestPieces = 64;
constexpr int64_t kMostPieces = 256;
constexpr int kTrafficTrials = 4;

template <int kBytes>
struct Simd {
  using Vector [[gnu::vector_size(kBytes)]] = float;
};

/// Gives the number of operations. The compiler can neither know nor drop what is volatile.
template <int kBytes>
[[gnu::always_inline]] inline int64_t multiply_add() {
  using Vector = typename Simd<kBytes>::Vector;
  volatile Vector opaque = {};
  const Vector factor = opaque;
  const Vector term = opaque;
  Vector sums[kChains];  // NOLINT(*-avoid-c-arrays): std::array drops the attributes
  for (Vector& sum : sums) sum = opaque;
  for (int64_t step = 0; step < kStepsPerItem; ++step) {
#pragma GCC unroll 24
    for (Vector& sum : sums) sum = term + (sum * factor);
  }
  for (const Vector& sum : sums) opaque = sum;
  return kStepsPerItem * kChains * 2 * kBytes / int64_t{sizeof(float)};
}

/// Reads four streams at once, and gives the number of bytes.
template <int kBytes>
[[gnu::always_inline]] inline int64_t read_piece(const std::byte* piece) {
  using Vector = typename Simd<kBytes>::Vector;
  constexpr int64_t kQuarter = kPieceBytes / kBytes / 4;
  const auto* first = reinterpret_cast<const Vector*>(piece);
  volatile Vector opaque = {};
  Vector sum = opaque;
  for (const Vector* at = first; at < first + kQuarter; ++at)
    sum += (at[0] + at[kQuarter]) + (at[2 * kQuarter] + at[3 * kQuarter]);
  opaque = sum;
  return kPieceBytes;
}

struct Loops {
  int64_t (*multiply_add)();
  int64_t (*read_piece)(const std::byte*);
};

#ifdef __x86_64__
[[gnu::target("avx2,fma")]] int64_t multiply_add_avx2() { return multiply_add<32>(); }
[[gnu::target("avx2,fma")]] int64_t read_avx2(const std::byte* at) { return read_piece<32>(at); }
[[gnu::target("avx512f,fma")]] int64_t multiply_add_avx512() { return multiply_add<64>(); }
#endif

Loops widest_loops() {
#ifdef __x86_64__
  if (cpu_has("avx512f")) return {multiply_add_avx512, read_avx2};
  if (cpu_has("avx2") && cpu_has("fma")) return {multiply_add_avx2, read_avx2};
#endif
  return {multiply_add<16>, read_piece<16>};
}

/// `work(item)` gives the amount that it did. The result is the best trial's amount per second.
double best_rate(ThreadPool& pool, int trials, int64_t items,
                 const std::function<int64_t(int64_t)>& work) {
  struct Trial {
    const std::function<int64_t(int64_t)>& work;
    std::atomic<int64_t> amount = 0;
  };
  const auto body = [](void* state, const ThreadPool::Range& range) {
    auto& trial = *static_cast<Trial*>(state);
    for (int64_t item = range.begin; item < range.end; ++item) trial.amount += trial.work(item);
  };
  double best = 0;
  for (int i = 0; i < trials; ++i) {
    Trial trial{work};
    const Stopwatch stopwatch;
    pool.run({.begin = 0, .count = items, .grain = 1, .body = body, .state = &trial});
    best = std::max(best, static_cast<double>(trial.amount) / stopwatch.seconds());
  }
  return best;
}

double measure_traffic(ThreadPool& pool, const Loops& loops) {
  const int64_t pieces = std::clamp(kPiecesPerThread * pool.size(), kFewestPieces, kMostPieces);
  const std::shared_ptr<std::byte> memory = allocate_bytes(pieces * kPieceBytes);
  const auto piece = [&](int64_t number) { return memory.get() + (number * kPieceBytes); };
  // Pages that were never written would all be the system's one page of zeros.
  const auto fill = [&](int64_t i) {
    std::memset(piece(i), 0, kPieceBytes);
    return kPieceBytes;
  };
  const auto read = [&](int64_t i) { return loops.read_piece(piece(i)); };
  const auto copy = [&](int64_t i) {
    std::memcpy(piece(2 * i), piece((2 * i) + 1), kPieceBytes);
    return 2 * kPieceBytes;
  };
  best_rate(pool, 1, pieces, fill);
  const double reading = best_rate(pool, kTrafficTrials, pieces, read);
  return std::max(reading, best_rate(pool, kTrafficTrials, pieces / 2, copy));
}

}  // namespace

braze::tools::CpuLimits measure_cpu_limits(int threads) {
  const std::shared_ptr<ThreadPool> pool =
      ThreadPool::shared(threads > 0 ? threads : available_threads());
  const Loops loops = widest_loops();
  const auto measure_arithmetic = [&] {
    return best_rate(*pool, kArithmeticTrials, kItemsPerThread * pool->size(),
                     [&](int64_t /*item*/) { return loops.multiply_add(); });
  };
  // Trials that lie apart in time are less likely all to be disturbed.
  const double early = measure_arithmetic();
  const double bytes = measure_traffic(*pool, loops);
  return {pool->size(), std::max(early, measure_arithmetic()), bytes};
}

}  // namespace brz
