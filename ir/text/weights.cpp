#include "ir/text/weights.h"

namespace brz {

Tensor Weights::at(int64_t offset, DType dtype, Ints dims) const {
  // The elements of a string tensor are addresses, and a constant's are all null.
  if (dtype == DType::string) return Tensor::from_ints(dtype, std::move(dims), {0});
  if (offset >= 0 && offset <= std::ssize(bytes)) {
    Tensor tensor = Tensor::borrow(dtype, std::move(dims), bytes.data() + offset, owner);
    if (tensor.bytes() <= std::ssize(bytes) - offset) return tensor;
  }
  fail_invalid("a constant at offset {} lies outside the {} bytes of weights", offset,
               bytes.size());
}

}  // namespace brz
