// Codes that lie side by side in words, along the last axis, with the least significant bit first.
#pragma once

#include "ir/builder.h"

namespace brz {

/// Reads unsigned words of `from_bits` as one string of bits, and cuts `count` words of `to_bits`
/// from it. Missing bits are 0. The result has the narrowest of u8, u32 and u64 that holds both.
Value regroup_bits(Value words, int from_bits, int to_bits, const Size& count);

/// Each `group` digits as one number, whose type is unsigned. The first is the least significant,
/// and missing ones are 0.
Value join_digits(Value digits, int64_t radix, int64_t group);
/// The first `count` digits, as u8.
Value split_digits(Value numbers, int64_t radix, int64_t group, const Size& count);

}  // namespace brz
