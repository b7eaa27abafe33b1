// What NumPy cannot take through DLPack by itself.
#pragma once

#include <nanobind/nanobind.h>

namespace brz {

/// For a tensor of 8 or 16 bits on the CPU: DLPack's code for its type, and a NumPy array of
/// unsigned integers that shares its memory. None for any other object.
nanobind::object dlpack_bits(nanobind::handle producer);

/// Where the elements of an unversioned DLPack capsule lie, on any device. It stays unused.
uintptr_t dlpack_address(const nanobind::capsule& capsule);

}  // namespace brz
