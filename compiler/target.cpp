#include "compiler/target.h"

#include <unistd.h>

#include "compiler/llvm/host_cpu.h"
#include "support/error.h"
#include "support/spelling.h"

namespace brz {
namespace {

constexpr const char* kX86Triple = "x86_64-unknown-linux-gnu";

bool is_listed(const std::string& features, std::string_view name) {
  return (features + ',').find(fmt::format("+{},", name)) != std::string::npos;
}

HostTarget x86_level(int level) {
  HostTarget target{kX86Triple, fmt::format("x86-64-v{}", level)};
  target.vector_bytes = 4 << level;
  target.has_f16_conversions = level >= 3;
  if (level == 4) {
    target.features = "+avx512bw";
    target.vector_registers = 32;
    target.has_masks = true;
    target.l2_bytes = 1 << 20;
  }
  return target;
}

HostTarget aarch64(bool has_dot_products) {
  HostTarget target{"aarch64-unknown-linux-gnu", "generic",
                    has_dot_products ? "+neon,+dotprod" : "+neon", 16, 32};
  target.has_byte_products = has_dot_products;
  return target;
}

HostTarget this_machine() {
  const HostCpu cpu = detect_host_cpu();
  const auto has = [&](std::string_view feature) { return is_listed(cpu.features, feature); };
  HostTarget target = aarch64(has("dotprod"));
  if (cpu.triple.starts_with("x86_64")) {
    const bool has_avx512 = has("avx512f") && has("avx512bw") && has("avx512dq") && has("avx512vl");
    target = x86_level(has_avx512 ? 4 : 2 + static_cast<int>(has("avx2") && has("fma")));
    target.has_f16_conversions = has("f16c");
    target.has_byte_products = has(has_avx512 ? "avx512vnni" : "avxvnni");
  }
  target.triple = cpu.triple;
  target.cpu = cpu.name;
  target.features = cpu.features;
#ifdef _SC_LEVEL1_DCACHE_SIZE
  if (const int64_t bytes = sysconf(_SC_LEVEL1_DCACHE_SIZE); bytes > 0) target.l1_bytes = bytes;
  if (const int64_t bytes = sysconf(_SC_LEVEL2_CACHE_SIZE); bytes > 0) target.l2_bytes = bytes;
#endif
  return target;
}

}  // namespace

bool HostTarget::has_feature(std::string_view name) const { return is_listed(features, name); }

HostTarget find_target(std::string_view name) {
  if (name == "host") {
    static const HostTarget host = this_machine();
    return host;
  }
  if (name == "aarch64" || name == "aarch64-dotprod") return aarch64(name != "aarch64");
  for (const int level : {2, 3, 4}) {
    if (HostTarget target = x86_level(level); target.cpu == name) return target;
  }
  const std::vector<std::string_view> names = {"host",      "x86-64-v2", "x86-64-v3",
                                               "x86-64-v4", "aarch64",   "aarch64-dotprod"};
  fail_invalid("there is no target '{}'{}\n  give {}", name, spelling_hint(name, names),
               join(names));
}

}  // namespace brz
