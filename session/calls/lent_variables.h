// Variables that lie in the caller's memory and hold for one call, as the tensors do that a PyTorch
// program writes to. Like a session's own, they change only once the call has succeeded.
#pragma once

#include <span>
#include <vector>

#include "session/program_builder.h"

namespace brz {

class LentVariables {
 public:
  /// `tensors` are on the host, in the order of the program's variables. It writes to each of them.
  LentVariables(const Program& program, std::span<const braze::Tensor> tensors)
      : program_(program), tensors_(tensors) {}

  // See Variables::Use.
  void fill(std::span<Tensor> operands);
  void take(std::vector<Tensor>& results);
  PendingUpdates& pending_updates() { return pending_; }
  void commit();

 private:
  const Tensor& tensor(size_t number) const;

  const Program& program_;
  std::span<const braze::Tensor> tensors_;
  bool may_overwrite_ = false;
  std::vector<Tensor> results_;  // of the graph; only the variables' are filled in
  PendingUpdates pending_;
};

}  // namespace brz
