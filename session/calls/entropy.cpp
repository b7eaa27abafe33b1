#include "session/calls/entropy.h"

#include <random>

#include <unistd.h>

namespace brz {

Tensor Entropy::next() {
  std::call_once(drawn_, [this] {
    std::random_device device;
    bits_ = std::uniform_int_distribution<uint64_t>()(device);
  });
  // Workers that were forked with this session must not repeat each other.
  const uint64_t bits = bits_ + static_cast<uint64_t>(getpid());
  return Tensor::from_ints(DType::i64, {2}, {static_cast<int64_t>(bits), calls_++});
}

}  // namespace brz
