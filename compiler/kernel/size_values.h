// Computes symbolic sizes and indices in the loop IR.
#pragma once

#include <functional>
#include <string>

#include "compiler/kernel/loop_builder.h"
#include "ir/size/size.h"

namespace brz {

class SizeValues {
 public:
  /// Gives a symbol's value: an i64 scalar, or a vector of i64 or i32.
  using Lookup = std::function<kir::Value(const std::string&)>;

  SizeValues(kir::Builder& builder, Lookup lookup)
      : builder_(builder), lookup_(std::move(lookup)) {}

  /// An i64 scalar. If a symbol is a vector so is the result, of i32 where that is wide enough.
  kir::Value value(const Size& size) const;

  /// `base + position * width`, for a position that is no vector. The terms that change least often
  /// are added first, so that their sum stays outside the loops.
  kir::Value address(kir::Value base, const Size& position, int64_t width) const;

  /// An f64 that is at least the magnitude of `size`, even where `value` would overflow.
  kir::Value magnitude(const Size& size) const;

 private:
  kir::Value atom_value(const Atom& atom) const;
  kir::Value divide(const Atom& atom) const;
  kir::Values term_values(const Size& size) const;

  kir::Builder& builder_;
  Lookup lookup_;
};

}  // namespace brz
