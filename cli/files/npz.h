// NumPy's format for named arrays: a zip archive of .npy files.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "braze/tensor.h"

namespace brz {

struct NamedTensor {
  std::string name;
  braze::Tensor value;
};

bool looks_like_npz(std::string_view contents);

/// `source` is the subject of error messages.
std::vector<NamedTensor> parse_npz(std::string_view contents, std::string_view source);

/// The names must differ.
std::string format_npz(const std::vector<NamedTensor>& tensors);

}  // namespace brz
