// Runs a launch: its blocks one after another, and their warps in turn from barrier to barrier.
#pragma once

#include "tests/sim/control.h"
#include "tests/sim/machine/warp.h"

namespace sim {

// A fault is thrown as an Error that names the kernel, block, thread and line of PTX.
// The launch is measured if there is a record to fill.
void execute(Launch& launch, DeviceMemory& memory, SimCudaLaunch* record);

}  // namespace sim
