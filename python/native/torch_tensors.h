// PyTorch's tensors on the host, without copies. They are read through DLPack's table of C
// functions, so nothing depends on the release of libtorch.
#pragma once

#include <optional>
#include <vector>

#include <nanobind/nanobind.h>

#include "braze/session.h"

namespace brz {

struct ExchangeTable;

/// How the inputs and outputs of one session lie in PyTorch.
class TorchPorts {
 public:
  /// A PyTorch element type, or None for a Python number; and the axes from the outermost in
  /// memory.
  using Port = std::pair<nanobind::object, std::vector<int64_t>>;

  /// `exchange` is the capsule with that table. `arrange(tensor, dtype, order)` copies an input
  /// that lies otherwise. `adopt` makes a tensor of a DLPack capsule.
  TorchPorts(std::vector<Port> inputs, std::vector<Port> variables, std::vector<Port> outputs,
             const nanobind::capsule& exchange, nanobind::object arrange, nanobind::object adopt);

  struct Loan {
    std::vector<braze::Input> inputs;
    std::vector<braze::Tensor> variables;
    std::vector<std::optional<braze::Tensor>> outputs;
    std::vector<nanobind::object> kept_alive;
  };
  /// `inputs` ends with the variables.
  Loan borrow(const braze::Session& session, const nanobind::tuple& inputs,
              const nanobind::list& outputs) const;

  /// Puts a tensor in the place of each None among `outputs`.
  void add_results(Loan& loan, nanobind::list& outputs) const;

 private:
  std::optional<braze::Tensor> in_place(nanobind::handle tensor, const Port& port,
                                        braze::DType dtype) const;

  std::vector<Port> inputs_;
  std::vector<Port> variables_;
  std::vector<Port> outputs_;
  nanobind::object arrange_;
  nanobind::object adopt_;
  const ExchangeTable& exchange_;
};

void bind_torch_ports(nanobind::module_& module);

}  // namespace brz
