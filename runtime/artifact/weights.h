// The section that holds the elements of constants.
#pragma once

#include <map>
#include <vector>

#include "ir/text/weights.h"
#include "runtime/artifact/container.h"
#include "support/digest.h"

namespace brz {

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

}  // namespace brz
