// PyTorch's tensors on the host, without copies. They are read through their Python attributes, so
// nothing depends on the release of libtorch.
#pragma once

#include <optional>
#include <vector>

#include <nanobind/nanobind.h>

#include "braze/session.h"

namespace brz {

/// How the inputs and outputs of one session lie in PyTorch.
class TorchPorts {
 public:
  /// A PyTorch element type, or None for a Python number; and the axes from the outermost in
  /// memory.
  using Port = std::pair<nanobind::object, std::vector<int64_t>>;

  /// `arrange(tensor, dtype, order)` copies an input that lies otherwise. `adopt` makes a tensor of
  /// a DLPack capsule.
  TorchPorts(std::vector<Port> inputs, std::vector<Port> outputs, nanobind::object arrange,
             nanobind::object adopt);

  struct Loan {
    std::vector<braze::Input> inputs;
    std::vector<std::optional<braze::Tensor>> outputs;
    std::vector<nanobind::object> kept_alive;
  };
  Loan borrow(const braze::Session& session, const nanobind::tuple& inputs,
              const nanobind::list& outputs) const;

  /// Puts a tensor in the place of each None among `outputs`.
  void add_results(Loan& loan, nanobind::list& outputs) const;

 private:
  std::optional<braze::Tensor> in_place(nanobind::handle tensor, const Port& port,
                                        braze::DType dtype) const;

  std::vector<Port> inputs_;
  std::vector<Port> outputs_;
  nanobind::object arrange_;
  nanobind::object adopt_;
  // The names of a tensor's attributes.
  nanobind::object dtype_;
  nanobind::object is_cpu_;
  nanobind::object shape_;
  nanobind::object stride_;
  nanobind::object data_ptr_;
};

void bind_torch_ports(nanobind::module_& module);

}  // namespace brz
