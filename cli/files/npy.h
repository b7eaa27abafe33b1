// NumPy's format for one array.
#pragma once

#include <string>
#include <string_view>

#include "braze/tensor.h"

namespace brz {

bool looks_like_npy(std::string_view contents);

/// Takes either byte order and either layout. Two opaque bytes are bf16, as ml_dtypes saves it.
/// `source` is the subject of error messages.
braze::Tensor parse_npy(std::string_view contents, std::string_view source);

/// A file is its header, and then the bytes of its elements.
struct NpyFile {
  std::string header;
  braze::Tensor elements;
};

/// Numbers of 8 bits and less that NumPy lacks become opaque bytes.
NpyFile format_npy(const braze::Tensor& tensor);

}  // namespace brz
