// Builds the opaque ops that read texts and image files: see ir/op.h.
#pragma once

#include <string>

#include "ir/graph.h"

namespace brz {

/// `constant` calls this for a tensor of texts.
Value string_constant(Graph& graph, const Tensor& texts);
/// The operands are broadcast against each other.
Value string_concat(Value a, Value b);
/// An empty delimiter stands for any run of white space. A negative limit allows any number of
/// cuts.
Values string_split(Value x, std::string delimiter, int64_t limit);
/// `letters` is "keep", "lower" or "upper". With `exact`, stop words must match in case too.
Value string_normalize(Value x, Value stop_words, std::string letters, bool exact);
/// The pattern has RE2's syntax.
Value string_match(Value x, std::string pattern);
Values string_tokenize(Value x, const std::vector<std::string_view>& patterns, bool separates,
                       int64_t fewest);
/// The keys must ascend.
Value string_lookup(Value x, const std::vector<std::string>& keys);
Value string_cast(Value x, DType dtype);

Value image_decode(Value file);

}  // namespace brz
