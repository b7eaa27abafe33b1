#include "tests/sim/ptx/versions.h"

#include "tests/sim/error.h"

namespace sim {

int lowest_isa_for(int sm) {
  constexpr Target lowest[] = {{50, 40},  {52, 41},  {53, 42}, {60, 50},  {61, 50},  {62, 50},
                               {70, 60},  {72, 61},  {75, 63}, {80, 70},  {86, 71},  {87, 74},
                               {88, 90},  {89, 78},  {90, 78}, {100, 86}, {101, 86}, {103, 88},
                               {110, 90}, {120, 87}, {121, 88}};
  for (const Target& target : lowest) {
    if (target.sm == sm) return target.isa;
  }
  return 0;
}

int highest_isa_of(int driver_version) {
  const int major = driver_version / 1000;
  const int minor = driver_version % 1000 / 10;
  // CUDA 12.6 brought no new ISA.
  return (major - 4) * 10 + (major == 12 && minor >= 6 ? minor - 1 : minor);
}

std::string dotted(int version) { return text({version / 10, ".", version % 10}); }

}  // namespace sim
