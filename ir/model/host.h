// The program that a model has come from, which runs the ops that Braze lacks: see Op::host_call.
//
// A value for which the IR has no type, such as a file writer or a tensor of unknown rank, is
// foreign: the host keeps it for the length of the run, and the graph holds its i64 number.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ir/tensor.h"

namespace brz {

/// For any number of threads. What its functions throw reaches the session's caller.
class Host {
 public:
  enum class Operand : uint8_t {
    tensor,
    foreign,
    complex,   // two tensors: the real parts and the imaginary ones
    variable,  // its value; the call gives its next value after the op's own results
  };

  struct Request {
    std::string name;
    /// The node, in the model's own format. If it is empty, the one operand is to be fetched.
    std::string_view node;
    std::vector<Operand> operands;
    std::string reason;  // why Braze does not run it
  };

  struct Result {
    std::optional<DType> dtype;  // absent if it is foreign
    Ints sizes;                  // -1 where only the call can tell
  };

  struct Plan {
    int64_t function = 0;
    std::vector<Result> results;
  };

  Host() = default;
  Host(const Host&) = delete;
  Host& operator=(const Host&) = delete;
  virtual ~Host() = default;

  /// If not, an op that Braze lacks is an error as soon as the session is made.
  virtual bool takes_ops() const = 0;
  /// A node may be planned more than once, and need never be called.
  virtual Plan plan(const Request& request) const = 0;
  virtual std::vector<Tensor> call(int64_t function, std::vector<Tensor> operands) const = 0;
};

}  // namespace brz
