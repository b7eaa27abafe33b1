// The least and greatest values that sizes take in any run of a random graph.
#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "ir/size/size.h"

namespace brz::testing {

struct SizeRange {
  int64_t low;
  int64_t high;
};

class SizeRanges {
 public:
  void declare(const std::string& symbol, SizeRange range) { symbols_[symbol] = range; }
  /// Declares `size` to be at most `high`, if it is a symbol that has no range yet.
  void declare_if_new(const Size& size, int64_t high);

  /// For the size of an axis, which is never negative.
  SizeRange of(const Size& size) const;
  double most(const Size& size) const { return static_cast<double>(of(size).high); }

 private:
  SizeRange of_expression(const Size& size) const;
  SizeRange of_atom(const Atom& atom) const;

  std::map<std::string, SizeRange> symbols_;
};

}  // namespace brz::testing
