// How an object file finds out whether the CPU can run it.
#pragma once

#include <cstddef>
#include <span>

#include "compiler/kernel/loop_builder.h"
#include "compiler/target.h"

namespace brz {

/// `target` without the instructions that `write_cpu_check` cannot ask for. That leaves a level of
/// x86-64 or the base of AArch64, and its products of bytes.
HostTarget checkable_target(HostTarget target);

/// What every CPU of that architecture can run.
HostTarget baseline_of(const HostTarget& target);

/// Functions for the instructions that LLVM offers only through an assembler. The first reads the
/// CPU's features, and the second is for x86-64 alone.
std::span<const std::byte> cpuid_code(const HostTarget& target);
std::span<const std::byte> xgetbv_code();

/// False for the base of AArch64, which needs neither those functions nor the check.
bool needs_cpu_check(const HostTarget& target);

/// An i1: whether the CPU and the system support a checkable target. The operands are the
/// addresses of those two functions.
kir::Value write_cpu_check(const HostTarget& target, kir::Value cpuid, kir::Value xgetbv);

}  // namespace brz
