#pragma once

#include <atomic>

namespace brz::cuda {

/// Rations the recordings and captures of one section. Each costs several runs' time, so a caller
/// whose sizes or addresses never settle must seldom pay for one.
class Allowance {
 public:
  /// A run that finds a plan shows that plans pay.
  void count_run(bool found_plan) {
    if (credit_ < kMostCredit) credit_ += found_plan ? kPrice / 4 : 1;
  }

  /// Threads may overdraw it a little, and then wait longer for the next.
  bool try_to_spend() {
    if (credit_ < kPrice) return false;
    credit_ -= kPrice;
    return true;
  }

 private:
  static constexpr int kPrice = 32;  // in walks
  static constexpr int kMostCredit = 32 * kPrice;

  std::atomic<int> credit_ = kMostCredit;
};

}  // namespace brz::cuda
