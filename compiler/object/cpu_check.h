// How an object file finds out whether the CPU can run it.
#pragma once

#include <cstddef>
#include <span>

#include "compiler/kernel/loop_builder.h"
#include "compiler/target.h"

namespace brz {

/// `target` without the instructions that `write_x86_check` cannot ask for. That leaves a level of
/// x86-64 and its products of bytes, or the base of AArch64.
HostTarget checkable_target(HostTarget target);

/// Functions for the two instructions that LLVM offers only through an assembler.
std::span<const std::byte> cpuid_code();
std::span<const std::byte> xgetbv_code();

/// An i1: whether the CPU and the system support a checkable target. The operands are the
/// addresses of those two functions.
kir::Value write_x86_check(const HostTarget& target, kir::Value cpuid, kir::Value xgetbv);

}  // namespace brz
