#include "tests/support/random/sliding.h"

namespace brz::testing {

void Window::slide_along(Generator& g, const Size& extent) {
  const int64_t size = taps() > 8 ? g.random.pick({1, 2, 3}) : g.random.pick({1, 2, 3, 3, 3, 5});
  const int64_t dilation = g.random.pick({1, 1, 1, 1, 2});
  const int64_t span = (size - 1) * dilation + 1;
  const bool same = g.random.chance(0.5);
  const int64_t low = same ? span / 2 : g.random.pick({0, 0, 0, 1, 2});
  const int64_t high = same ? (span - 1) / 2 : g.random.pick({0, 0, 0, 1, 2});
  const int64_t least = g.ranges.of(extent).low;
  const bool fits = least + low + high >= span;
  sizes.push_back(size);
  sliding.strides.push_back(g.random.pick({1, 1, 1, 2, 2, 3}));
  sliding.dilations.push_back(dilation);
  sliding.low.emplace_back(low);
  sliding.high.push_back(fits ? Size(high) : max(high, span - low - extent));
  may_be_empty = may_be_empty || least < dilation || std::max(low, high) >= span;
}

void Window::skip_axis() {
  sizes.push_back(1);
  sliding.strides.push_back(1);
  sliding.dilations.push_back(1);
  sliding.low.emplace_back(0);
  sliding.high.emplace_back(0);
}

double Window::taps() const {
  return static_cast<double>(element_count(to_shape(sizes)).constant());
}

}  // namespace brz::testing
