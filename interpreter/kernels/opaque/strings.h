// The kernels that read texts and image files.
#pragma once

#include "interpreter/kernels/kernels.h"

namespace brz::kernels {

// strings.cpp
Tensor string_constant(const Call& call);
Tensor string_concat(const Call& call);
Results string_split(const Call& call);
Tensor string_normalize(const Call& call);
Tensor string_lookup(const Call& call);
Tensor string_cast(const Call& call);
/// For each text, how many distinct ones come before it in the order of their bytes, as i64.
Tensor text_ranks(const Tensor& texts, RunContext& context);

using Texts = std::vector<std::string_view>;
/// The results of a node that cuts each text into parts: those on a new last axis, and their
/// number.
Results split_texts(const Call& call, const std::function<Texts(std::string_view)>& parts_of);

// patterns.cpp and images.cpp
Results string_tokenize(const Call& call);
Tensor string_match(const Call& call);
Tensor image_decode(const Call& call);

}  // namespace brz::kernels
