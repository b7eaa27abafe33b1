#include <algorithm>
#include <cstring>
#include <utility>

#include "interpreter/kernels/kernels.h"
#include "interpreter/kernels/layout.h"

namespace brz::kernels {
namespace {

/// Owns a block of which a tensor uses only the front.
struct Reserve {
  std::shared_ptr<std::byte> block;
  int64_t bytes;

  void operator()(const void* /*data*/) { block.reset(); }
};

/// The tensor's memory if that can hold `bytes`, and otherwise a copy with room to grow.
std::shared_ptr<const void> memory_for(const Tensor& tensor, int64_t bytes) {
  const auto* reserve = std::get_deleter<Reserve>(tensor.owner());
  if (reserve != nullptr && reserve->block.get() == tensor.data() && reserve->bytes >= bytes) {
    return tensor.owner();
  }
  // Only a second append in a row gets room to spare, since most concatenations are in no loop.
  const int64_t room = reserve != nullptr ? checked_add(bytes, bytes / 2) : bytes;
  const std::shared_ptr<std::byte> block = allocate_bytes(room);
  std::memcpy(block.get(), tensor.data(), tensor.bytes());
  return {block.get(), Reserve{block, room}};
}

/// Grows the first operand, so that a loop's appends take linear time in all.
Tensor append(const Call& call) {
  int64_t bytes = 0;
  for (const Tensor* part : call.operands) bytes = checked_add(bytes, part->bytes());
  const std::shared_ptr<const void> memory = memory_for(call.operand(0), bytes);
  const Tensor result =
      Tensor::borrow(call.result_dtype(), call.result_dims(), memory.get(), memory);
  std::byte* end = result.data() + call.operand(0).bytes();
  for (const Tensor* part : call.operands.subspan(1))
    end = std::copy_n(part->data(), part->bytes(), end);
  return result;
}

}  // namespace

Tensor transpose(const Call& call) {
  const Tensor& x = call.operand(0);
  const Ints& permutation = call.node.integers("permutation");
  return materialize(x.dtype(), permuted(x.dims(), permutation),
                     {x.data(), permuted(strides_of(x.dims()), permutation)}, call.context);
}

Tensor broadcast(const Call& call) {
  const Tensor& x = call.operand(0);
  Ints dims = call.result_dims();
  if (dims == x.dims()) return x;
  Strided from = row_major(x);
  from.strides.insert(from.strides.begin(), dims.size() - x.dims().size(), 0);
  return materialize(x.dtype(), std::move(dims), from, call.context);
}

Results with_room(const Call& call) {
  call.sizes.set(call.node.defines[0], call.operand(0).dims()[call.node.integer("axis")]);
  Results results{call.operand(0), {}};
  for (size_t i = 1; i < call.node.types.size(); ++i) results.others.push_back(call.operand(i));
  return results;
}

Tensor without_room(const Call& call) {
  const Tensor& x = call.operand(0);
  Ints dims = call.result_dims();
  return dims == x.dims() ? x : materialize(x.dtype(), std::move(dims), row_major(x), call.context);
}

Tensor slice(const Call& call) {
  const Tensor& x = call.operand(0);
  Tensor result = call.allocate_result();
  if (result.count() == 0) return result;
  const Ints starts = call.sizes.evaluate(call.node.sizes("starts"));
  const Ints& steps = call.node.integers("steps");
  Strided from = row_major(x);
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    from.data += starts[axis] * from.strides[axis] * byte_width(x.dtype());
    if (result.dims()[axis] > 1) from.strides[axis] *= steps[axis];
  }
  copy_strided(x.dtype(), result.dims(), from, row_major(result), call.context);
  return result;
}

Tensor pad(const Call& call) {
  return padded(call.operand(0), call.operand(1), call.result_dims(),
                call.sizes.evaluate(call.node.sizes("low")), call.node.integers("interior"),
                call.context);
}

Tensor concat(const Call& call) {
  const int64_t axis = call.node.integer("axis");
  if (axis == 0 && call.spare == &call.operand(0)) return append(call);
  Tensor result = call.allocate_result();
  Strided to = row_major(result);
  for (const Tensor* part : call.operands) {
    copy_strided(result.dtype(), part->dims(), row_major(*part), to, call.context);
    to.data += part->dims()[axis] * to.strides[axis] * byte_width(result.dtype());
  }
  return result;
}

}  // namespace brz::kernels
