#include "tests/sim/machine/warp.h"

namespace sim {
namespace {

template <class C>
void blend_cells(C* __restrict row, const C* __restrict values, Mask lanes) {
  for (int lane = 0; lane < warp_size; ++lane) {
    const C taken = C{0} - (lanes >> lane & 1);
    row[lane] = (values[lane] & taken) | (row[lane] & ~taken);
  }
}

}  // namespace

void blend(u32* row, const u32* values, Mask lanes) { blend_cells(row, values, lanes); }
void blend(u64* row, const u64* values, Mask lanes) { blend_cells(row, values, lanes); }

}  // namespace sim
