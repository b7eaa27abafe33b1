// Decodes image files, of any format that it can tell from their first bytes.
#pragma once

#include "interpreter/kernels/kernels.h"

namespace brz::kernels {

Tensor image_decode(const Call& call);

}  // namespace brz::kernels
