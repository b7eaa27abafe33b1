#include "importers/onnx/decisions.h"

#include "ir/analysis/queries.h"

namespace brz::onnx {

std::optional<Size> as_size(Value condition) {
  if (condition.op() != Op::sizes || element_count(condition.shape()) != 1) return std::nullopt;
  return condition.node->sizes("values").front();
}

std::optional<bool> find_outcome(const Decisions& decisions, Value condition) {
  const std::optional<Size> size = as_size(condition);
  for (const Decision& decision : decisions) {
    const bool is_same = size ? as_size(decision.condition) == size
                              : without_reshapes(decision.condition) == without_reshapes(condition);
    if (is_same) return decision.outcome;
  }
  return std::nullopt;
}

}  // namespace brz::onnx
