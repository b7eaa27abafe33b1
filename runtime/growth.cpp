#include "runtime/growth.h"

#include <algorithm>

#include "interpreter/kernels/layout.h"
#include "ir/analysis/queries.h"
#include "ir/strings.h"
#include "runtime/cuda/caller_memory.h"

namespace brz {
namespace {

/// A growing tensor starts with this much address space, so that most never have to move.
constexpr int64_t kReservedBytes = int64_t{16} << 20;
/// A move on a GPU goes through the host.
constexpr int64_t kLeastOnGpu = 256;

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
int64_t choose_capacity(int64_t length, bool grows, int64_t largest_step, int gpu) {
  if (!grows) return (length + 1) | 1;
  const bool is_free = gpu < 0 && reserve_address_space(kReservedBytes) != nullptr;
  const int64_t reserved = is_free ? kReservedBytes / std::max<int64_t>(largest_step, 1) : 0;
  return std::max({checked_mul(length, 2), reserved - 2, gpu >= 0 ? kLeastOnGpu : 0}) | 1;
}

Tensor on_gpu_if_possible(const Tensor& tensor, int gpu) {
  if (gpu < 0 || tensor.count() == 0) return tensor;
  return cuda::try_copy_to_gpu(tensor, gpu).value_or(tensor);
}

}  // namespace

Tensor GrowingTensor::stand_in() const {
  if (!has_room()) return buffer_;
  return Tensor::borrow(buffer_.dtype(), with_size(buffer_.dims(), axis_, length_), buffer_.data(),
                        buffer_.owner());
}

Tensor GrowingTensor::buffer_on_host() const {
  if (cuda::is_lost(buffer_)) {
    fail_invalid(
        "the state is lost: cuda:{} has failed, and held its only copy\n  start again with a new "
        "state to go on without that GPU",
        cuda::callers_gpu(buffer_));
  }
  return cuda::on_host(buffer_);
}

Tensor GrowingTensor::snapshot() const {
  if (!has_room()) return deep_copy(buffer_);
  Tensor result = Tensor::allocate(buffer_.dtype(), with_size(buffer_.dims(), axis_, length_));
  copy_front(buffer_on_host(), result, axis_, length_);
  return result;
}

GrowingTensor GrowingTensor::copy() const {
  return has_room() ? with_capacity(axis_, capacity(), cuda::callers_gpu(buffer_)) : *this;
}

GrowingTensor GrowingTensor::with_capacity(int64_t axis, int64_t capacity, int gpu) const {
  const Ints dims = with_size(buffer_.dims(), axis, capacity);
  const int64_t bytes = Tensor::borrow(buffer_.dtype(), dims, nullptr, nullptr).bytes();
  const auto reserved =
      bytes > 0 && bytes <= kReservedBytes ? reserve_address_space(bytes) : nullptr;
  const Tensor buffer = reserved ? Tensor::borrow(buffer_.dtype(), dims, reserved.get(), reserved)
                                 : Tensor::allocate(buffer_.dtype(), dims);
  const int64_t length = has_room() ? length_ : buffer_.dims()[axis];
  copy_front(buffer_on_host(), buffer, axis, length);
  GrowingTensor larger(on_gpu_if_possible(buffer, gpu));
  larger.axis_ = axis;
  larger.length_ = length;
  return larger;
}

GrowthPlan::GrowthPlan(const Graph& graph) {
  for (size_t result = 0; result < graph.body.results.size(); ++result) {
    const Node& node = *graph.body.results[result].node;
    if (node.op != Op::without_room) continue;
    const auto input = static_cast<size_t>(node.integer("input"));
    if (input >= graph.body.parameters.size()) fail_invalid("{} names no input", describe(node));
    const Node& maker = *node.operands[0].node;
    const Append append = {input, node.integer("axis"),
                           maker.op == Op::transfer ? device_of(maker.operands[0]).index : -1};
    by_result_[result] = by_parameter_[graph.body.parameters[input]->result()] = append;
  }
}

const GrowthPlan::Append* GrowthPlan::find(size_t result) const {
  const auto found = by_result_.find(result);
  return found != by_result_.end() ? &found->second : nullptr;
}

const Growth::Loan* Growth::loan_for(size_t result) const {
  const GrowthPlan::Append* append = plan_.find(result);
  if (append == nullptr) return nullptr;
  const std::optional<Loan>& loan = lent_[append->input];
  return loan ? &*loan : nullptr;
}

const Tensor* Growth::target(size_t result) const {
  const Loan* loan = loan_for(result);
  return loan != nullptr ? loan->target : nullptr;
}

const Tensor* Growth::target_after(const Tensor& roomy) const {
  for (const std::optional<Loan>& loan : lent_) {
    if (loan && roomy.count() > 0 && loan->tensor->buffer_.data() == roomy.data())
      return loan->target;
  }
  return nullptr;
}

std::vector<Tensor> Growth::withdraw(std::span<const Tensor> inputs) {
  restore_rows();
  std::vector<Tensor> dense(inputs.begin(), inputs.end());
  for (size_t i = 0; i < lent_.size(); ++i) {
    const std::optional<Loan> loan = std::exchange(lent_[i], std::nullopt);
    if (loan && loan->original.has_room()) dense[i] = loan->original.snapshot();
  }
  return dense;
}

std::optional<std::vector<Tensor>> Growth::run(const Node& node,
                                               std::span<const Tensor* const> operands,
                                               Bindings& sizes) {
  if (node.op == Op::with_room) return give_room(node, operands, sizes);
  if (plan_.by_result_.empty()) return std::nullopt;
  const std::optional<Loan>& loan = lent_[node.integer("input")];
  if (!loan) return std::nullopt;
  GrowingTensor& tensor = *loan->tensor;
  if (operands[0]->data() == tensor.spare_.data()) std::swap(tensor.buffer_, tensor.spare_);
  // The interpreter makes the result elsewhere.
  if (operands[0]->data() != tensor.buffer_.data()) tensor.buffer_ = *operands[0];
  tensor.length_ = sizes.evaluate(node.sizes("length")[0]);
  return std::vector{tensor.stand_in()};
}

std::optional<std::vector<Tensor>> Growth::give_room(const Node& node,
                                                     std::span<const Tensor* const> operands,
                                                     Bindings& sizes) {
  if (plan_.by_result_.empty()) return std::nullopt;
  const auto loan_of = [&](size_t i) -> std::optional<Loan>& {
    return lent_[plan_.by_parameter_.at(node.operands[i]).input];
  };
  const int gpu = plan_.by_parameter_.at(node.operands[0]).gpu;
  const int64_t axis = node.integer("axis");
  const int64_t kept = operands[0]->dims()[axis];
  const int64_t length = std::max(sizes.evaluate(node.sizes("length")[0]), kept);
  std::optional<int64_t> capacity;
  int64_t largest_step = 0;
  for (size_t i = 0; i < node.types.size(); ++i) {
    if (const std::optional<Loan>& loan = loan_of(i)) capacity = loan->tensor->capacity();
    largest_step =
        std::max(largest_step, run_count(*operands[i], axis) * step_bytes(*operands[i], axis));
  }
  if (!capacity) return std::nullopt;
  if (*capacity <= length) capacity = choose_capacity(length, length > kept, largest_step, gpu);

  std::vector<Tensor> results;
  results.reserve(node.types.size());
  for (size_t i = 0; i < node.types.size(); ++i) {
    std::optional<Loan>& loan = loan_of(i);
    if (!loan) {
      results.push_back(GrowingTensor(*operands[i]).with_capacity(axis, *capacity, -1).buffer_);
      continue;
    }
    GrowingTensor& tensor = *loan->tensor;
    loan->target = &tensor.buffer_;
    if (tensor.capacity() != capacity || cuda::callers_gpu(tensor.buffer_) != gpu) {
      tensor = tensor.with_capacity(axis, *capacity, gpu);
    } else if (node.integer("has_starts") != 0) {
      loan->target = protect_rows(tensor, *operands.back(), sizes.evaluate(node.sizes("count")[0]));
    }
    results.push_back(tensor.buffer_);
  }
  sizes.set(node.defines[0], *capacity);
  return results;
}

const Tensor* Growth::protect_rows(GrowingTensor& tensor, const Tensor& starts, int64_t count) {
  const Tensor& buffer = tensor.buffer_;
  const int64_t step = step_bytes(buffer, tensor.axis_);
  const int64_t runs = run_count(buffer, tensor.axis_);
  // The run is about to fail, before it writes anything.
  if (starts.count() != buffer.dims()[0]) return &buffer;
  for (int64_t run = 0; run < runs; ++run) {
    const int64_t start = starts.int_at(run / (runs / starts.count()));
    if (start < 0 || start >= tensor.length_) continue;
    if (const int gpu = cuda::callers_gpu(buffer); gpu >= 0) {
      if (tensor.spare_.count() == 0)
        tensor.spare_ = cuda::copy_to_gpu(Tensor::allocate(buffer.dtype(), buffer.dims()), gpu,
                                          cuda::KeptAs::variable);
      return &tensor.spare_;
    }
    const int64_t offset = ((run * tensor.capacity()) + start) * step;
    const std::byte* first = buffer.data() + offset;
    overwritten_.push_back(
        {buffer, offset, {first, first + (std::min(count, tensor.length_ - start) * step)}});
  }
  return &buffer;
}

void Growth::restore_rows() {
  for (const auto& [buffer, offset, bytes] : overwritten_)
    std::ranges::copy(bytes, buffer.data() + offset);
  overwritten_.clear();
}

}  // namespace brz
