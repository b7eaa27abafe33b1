// A model's inputs, and the matching of a call's inputs to them by name.
#pragma once

#include <span>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "braze/session.h"
#include "ir/model/model.h"

namespace brz {

/// One entry for each input of the model; null where the caller gave none.
using Arguments = std::span<const Tensor* const>;

class Signature {
 public:
  Signature(std::vector<Port> inputs, const std::map<std::string, int64_t>& dims);
  Signature(const Signature&) = delete;  // `positions_` points into `inputs_`
  Signature& operator=(const Signature&) = delete;

  const std::vector<Port>& inputs() const { return inputs_; }
  std::optional<size_t> find(std::string_view name) const;
  /// Throws, with a suggestion, if there is no such input.
  size_t position(std::string_view name) const;
  /// Most callers follow the model's order, so a `guess` spares the hashing.
  size_t position(std::string_view name, size_t guess) const {
    return guess < inputs_.size() && inputs_[guess].name == name ? guess : position(name);
  }

  /// The given tensors in the model's order. Throws if one is unknown or repeated, or stands for a
  /// sequence.
  std::vector<const Tensor*> arrange(std::span<const braze::Input> given) const;

  /// Throws an error that lists those of the `needed` positions that have no argument, if any. An
  /// empty optional has none if it declares no rank.
  void require(Arguments arguments, std::span<const size_t> needed) const;

 private:
  std::vector<Port> inputs_;
  std::unordered_map<std::string_view, size_t> positions_;
};

/// TensorFlow writes `x:0` for what a node `x` gives.
std::string_view without_first_output(std::string_view name);

/// `port` with the sizes that `dims` names fixed.
Port with_fixed_sizes(Port port, const std::map<std::string, int64_t>& dims);

braze::Port to_public(const Port& port);

}  // namespace brz
