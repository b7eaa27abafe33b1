#pragma once

#include <atomic>

namespace brz::cuda {

/// Rations the recordings and captures of one section. Each costs several runs' time, so a caller
/// whose sizes or addresses never settle must seldom pay for one.
class Allowance {
 public:
  void count_run() { earn(1); }
  /// A run that finds its graph shows that captures pay.
  void count_hit() { earn(kPrice / 4); }

  /// Threads may overdraw it a little, and then wait longer for the next.
  bool try_to_spend() {
    if (credit_ < kPrice) return false;
    credit_ -= kPrice;
    return true;
  }

 private:
  static constexpr int kPrice = 32;  // in runs
  static constexpr int kMostCredit = 32 * kPrice;

  void earn(int credit) {
    if (credit_ < kMostCredit) credit_ += credit;
  }

  std::atomic<int> credit_ = kMostCredit;
};

}  // namespace brz::cuda
