// The interpreter's kernels: one for each op that has no regions.
#pragma once

#include <span>

#include "interpreter/interpreter.h"

namespace brz::kernels {

/// One run of a node whose requirements hold.
struct Call {
  const Node& node;
  std::span<const Tensor* const> operands;  // aligned, if the op `reads_elements`
  Bindings& sizes;
  RunContext& context;
  /// An operand whose elements nothing else will read, so that the result may overwrite them.
  const Tensor* spare = nullptr;

  const Tensor& operand(size_t position) const { return *operands[position]; }
  DType result_dtype() const { return node.type().dtype; }
  Ints result_dims() const { return sizes.evaluate(node.type().shape); }
  Tensor allocate_result() const { return Tensor::allocate(result_dtype(), result_dims()); }
};

/// The first is apart, so that the usual op needs no list. It means nothing if the node has none.
struct Results {
  Tensor first;
  std::vector<Tensor> others;
};

/// False for the ops that hand their operand's elements on untouched.
bool reads_elements(Op op);

/// Runs the node's kernel and sets the symbols that it defines. Errors name the node.
Results run(const Call& call);

// elementwise.cpp
Tensor unary(const Call& call);
Tensor binary(const Call& call);
Tensor select(const Call& call);

// generators.cpp
Tensor iota(const Call& call);
Tensor sizes(const Call& call);

// views.cpp
Tensor transpose(const Call& call);
Tensor broadcast(const Call& call);
Tensor slice(const Call& call);
Tensor pad(const Call& call);
Tensor concat(const Call& call);
Results with_room(const Call& call);
Tensor without_room(const Call& call);

// indexing.cpp
Tensor gather(const Call& call);
Tensor scatter(const Call& call);
Tensor nonzero(const Call& call);

// reductions.cpp and windows.cpp
Tensor reduce(const Call& call);
Tensor arg_reduce(const Call& call);
Tensor scan(const Call& call);
Tensor reduce_window(const Call& call);
/// The node's result, filled with the identity that `combine` has in `dtype`.
Tensor result_of_no_terms(const Call& call, Op combine, DType dtype);

// products.cpp
Tensor dot(const Call& call);
Tensor conv(const Call& call);

// ordering.cpp
Results top_k(const Call& call);
Results unique(const Call& call);

// suppression.cpp, fourier.cpp and determinant.cpp
Tensor non_max_suppression(const Call& call);
Tensor dft(const Call& call);
Tensor det(const Call& call);

// host_call.cpp
Results host_call(const Call& call);

}  // namespace brz::kernels
