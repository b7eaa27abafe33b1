#include "session/calls/output_buffers.h"

#include <algorithm>

#include "runtime/cuda/caller_memory.h"
#include "runtime/cuda/driver.h"
#include "session/boundary.h"

namespace brz {
namespace {

/// The host and all GPUs share one space of addresses.
bool overlap(const Tensor& a, const Tensor& b) {
  const auto start = [](const Tensor& tensor) { return reinterpret_cast<intptr_t>(tensor.data()); };
  return std::max(start(a), start(b)) < std::min(start(a) + a.bytes(), start(b) + b.bytes());
}

}  // namespace

int output_gpu(const braze::RunOptions& options) {
  const std::string& name = options.output_device;
  if (name == "cpu") return -1;
  const std::optional<Device> device = parse_device(name);
  if (!device || !device->is_gpu())
    fail_invalid("the device for outputs is cpu, cuda or cuda:N, not '{}'", name);
  const int gpu = std::max(device->index, 0);
  const auto driver = cuda::Driver::shared();
  if (!driver->is_usable(gpu))
    fail_invalid("the outputs cannot go to {}: {}", name, driver->why_unusable(gpu));
  return gpu;
}

void move_to_gpu(braze::Tensor& result, int gpu) {
  const Tensor& tensor = braze::TensorAccess::unwrap(result);
  if (gpu < 0 || tensor.count() == 0 || tensor.dtype() == DType::string) return;
  if (cuda::callers_gpu(tensor) == gpu) return;
  try {
    result = braze::TensorAccess::wrap(cuda::copy_to_gpu(tensor, gpu, cuda::KeptAs::result));
  } catch (const cuda::Failure& failure) {
    fail_invalid("an output cannot go to cuda:{}: {}", gpu, failure.what());
  }
}

void require_fit(std::string_view output, const Tensor& result, const Tensor& buffer) {
  if (result.dtype() == buffer.dtype() && result.dims() == buffer.dims()) return;
  fail_invalid("output '{}' is {}, but the tensor for it is {}", output, result.type(),
               buffer.type());
}

void copy_unless_there(const Tensor& result, const Tensor& buffer) {
  if (result.count() > 0 && result.data() != buffer.data()) cuda::copy_elements(result, buffer);
}

OutputBuffers::OutputBuffers(std::span<const braze::Tensor> buffers,
                             std::span<const PortParts> outputs,
                             const std::optional<std::vector<size_t>>& picked)
    : buffers_(buffers), outputs_(outputs), picked_(picked) {
  const size_t count = picked ? picked->size() : outputs.size();
  if (buffers.size() != count) {
    fail_invalid("the run has {} output{}, but got tensors for {}", count, count == 1 ? "" : "s",
                 buffers.size());
  }
  for (size_t i = 0; i < count; ++i) {
    const std::string& name = outputs[position(i)].name;
    if (buffer(i).dtype() == DType::string) {
      fail_invalid("the tensor for output '{}' holds strings, which cannot be written", name);
    }
    for (size_t earlier = 0; earlier < i; ++earlier) {
      if (!overlap(buffer(earlier), buffer(i))) continue;
      fail_invalid("the tensors for outputs '{}' and '{}' overlap", outputs[position(earlier)].name,
                   name);
    }
  }
}

const Tensor& OutputBuffers::buffer(size_t index) const {
  return braze::TensorAccess::unwrap(buffers_[index]);
}

std::vector<const Tensor*> OutputBuffers::destinations(Arguments inputs) const {
  std::vector<const Tensor*> tensors(outputs_.empty() ? 0 : outputs_.back().end);
  for (size_t i = 0; i < buffers_.size(); ++i) {
    const auto is_overwritten = [&](const Tensor* input) {
      return input != nullptr && overlap(*input, buffer(i));
    };
    if (std::ranges::any_of(inputs, is_overwritten)) return {};
    const PortParts& output = outputs_[position(i)];
    if (output.data && !output.layout && tensors[*output.data] == nullptr)
      tensors[*output.data] = &buffer(i);
  }
  return tensors;
}

void OutputBuffers::fill(std::span<const Tensor> results) const {
  for (size_t i = 0; i < buffers_.size(); ++i) {
    const PortParts& output = outputs_[position(i)];
    if (output.data) require_fit(output.name, results[position(i)], buffer(i));
  }
  for (size_t i = 0; i < buffers_.size(); ++i) copy_unless_there(results[position(i)], buffer(i));
}

}  // namespace brz
