// Builds branches and loops that carry data, for every importer.
#pragma once

#include <functional>

#include "importers/common/flow/forms.h"

namespace brz {

/// `branch`, on data. `side_effects` is asked once both sides are built, for false and then for
/// true, with that side's region open. It gives further results: what either side has changed.
Data branch_on_data(Value condition, const ListRules& lists, const std::function<Data()>& if_true,
                    const std::function<Data()>& if_false,
                    const std::function<Data(bool side)>& side_effects = {});

/// The data that a loop carries. Only a trip shows which forms they need, and an empty list learns
/// its type from the body. So the loop is built again until the forms hold what a trip gives.
class CarriedData {
 public:
  CarriedData(Graph& graph, const ListRules& lists) : graph_(graph), lists_(lists) {}

  /// Unless a tensor is said to change, it stays outside the loop until a trip is seen to change
  /// it.
  void add(Datum start, bool changes);
  size_t count() const { return start_.size(); }

  /// `make_loop` builds the loop, with the three functions below, and gives its results.
  Data build(const std::function<Values()>& make_loop);

  Values initial() const;
  /// Tensors that the forms leave over follow as they are.
  Data in_trip(std::span<const Value> tensors) const;
  /// Starts the loop again if the first `count()` of these do not fit their forms.
  Values for_next_trip(std::span<const Datum> next);
  [[noreturn]] static void start_again();

 private:
  Graph& graph_;
  const ListRules& lists_;
  Data start_;
  std::vector<Form> forms_;
};

}  // namespace brz
