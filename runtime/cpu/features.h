// What this machine's CPU can run, found without LLVM but in LLVM's names.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace brz {

#if defined(__x86_64__)
inline constexpr std::string_view kArchitecture = "x86-64";
#elif defined(__aarch64__)
inline constexpr std::string_view kArchitecture = "aarch64";
#else
inline constexpr std::string_view kArchitecture = "unknown";
#endif

/// Whether the CPU has the feature and the system saves its registers. False for an unknown name.
bool cpu_has(std::string_view feature);

/// The features of x86-64-v`level` beyond plain x86-64. Above 4, all that `cpu_has` knows.
std::vector<std::string> x86_features(int level);

}  // namespace brz
