// Lays out a kernel's register file. Constants get slots too, so all operands are alike.
#pragma once

#include <map>

#include "tests/sim/machine/kernel.h"

namespace sim {

class Slots {
 public:
  explicit Slots(Kernel& kernel) : kernel_(kernel) {}

  static u32 bytes_for(int bits);

  Slot add(int bits, u32 count = 1);
  Slot constant(int bits, u64 value);
  Slot special(Special kind, int axis);
  Slot carry();

  // Wide enough for any value. Each statement numbers its own from zero.
  Slot temporary(std::size_t number);

 private:
  Kernel& kernel_;
  std::map<std::pair<u32, u64>, Slot> constants_;
  std::vector<Slot> temporaries_;
  Slot carry_ = add(1);
};

}  // namespace sim
