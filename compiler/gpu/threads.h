// A GPU's threads in the loop IR.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "compiler/kernel/loop_nest.h"

namespace brz::gpu {

inline constexpr int kWarp = 32;
inline constexpr int kBlockThreads = 256;
inline constexpr int kWarps = kBlockThreads / kWarp;
/// The widest load, in bytes.
inline constexpr int64_t kVectorBytes = 16;

/// Waits for the whole block, and makes its writes to shared memory visible.
void barrier(kir::Builder& builder);
/// A barrier that also tells whether `vote` holds in all threads of the block.
kir::Value holds_in_block(kir::Value vote);

enum class Exchange : uint8_t { butterfly, up, from_lane };

/// A warp shuffle, in which all lanes must take part. Gives the scalar `x` of the lane `own ^
/// amount` (butterfly), `own - amount` (up) or `amount` (from_lane).
kir::Value exchange(kir::Value x, Exchange kind, int amount);

/// A new loop variable with this value.
Size bound_index(Site& site, const Size& extent, kir::Value value);

/// Enters the trips of `loops` that `flat` counts off in row-major order.
void enter_trips(Site& site, const std::vector<Loop>& loops, kir::Value flat);

/// `size` as an i32, which it must fit. The host computes it, and passes it to the kernel.
kir::Value host_number(const Site& site, const Size& size);
/// Gives `number % base`, and leaves `number / base`. For an i32 that counts blocks.
kir::Value take_digit(const Site& site, kir::Value& number, const Size& base);
/// A block's i32 `number` as its index in a row-major grid of `counts`.
Index grid_index(Site& site, kir::Value number, const Shape& counts);

/// A kernel that runs `body` on `count` threads, with each one's number.
Kernel for_each_thread(Site& site, const Size& count, const std::function<void(const Size&)>& body);
/// `delinearize`, with a new loop variable for each axis, so that the divisions are done only once.
Index bind_delinearized(Site& site, const Size& flat, const Shape& shape);

/// A thread computes several trips of a loop before it stores any, so that their loads overlap. In
/// place of a trip beyond the end, it repeats the last one, and drops the results.
struct Trip {
  explicit Trip(const Site& outer)
      : site(Site::inside(outer)), is_real(outer.builder().integer(kir::Scalar::i1, 1)) {}

  Site site;
  kir::Value is_real;
};

/// How many trips a thread computes at once, for the loop body that `survey` describes.
int trips_in_flight(const Survey& survey);

kir::Values scalars_of(kir::Value vector);
kir::Value vector_of(std::span<const kir::Value> scalars);

/// Whether each trip of `loop`, over that many lanes, takes one whole, aligned vector at
/// `position`.
bool is_aligned_run(const Size& position, const Loop& loop, int lanes);
/// The most lanes for `loop` with which each access takes a vector or one element. The elements are
/// taken to be at least `least_width` bytes wide.
int vector_lanes(const Loop& loop, const Survey& survey, int64_t least_width = 2);

/// Whether more of the accesses run through memory along `a` than along `b`.
bool is_more_contiguous(const Loop& a, const Loop& b, const Survey& survey);

}  // namespace brz::gpu
