// GGUF's formats of quantized weights, decoded by ordinary ops.
#pragma once

#include <string_view>

#include "ir/builder.h"

namespace brz {

struct BlockFormat {
  std::string_view name;  // such as "q4_0"
  int64_t elements;
  int64_t bytes;
  /// From u8[blocks, bytes] to f32[blocks, elements].
  Value (*decode)(Value blocks);
};

/// Throws if there is no such format, or Braze lacks it.
const BlockFormat& gguf_format(std::string_view name);

}  // namespace brz
