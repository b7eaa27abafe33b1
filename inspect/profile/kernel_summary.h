// A few characters on what a kernel does. A kernel here is a fusion, a transfer or an opaque op.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "ir/graph.h"

namespace brz {

/// Such as "product", "rows" or "map".
std::string_view kind_of(const Node& kernel);

/// The types of a kernel's main tensors, over all its runs.
///
///     f32[128,384]x[384,1536]                a product, by its operands before they were packed
///     f32[1,56,56,64]x[3,3,64,64]->[1,28,28,64]                                     a convolution
///     f32[8,1..40],i64[8]->f32[8]            the largest operands and results; one size has varied
class SeenShapes {
 public:
  explicit SeenShapes(const Node& kernel);

  void note(const Bindings& sizes);
  /// Only after a `note`.
  std::string text() const;

 private:
  struct Seen {
    Type type;
    Ints least;
    Ints most;
  };

  /// A product, or else the whole kernel.
  struct Part {
    bool is_product;
    std::vector<Seen> operands;
    std::vector<Seen> results;
  };

  static std::vector<Seen> largest(std::vector<Seen> tensors);

  std::vector<Part> parts_;
};

}  // namespace brz
