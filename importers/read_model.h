// Reads a model of any format, which is told by content.
#pragma once

#include "ir/model/model.h"

namespace brz {

/// Constants borrow from `file`, and may be unaligned. A file that is no model is named as what it
/// is. A model without a `path` cannot have external data. `open_file` is not used after the call.
std::unique_ptr<Model> read_model(FileBytes file, const std::optional<std::string>& path = {},
                                  const OpenFile& open_file = map_file);

/// Reads an ONNX tensor file (`.pb`). The elements are aligned.
Tensor read_onnx_tensor(const std::string& path);

}  // namespace brz
