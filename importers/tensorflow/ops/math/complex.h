// Complex numbers. The IR has none, so a tensor of them is two real ones.
#pragma once

#include "importers/tensorflow/node.h"

namespace brz::tf {

struct Complex {
  static Complex of_input(const TfNode& node, int64_t index);
  /// From a tensor that has the two parts on its last axis, and back.
  static Complex of_pairs(Value pairs);
  Value pairs() const;

  Datum datum() const { return {Datum::Kind::complex, {real, imaginary}}; }

  Value real;
  Value imaginary;
};

/// Whether an op for real numbers needs `apply_real_or_complex` in place of its rule.
bool looks_at_complex_numbers(std::string_view op);
Data apply_real_or_complex(const TfNode& node);

}  // namespace brz::tf
