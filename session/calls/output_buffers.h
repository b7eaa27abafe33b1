// Where a caller wants a run's results: in tensors of its own, or on a GPU.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "ir/model/interface.h"
#include "session/calls/signature.h"

namespace brz {

/// The GPU that `output_device` names, or -1 for the host. Throws if there is no such GPU.
int output_gpu(const braze::RunOptions& options);

/// Copies a result that the run has left on the host to that GPU, unless it is -1. Strings stay.
void move_to_gpu(braze::Tensor& result, int gpu);

/// Throws unless the caller's buffer has the result's type.
void require_fit(std::string_view output, const Tensor& result, const Tensor& buffer);
void copy_unless_there(const Tensor& result, const Tensor& buffer);

class OutputBuffers {
 public:
  /// `picked` has the position among `outputs` of each buffer, or nothing for all in order. Throws
  /// if the buffers are too few or too many, or overlap. Keeps references to all three.
  OutputBuffers(std::span<const braze::Tensor> buffers, std::span<const PortParts> outputs,
                const std::optional<std::vector<size_t>>& picked);

  /// For Executor::run. None if a buffer overlaps an input, which the run still has to read.
  std::vector<const Tensor*> destinations(Arguments inputs) const;

  /// Copies those of the `results`, one for each output, that the run made elsewhere. Throws if
  /// one does not fit its buffer.
  void fill(std::span<const Tensor> results) const;

 private:
  size_t position(size_t index) const { return picked_ ? (*picked_)[index] : index; }
  const Tensor& buffer(size_t index) const;

  std::span<const braze::Tensor> buffers_;
  std::span<const PortParts> outputs_;
  const std::optional<std::vector<size_t>>& picked_;
};

}  // namespace brz
