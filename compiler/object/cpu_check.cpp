#include "compiler/object/cpu_check.h"

#include <array>
#include <bit>

#include "support/error.h"

namespace brz {
namespace {

using kir::Scalar;

/// void (uint32_t leaf, uint32_t subleaf, uint32_t registers[4])
constexpr auto kCpuid = std::to_array<uint8_t>({
    0x53,              // push rbx
    0x89, 0xf8,        // mov eax, edi
    0x89, 0xf1,        // mov ecx, esi
    0x48, 0x89, 0xd7,  // mov rdi, rdx
    0x0f, 0xa2,        // cpuid
    0x89, 0x07,        // mov [rdi], eax
    0x89, 0x5f, 0x04,  // mov [rdi + 4], ebx
    0x89, 0x4f, 0x08,  // mov [rdi + 8], ecx
    0x89, 0x57, 0x0c,  // mov [rdi + 12], edx
    0x5b,              // pop rbx
    0xc3,              // ret
});

/// uint32_t (): the registers that the system saves.
constexpr auto kXgetbv = std::to_array<uint8_t>({
    0x31, 0xc9,        // xor ecx, ecx
    0x0f, 0x01, 0xd0,  // xgetbv
    0xc3               // ret
});

/// uint64_t (). An object cannot call `getauxval`. Linux answers this read for a program, with what
/// all of the cores have.
constexpr auto kAArch64Features = std::to_array<uint32_t>({
    0xd538'0600,  // mrs x0, ID_AA64ISAR0_EL1
    0xd65f'03c0,  // ret
});

enum Register : uint8_t { eax, ebx, ecx };

struct Features {
  uint32_t leaf;
  uint32_t subleaf;
  Register where;
  std::vector<int> bits;
};

constexpr uint32_t kExtendedLeaves = 0x8000'0000;

/// The N of x86-64-vN.
int level_of(const HostTarget& target) {
  return std::countr_zero(static_cast<unsigned>(target.vector_bytes)) - 2;
}

std::vector<Features> features_of(const HostTarget& target) {
  const int level = level_of(target);
  std::vector<Features> all = {
      {1, 0, ecx, {0, 9, 13, 19, 20, 23}},  // SSE3, SSSE3, CMPXCHG16B, SSE4.1, SSE4.2, POPCNT
      {kExtendedLeaves + 1, 0, ecx, {0}}};  // LAHF
  if (level >= 3) {
    all.push_back({1, 0, ecx, {12, 22, 27, 28, 29}});   // FMA, MOVBE, OSXSAVE, AVX, F16C
    all.push_back({7, 0, ebx, {3, 5, 8}});              // BMI1, AVX2, BMI2
    all.push_back({kExtendedLeaves + 1, 0, ecx, {5}});  // LZCNT
  }
  if (level >= 4) all.push_back({7, 0, ebx, {16, 17, 28, 30, 31}});  // AVX-512 F, DQ, CD, BW, VL
  if (target.has_feature("avx512vnni")) all.push_back({7, 0, ecx, {11}});
  if (target.has_feature("avxvnni")) all.push_back({7, 1, eax, {4}});
  return all;
}

kir::Value write_x86_check(const HostTarget& target, kir::Value cpuid, kir::Value xgetbv) {
  kir::Builder& builder = *cpuid.builder;
  const kir::Value registers = builder.stack(4 * sizeof(uint32_t));
  const auto ask = [&](uint32_t leaf, uint32_t subleaf, Register where) {
    builder.call(Scalar::i32, cpuid, {builder.index(leaf), builder.index(subleaf), registers});
    return unsigned_convert(
        builder.load({Scalar::i32}, offset(registers, static_cast<int>(where), sizeof(uint32_t))),
        Scalar::i64);
  };
  kir::Value supported = builder.integer(Scalar::i1, 1);
  for (const auto& [leaf, subleaf, where, bits] : features_of(target)) {
    int64_t mask = 0;
    for (const int bit : bits) mask += int64_t{1} << bit;
    // A leaf beyond the last one answers with the bits of another.
    supported = supported & (ask(leaf & kExtendedLeaves, 0, eax) >= leaf);
    supported = supported & equal(ask(leaf, subleaf, where) & mask, mask);
  }
  if (level_of(target) < 3) return supported;
  const int saved = level_of(target) == 3 ? 0x06 : 0xe6;
  return builder
      .branch(
          supported,
          [&] { return kir::Values{equal(builder.call(Scalar::i32, xgetbv, {}) & saved, saved)}; },
          [&] { return kir::Values{supported}; })
      .front();
}

kir::Value write_sdot_check(kir::Value cpuid) {
  constexpr int64_t kDotProductField = int64_t{0xf} << 44;
  return not_equal(cpuid.builder->call(Scalar::i64, cpuid, {}) & kDotProductField, 0);
}

}  // namespace

HostTarget checkable_target(HostTarget target) {
  const std::string arm = target.has_byte_products ? "aarch64-dotprod" : "aarch64";
  const HostTarget base =
      find_target(target.is_x86() ? fmt::format("x86-64-v{}", level_of(target)) : arm);
  target.cpu = base.cpu;
  target.features = base.features;
  if (target.is_x86() && target.has_byte_products)
    target.features = level_of(target) == 4 ? "+avx512vnni" : "+avxvnni";
  return target;
}

HostTarget baseline_of(const HostTarget& target) {
  return target.is_x86() ? HostTarget{target.triple, "x86-64"} : find_target("aarch64");
}

std::span<const std::byte> cpuid_code(const HostTarget& target) {
  if (target.is_x86()) return std::as_bytes(std::span(kCpuid));
  return std::as_bytes(std::span(kAArch64Features));
}

std::span<const std::byte> xgetbv_code() { return std::as_bytes(std::span(kXgetbv)); }

bool needs_cpu_check(const HostTarget& target) {
  return target.is_x86() || target.has_byte_products;
}

kir::Value write_cpu_check(const HostTarget& target, kir::Value cpuid, kir::Value xgetbv) {
  return target.is_x86() ? write_x86_check(target, cpuid, xgetbv) : write_sdot_check(cpuid);
}

}  // namespace brz
