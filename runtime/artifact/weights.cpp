#include "runtime/artifact/weights.h"

namespace brz {

int64_t WeightsWriter::add(const Tensor& tensor) {
  const auto [known, is_new_address] = by_address_.try_emplace({tensor.data(), tensor.bytes()});
  if (!is_new_address) return known->second;
  const std::string_view bytes = bytes_of(kept_.emplace_back(tensor));
  const auto [equal, is_new] = by_digest_.try_emplace(digest_of(bytes));
  if (is_new) {
    end_ += pieces_.emplace_back(padding_after(end_)).size();
    equal->second = static_cast<int64_t>(end_);
    end_ += pieces_.emplace_back(bytes).size();
  }
  return known->second = equal->second;
}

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
