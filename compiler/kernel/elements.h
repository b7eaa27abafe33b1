// Computes the elements of the values in a fusion, one index at a time.
#pragma once

#include <unordered_map>
#include <vector>

#include "compiler/kernel/site.h"

namespace brz {

/// What computing a fusion's root touches, for choosing its loops before they are written.
struct Survey {
  struct Visit {
    Index index;
    bool conditional;
  };
  struct Access {
    Size position;
    bool is_store = false;
    Value memory;  // the parameter or the result, if it is one
    Index index;
    bool is_picked = false;  // whether a gathered index or a window's tap moves it
  };

  /// The index at which each node that computes or is a result is needed. Fusion sees to it that a
  /// node has only one.
  std::unordered_map<const Node*, Visit> visits;
  std::vector<Access> accesses;
  Shape coordinates;  // the indices that are used as numbers
  int64_t operations = 0;
  int64_t taps = 1;  // of the longest window that is a loop, whose body `operations` counts once
};

class Elements {
 public:
  explicit Elements(const Region& region) : region_(region) {}

  /// Lets the values in a composite of the region be computed too.
  void enter(const Node& composite);

  /// The results of reductions, scans and tiled products must be remembered at the site already.
  kir::Value compute(Site& site, Value value, const Index& index);

  /// Computes a result of the region and stores it.
  void store_result(Site& site, size_t result, const Index& index);

  /// The position that a gather or scatter takes from its index operands at `index`, on each of the
  /// axes they address. One out of range is flagged, and gives 0.
  Index pick(Site& site, const Node& node, const Index& index);

  /// A dry run over the fusion's root at `index`. `variables` are the loop variables in use, and
  /// `row` is where reductions are. The schedule computes the `given` node itself.
  static Survey survey(const Node& fusion, const Index& index, const Index& variables,
                       const Index& row, const Node* given = nullptr);

 private:
  kir::Value compute_anew(Site& site, const Node& node, const Index& index);
  kir::Value load(Site& site, Value parameter, const Index& index);
  kir::Value scalar_op(Site& site, const Node& node, const Index& index);
  kir::Value number(Site& site, const Size& size, DType dtype);
  kir::Value listed_size(Site& site, const Node& node, const Index& index);
  kir::Value gathered(Site& site, const Node& node, const Index& index);
  kir::Value window(Site& site, const Node& node, const Index& index);
  kir::Value stand_in(Site& site, const Node& node, const Index& index);
  /// The element of `value` where the part's conditions hold, and `otherwise` elsewhere.
  kir::Value part(Site& site, Value value, const PartIndex& place, kir::Value otherwise);

  const Region& region_;
  std::unordered_map<const Node*, Value> outside_;  // for the parameters of such composites
  Survey* survey_ = nullptr;
  Index surveyed_row_;
  const Node* given_ = nullptr;
};

/// Applies a scatter's update at `index` to the kernel's result, where its indices hold `picks`.
void update_element(Site& site, Elements& elements, const Node& scatter, const Index& index,
                    const Index& picks);

/// Whether a convolution has one input channel per group, and so is computed like a pooling.
bool is_depthwise(const Node& node);

/// Where a window at `output` has its `tap`. The three lists cover the axes that it slides over.
PartIndex window_index(const Node& node, const Shape& input, const Index& output, const Index& tap);

}  // namespace brz
