// Small graphs that several tests build.
#pragma once

#include <memory>

#include "ir/builder.h"

namespace brz::testing {

template <class Build>
std::unique_ptr<Graph> function_of(const Type& type, const Build& build) {
  auto graph = std::make_unique<Graph>();
  graph->add_output("y", build(graph->add_input("x", type)));
  return graph;
}

inline Value softmax(Value x, int64_t axis) {
  const Value powers = exp(x - reduce(x, Op::max, {axis}, true));
  return powers / reduce(powers, Op::add, {axis}, true);
}

inline Value layer_norm(Value x, int64_t axis) {
  const Value length = cast(size_value(x.graph(), x.dim(axis)), x.dtype());
  const Value centred = x - reduce(x, Op::add, {axis}, true) / length;
  return centred / sqrt(reduce(centred * centred, Op::add, {axis}, true) / length + 1e-5);
}

}  // namespace brz::testing
