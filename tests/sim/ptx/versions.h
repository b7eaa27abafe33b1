// Which PTX goes with which GPU and driver. Versions are 10 * major + minor.
#pragma once

#include <string>

namespace sim {

struct Target {
  int sm = 0;
  int isa = 0;
};

// Zero for an architecture that does not exist.
int lowest_isa_for(int sm);

// `driver_version` is what cuDriverGetVersion gives.
int highest_isa_of(int driver_version);

std::string dotted(int version);

}  // namespace sim
