// A fusion may have several kernels, among which the sizes of a run choose.
#pragma once

#include <string>
#include <vector>

#include "runtime/executable.h"

namespace brz {

struct KernelVariant {
  std::string kernels;   // a name, or on a GPU several that are launched in turn
  std::string schedule;  // may be empty
  Shape conditions;      // it suits the sizes if none of these is negative
};

/// In the order in which they are tried. The last one suits all sizes.
std::vector<KernelVariant> variants_of(const Executable& executable, const Node& fusion);

/// The position of the variant that runs at these sizes.
size_t chosen_variant(const std::vector<KernelVariant>& variants, const Bindings& sizes);

/// One line for each variant, such as `if n <= 4: k3_dot (product, tiles of 1x64)`. None if there
/// is nothing to tell but the kernel's name.
std::vector<std::string> describe_variants(const Executable& executable, const Node& fusion);

}  // namespace brz
