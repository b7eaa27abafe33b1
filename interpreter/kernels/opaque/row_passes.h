// What selecting and sorting share: passes over one row, and memory that serves row after row.
#pragma once

#include <algorithm>
#include <memory>

#include "interpreter/kernels/dispatch.h"
#include "interpreter/kernels/poller.h"

namespace brz::kernels {

/// Goes through a row in pieces, and polls between them.
class RowPasses {
 public:
  /// A piece's keys stay in a core's second cache.
  static constexpr int64_t kPiece = int64_t{1} << 15;

  /// With `shares_row`, it must not be used inside another parallel loop.
  RowPasses(RunContext& context, bool shares_row)
      : context_(context), poller_(context), shares_row_(shares_row) {}

  RunContext& context() const { return context_; }
  Poller& poller() { return poller_; }
  bool shares_row() const { return shares_row_; }

  /// Calls `body(begin, end)` on each piece of `length` elements, in order and on this thread.
  template <class Body>
  void in_order(int64_t length, const Body& body) {
    for (int64_t begin = 0; begin < length; begin += kPiece) do_piece(begin, length, poller_, body);
  }

  /// The same in any order, and on several threads if they share the row.
  template <class Body>
  void in_any_order(int64_t length, const Body& body) {
    constexpr int64_t kCyclesPerElement = 4;
    if (!shares_row_ || length <= kPiece) return in_order(length, body);
    parallel_items(
        context_, block_count(length, kPiece), kPiece * kCyclesPerElement,
        [&](int64_t piece, Poller& poller) { do_piece(piece * kPiece, length, poller, body); });
  }

 private:
  template <class Body>
  static void do_piece(int64_t begin, int64_t length, Poller& poller, const Body& body) {
    const int64_t end = std::min(begin + kPiece, length);
    poller.count(end - begin);
    body(begin, end);
  }

  RunContext& context_;
  Poller poller_;
  bool shares_row_;
};

/// Unlike a vector it clears nothing, and a large one gets huge pages.
template <class T>
class Scratch {
 public:
  /// The elements are lost if it has to grow.
  T* reserve(int64_t count) {
    if (count > capacity_) {
      memory_ = allocate_bytes(count * int64_t{sizeof(T)});
      capacity_ = count;
    }
    return data();
  }

  T* data() const { return reinterpret_cast<T*>(memory_.get()); }

 private:
  std::shared_ptr<std::byte> memory_;
  int64_t capacity_ = 0;
};

}  // namespace brz::kernels
