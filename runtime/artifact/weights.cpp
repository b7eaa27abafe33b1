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

}  // namespace brz
