// The section that holds the elements of constants.
#pragma once

#include <map>
#include <memory>
#include <string_view>
#include <vector>

#include "ir/tensor.h"
#include "runtime/artifact/container.h"
#include "runtime/artifact/digest.h"

namespace brz {

inline std::string_view bytes_of(const Tensor& tensor) {
  return {tensor.elements<const char>(), static_cast<size_t>(tensor.bytes())};
}

class WeightsWriter {
 public:
  /// Where the tensor's elements start in the section. Equal bytes are there once.
  int64_t add(const Tensor& tensor);
  /// Valid while the writer lives.
  const Pieces& pieces() const { return pieces_; }

 private:
  std::vector<Tensor> kept_;  // so that no address in `by_address_` is used again
  std::map<std::pair<const std::byte*, int64_t>, int64_t> by_address_;
  std::map<Digest, int64_t> by_digest_;
  Pieces pieces_;
  size_t end_ = 0;
};

struct Weights {
  std::string_view bytes;
  std::shared_ptr<const void> owner;

  /// A tensor that borrows from the section. Throws if it does not lie inside.
  Tensor at(int64_t offset, DType dtype, Ints dims) const;
};

}  // namespace brz
