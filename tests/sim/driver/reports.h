// The files of JSON that a process can leave behind.
#pragma once

namespace sim {

void write_counters(const char* path);
void write_stats(const char* path);

}  // namespace sim
