#include "api/output_buffers.h"

#include <algorithm>

#include "api/boundary.h"
#include "runtime/cuda/caller_memory.h"

namespace brz {
namespace {

/// The host and all GPUs share one space of addresses.
bool overlap(const Tensor& a, const Tensor& b) {
  const auto start = [](const Tensor& tensor) { return reinterpret_cast<intptr_t>(tensor.data()); };
  return std::max(start(a), start(b)) < std::min(start(a) + a.bytes(), start(b) + b.bytes());
}

}  // namespace

OutputBuffers::OutputBuffers(std::span<const braze::Tensor> buffers,
                             std::span<const PortParts> outputs, std::span<const size_t> picked)
    : buffers_(buffers), outputs_(outputs), picked_(picked) {
  const size_t count = picked.empty() ? outputs.size() : picked.size();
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
    const Tensor& result = results[position(i)];
    if (!outputs_[position(i)].data) continue;
    if (result.dtype() == buffer(i).dtype() && result.dims() == buffer(i).dims()) continue;
    fail_invalid("output '{}' is {}, but the tensor for it is {}", outputs_[position(i)].name,
                 result.type(), buffer(i).type());
  }
  for (size_t i = 0; i < buffers_.size(); ++i) {
    const Tensor& result = results[position(i)];
    if (result.count() > 0 && result.data() != buffer(i).data())
      cuda::copy_elements(result, buffer(i));
  }
}

}  // namespace brz
