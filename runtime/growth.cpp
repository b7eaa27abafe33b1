#include "runtime/growth.h"

#include <algorithm>

#include "interpreter/kernels/layout.h"
#include "ir/analysis/queries.h"
#include "ir/strings.h"

namespace brz {
namespace {

/// A growing tensor starts with this much address space, so that most never have to move.
constexpr int64_t kReservedBytes = int64_t{16} << 20;

/// Of one position on the axis, in one of the runs that lie along it.
int64_t step_bytes(const Tensor& tensor, int64_t axis) {
  return kernels::AxisSplit(tensor.dims(), axis).inner * byte_width(tensor.dtype());
}

int64_t run_count(const Tensor& tensor, int64_t axis) {
  return kernels::AxisSplit(tensor.dims(), axis).outer;
}

void copy_front(const Tensor& from, const Tensor& to, int64_t axis, int64_t length) {
  const int64_t step = step_bytes(from, axis);
  for (int64_t run = 0; length * step > 0 && run < run_count(from, axis); ++run) {
    std::copy_n(from.data() + (run * from.dims()[axis] * step), length * step,
                to.data() + (run * to.dims()[axis] * step));
  }
}

Ints with_size(Ints dims, int64_t axis, int64_t size) {
  dims[axis] = size;
  return dims;
}

/// It is always above `length`, which tells `append` that it has little to do. And it is odd, or
/// the runs would all start in the same sets of a cache.
int64_t choose_capacity(int64_t length, bool grows, int64_t largest_step) {
  if (!grows) return (length + 1) | 1;
  const bool is_free = reserve_address_space(kReservedBytes) != nullptr;
  const int64_t reserved = is_free ? kReservedBytes / std::max<int64_t>(largest_step, 1) : 0;
  return std::max(checked_mul(length, 2), reserved - 2) | 1;
}

}  // namespace

Tensor GrowingTensor::stand_in() const {
  if (!has_room()) return buffer_;
  return Tensor::borrow(buffer_.dtype(), with_size(buffer_.dims(), axis_, length_), buffer_.data(),
                        buffer_.owner());
}

Tensor GrowingTensor::snapshot() const {
  if (!has_room()) return deep_copy(buffer_);
  Tensor result = Tensor::allocate(buffer_.dtype(), with_size(buffer_.dims(), axis_, length_));
  copy_front(buffer_, result, axis_, length_);
  return result;
}

GrowingTensor GrowingTensor::copy() const {
  return has_room() ? with_capacity(axis_, capacity()) : *this;
}

GrowingTensor GrowingTensor::with_capacity(int64_t axis, int64_t capacity) const {
  const Ints dims = with_size(buffer_.dims(), axis, capacity);
  const int64_t bytes = Tensor::borrow(buffer_.dtype(), dims, nullptr, nullptr).bytes();
  const auto reserved =
      bytes > 0 && bytes <= kReservedBytes ? reserve_address_space(bytes) : nullptr;
  GrowingTensor larger(reserved ? Tensor::borrow(buffer_.dtype(), dims, reserved.get(), reserved)
                                : Tensor::allocate(buffer_.dtype(), dims));
  larger.axis_ = axis;
  larger.length_ = has_room() ? length_ : buffer_.dims()[axis];
  copy_front(buffer_, larger.buffer_, axis, larger.length_);
  return larger;
}

GrowthPlan::GrowthPlan(const Graph& graph) {
  for (size_t result = 0; result < graph.body.results.size(); ++result) {
    const Node& node = *graph.body.results[result].node;
    if (node.op != Op::without_room) continue;
    const auto input = static_cast<size_t>(node.integer("input"));
    if (input >= graph.body.parameters.size()) fail_invalid("{} names no input", describe(node));
    by_result_[result] = {input, node.integer("axis")};
    inputs_[graph.body.parameters[input]->result()] = input;
    inputs_[without_reshapes(node.operands[0])] = input;
  }
}

const GrowthPlan::Append* GrowthPlan::find(size_t result) const {
  const auto found = by_result_.find(result);
  return found != by_result_.end() ? &found->second : nullptr;
}

Growth::~Growth() {
  for (const auto& [buffer, offset, bytes] : overwritten_)
    std::ranges::copy(bytes, buffer.data() + offset);
}

bool Growth::is_lent(size_t result) const {
  const GrowthPlan::Append* append = plan_.find(result);
  return append != nullptr && lent_[append->input] != nullptr;
}

std::optional<std::vector<Tensor>> Growth::run(const Node& node,
                                               std::span<const Tensor* const> operands,
                                               Bindings& sizes) {
  if (node.op == Op::with_room) return give_room(node, operands, sizes);
  GrowingTensor* tensor = lent_for(without_reshapes(node.operands[0]));
  if (tensor == nullptr) return std::nullopt;
  // The interpreter makes the result elsewhere.
  tensor->buffer_ = *operands[0];
  tensor->length_ = sizes.evaluate(node.sizes("length")[0]);
  return std::vector{tensor->stand_in()};
}

std::optional<std::vector<Tensor>> Growth::give_room(const Node& node,
                                                     std::span<const Tensor* const> operands,
                                                     Bindings& sizes) {
  const auto lent = [&](size_t i) { return lent_for(node.operands[i]); };
  const int64_t axis = node.integer("axis");
  const int64_t kept = operands[0]->dims()[axis];
  const int64_t length = std::max(sizes.evaluate(node.sizes("length")[0]), kept);
  std::optional<int64_t> capacity;
  int64_t largest_step = 0;
  for (size_t i = 0; i < node.types.size(); ++i) {
    if (lent(i) != nullptr) capacity = lent(i)->capacity();
    largest_step =
        std::max(largest_step, run_count(*operands[i], axis) * step_bytes(*operands[i], axis));
  }
  if (!capacity) return std::nullopt;
  if (*capacity <= length) capacity = choose_capacity(length, length > kept, largest_step);

  std::vector<Tensor> results;
  results.reserve(node.types.size());
  for (size_t i = 0; i < node.types.size(); ++i) {
    GrowingTensor* tensor = lent(i);
    if (tensor == nullptr) {
      results.push_back(GrowingTensor(*operands[i]).with_capacity(axis, *capacity).buffer_);
      continue;
    }
    if (tensor->capacity() != capacity) {
      *tensor = tensor->with_capacity(axis, *capacity);
    } else if (node.integer("has_starts") != 0) {
      save_rows(*tensor, *operands.back(), sizes.evaluate(node.sizes("count")[0]));
    }
    results.push_back(tensor->buffer_);
  }
  sizes.set(node.defines[0], *capacity);
  return results;
}

void Growth::save_rows(const GrowingTensor& tensor, const Tensor& starts, int64_t count) {
  const Tensor& buffer = tensor.buffer_;
  const int64_t step = step_bytes(buffer, tensor.axis_);
  const int64_t runs = run_count(buffer, tensor.axis_);
  // The run is about to fail, before it writes anything.
  if (starts.count() != buffer.dims()[0]) return;
  for (int64_t run = 0; run < runs; ++run) {
    const int64_t start = starts.int_at(run / (runs / starts.count()));
    if (start < 0 || start >= tensor.length_) continue;
    const int64_t offset = ((run * tensor.capacity()) + start) * step;
    const std::byte* first = buffer.data() + offset;
    overwritten_.push_back(
        {buffer, offset, {first, first + (std::min(count, tensor.length_ - start) * step)}});
  }
}

GrowingTensor* Growth::lent_for(Value value) const {
  const auto input = plan_.inputs_.find(value);
  return input != plan_.inputs_.end() ? lent_[input->second] : nullptr;
}

const Tensor* Growth::destination(Value value, int64_t bytes) const {
  const GrowingTensor* tensor = lent_for(value);
  return tensor != nullptr && tensor->has_room() && tensor->buffer_.bytes() == bytes
             ? &tensor->buffer_
             : nullptr;
}

}  // namespace brz
