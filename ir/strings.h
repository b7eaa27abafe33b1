// Tensors of texts. An element is the address of a `std::string`, or null for the empty text.
//
// Outside a run, a tensor owns its texts. Within one, they lie in the run's pool, where equal texts
// have one address: so ordinary ops move and compare them as integers.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <unordered_set>
#include <vector>

#include "ir/tensor.h"

namespace brz {

/// A tensor that owns these texts, which may hold any bytes.
Tensor string_tensor(Ints dims, std::vector<std::string> texts);

std::string_view text_at(const Tensor& tensor, int64_t position);

/// A copy that owns its elements, and its texts if it has any.
Tensor deep_copy(const Tensor& tensor);

/// The texts of one run. It is for one thread.
class StringPool {
 public:
  using Handle = const std::string*;

  Handle intern(std::string_view text);
  /// The same texts, in this pool.
  Tensor intern(const Tensor& texts);

 private:
  struct Hash : std::hash<std::string_view> {
    using is_transparent = void;  // NOLINT(readability-identifier-naming)
  };

  std::unordered_set<std::string, Hash, std::equal_to<>> texts_;
};

}  // namespace brz
