#include "runtime/cpu/features.h"

#include <algorithm>
#include <array>
#include <cstdint>

#if defined(__x86_64__)
#include <cpuid.h>
#elif defined(__aarch64__)
#include <sys/auxv.h>
#endif

namespace brz {
namespace {

enum Register : uint8_t { kEax, kEbx, kEcx, kEdx };

/// Bits of XCR0.
constexpr uint32_t kAvxState = 0x06;
constexpr uint32_t kAvx512State = 0xE6;
constexpr uint32_t kExtendedLeaf = 0x80000001;

struct X86Feature {
  std::string_view name;
  int level;
  uint32_t leaf;
  uint32_t subleaf;
  Register word;
  uint32_t bit;
  uint32_t state = 0;
};

constexpr std::array<X86Feature, 23> kX86Features = {{
    {"sse3", 2, 1, 0, kEcx, 0},
    {"ssse3", 2, 1, 0, kEcx, 9},
    {"cx16", 2, 1, 0, kEcx, 13},
    {"sse4.1", 2, 1, 0, kEcx, 19},
    {"sse4.2", 2, 1, 0, kEcx, 20},
    {"popcnt", 2, 1, 0, kEcx, 23},
    {"sahf", 2, kExtendedLeaf, 0, kEcx, 0},
    {"avx", 3, 1, 0, kEcx, 28, kAvxState},
    {"avx2", 3, 7, 0, kEbx, 5, kAvxState},
    {"fma", 3, 1, 0, kEcx, 12, kAvxState},
    {"f16c", 3, 1, 0, kEcx, 29, kAvxState},
    {"bmi", 3, 7, 0, kEbx, 3},
    {"bmi2", 3, 7, 0, kEbx, 8},
    {"lzcnt", 3, kExtendedLeaf, 0, kEcx, 5},
    {"movbe", 3, 1, 0, kEcx, 22},
    {"avx512f", 4, 7, 0, kEbx, 16, kAvx512State},
    {"avx512dq", 4, 7, 0, kEbx, 17, kAvx512State},
    {"avx512cd", 4, 7, 0, kEbx, 28, kAvx512State},
    {"avx512bw", 4, 7, 0, kEbx, 30, kAvx512State},
    {"avx512vl", 4, 7, 0, kEbx, 31, kAvx512State},
    {"avx512vbmi", 5, 7, 0, kEcx, 1, kAvx512State},
    {"avx512vnni", 5, 7, 0, kEcx, 11, kAvx512State},
    {"avxvnni", 5, 7, 1, kEax, 4, kAvxState},
}};

#if defined(__x86_64__)

bool is_set(uint32_t leaf, uint32_t subleaf, Register word, uint32_t bit) {
  std::array<uint32_t, 4> words{};
  __get_cpuid_count(leaf, subleaf, &words[kEax], &words[kEbx], &words[kEcx], &words[kEdx]);
  return ((words[word] >> bit) & 1U) != 0;
}

uint32_t saved_state() {
  constexpr uint32_t kOsXsaveBit = 27;
  if (!is_set(1, 0, kEcx, kOsXsaveBit)) return 0;
  uint32_t low = 0;  // NOLINT(misc-const-correctness)
  asm volatile("xgetbv" : "=a"(low) : "c"(0) : "edx");
  return low;
}

std::vector<std::string_view> detect() {
  const uint32_t state = saved_state();
  std::vector<std::string_view> present;
  for (const X86Feature& each : kX86Features) {
    if ((state & each.state) == each.state && is_set(each.leaf, each.subleaf, each.word, each.bit))
      present.push_back(each.name);
  }
  return present;
}

#else

std::vector<std::string_view> detect() {
#if defined(__aarch64__)
  if ((getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0) return {"neon", "dotprod"};
  if ((getauxval(AT_HWCAP) & HWCAP_ASIMD) != 0) return {"neon"};
#endif
  return {};
}

#endif

}  // namespace

bool cpu_has(std::string_view feature) {
  static const std::vector<std::string_view> present = detect();
  return std::ranges::find(present, feature) != present.end();
}

std::vector<std::string> x86_features(int level) {
  std::vector<std::string> names;
  for (const X86Feature& feature : kX86Features) {
    if (feature.level <= level) names.emplace_back(feature.name);
  }
  return names;
}

}  // namespace brz
