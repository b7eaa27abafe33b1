// Control through environment variables. A malformed one ends the process with a message.
#pragma once

#include "tests/sim/driver/driver.h"

namespace sim {

[[noreturn]] void give_up(Message message);

SimCudaConfig config_from_environment();
PlannedFailure failure_from_environment();

// The compute capabilities in a list such as "80,90", as CUDA_VISIBLE_DEVICES filters them.
std::vector<int> visible_devices(const char* list);

bool are_stats_asked_for();
void write_reports_if_asked();

}  // namespace sim
