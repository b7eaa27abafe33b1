// The elements of constants, kept outside the text form.
#pragma once

#include <memory>
#include <string_view>

#include "ir/tensor.h"

namespace brz {

inline std::string_view bytes_of(const Tensor& tensor) {
  return {tensor.elements<const char>(), static_cast<size_t>(tensor.bytes())};
}

struct Weights {
  std::string_view bytes;
  std::shared_ptr<const void> owner;

  /// A tensor that borrows from the bytes. Throws if it does not lie inside.
  Tensor at(int64_t offset, DType dtype, Ints dims) const;
};

}  // namespace brz
