// Short ways to make and read tensors, and to look at errors, through the public API.
#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "braze/braze.h"
#include "tests/support/catch.h"

namespace braze {

using Floats = std::vector<float>;

inline Tensor floats(const Floats& values, std::vector<int64_t> shape = {}) {
  if (shape.empty()) shape = {std::ssize(values)};
  Tensor tensor = Tensor::allocate(DType::f32, std::move(shape));
  std::ranges::copy(values, tensor.elements<float>().begin());
  return tensor;
}

inline Floats values_of(const Tensor& tensor) {
  const auto elements = tensor.elements<const float>();
  return {elements.begin(), elements.end()};
}

template <class Body>
std::optional<ErrorKind> error_kind(const Body& body) {
  try {
    body();
  } catch (const Error& error) {
    return error.kind();
  }
  return std::nullopt;
}

inline bool all_compiled(const Session& session) {
  const std::vector<Cluster> clusters = session.report().clusters;
  return !clusters.empty() && std::ranges::all_of(clusters, &Cluster::compiled);
}

}  // namespace braze
