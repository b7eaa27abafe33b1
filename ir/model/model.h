// A model of any format, as a session sees it: its ports, and its import into the graph IR.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "ir/graph.h"
#include "support/files/file_bytes.h"

namespace brz {

class Host;

/// One size of an input or output, as the model declares it. It may have neither value nor name.
struct DeclaredSize {
  std::optional<int64_t> value;
  std::string name;
};

/// An input or output, as the model declares it.
struct Port {
  std::string name;
  std::optional<DType> dtype;                      // absent if undeclared, or not one of Braze's
  std::optional<std::vector<DeclaredSize>> sizes;  // absent if the rank is undeclared
  /// The model holds a value for this input, so a caller need not give one.
  bool has_default = false;
  /// Of a sequence, `dtype` and `sizes` describe each of its tensors.
  bool is_sequence = false;
  bool is_optional = false;
  /// Of a map, or of each in a sequence. `dtype` is then that of the values.
  std::optional<DType> key_dtype;

  bool is_tensor() const { return !is_sequence && !is_optional && !key_dtype; }
};

/// The port's type, for messages: `f32[batch, ?, 3]`, `f32[...]` without a rank, or
/// `optional sequence of f32[n]`.
std::string to_string(const Port& port);

struct ImportOptions {
  /// Named values, inner ones too, to return in place of the model's outputs. Nodes and inputs
  /// that they do not need are left out.
  std::vector<std::string> fetches;
  /// Values for named sizes of the inputs.
  std::map<std::string, int64_t> sizes;
  /// The rank of each input that declares none.
  std::map<std::string, int64_t> ranks;
  /// Inputs whose values the graph may assume. They remain inputs of the graph. A sequence
  /// that declares no rank has its ranks here, as i64: a scalar if it holds tensors that share
  /// one, and otherwise a vector.
  std::map<std::string, Tensor> values;
  /// Inputs with a default that the caller gives anyway. The others become constants.
  std::set<std::string> overrides;
  /// Names whose sizes each get a symbol of their own, as unnamed sizes do.
  std::set<std::string> differing_names;
  /// Asked where a condition on sizes decides a rank. If it answers, the graph assumes that answer
  /// and fails the runs in which it is wrong. May be empty.
  std::function<std::optional<bool>(const Graph& graph, const Size& condition)> decide;
};

/// Thrown where the values of inputs decide the graph's structure, as `axes` does. Import again
/// with them added to `ImportOptions::values`; that may ask for more. If it names no inputs,
/// their sizes are needed: see `ImportOptions::decide`.
class InputValuesNeeded : public Error {
 public:
  InputValuesNeeded(std::vector<std::string> inputs, const std::string& message)
      : Error(ErrorKind::unsupported, message), inputs_(std::move(inputs)) {}
  const std::vector<std::string>& inputs() const { return inputs_; }

 private:
  std::vector<std::string> inputs_;
};

/// A model never changes once it is read, so threads may share it. Graphs keep its bytes alive,
/// and may outlive it.
class Model {
 public:
  Model(const Model&) = delete;
  Model& operator=(const Model&) = delete;
  virtual ~Model() = default;

  const std::vector<Port>& inputs() const { return inputs_; }
  const std::vector<Port>& outputs() const { return outputs_; }
  /// Tensors that a session keeps from one call to the next: see `Role::variable`.
  const std::vector<Port>& variables() const { return variables_; }
  /// The contents of the model's file.
  std::string_view source() const { return source_.bytes; }
  void keep_source(FileBytes file) { source_ = std::move(file); }
  /// Null unless another program runs the ops that Braze lacks.
  virtual std::shared_ptr<const Host> host() const { return nullptr; }
  /// Whether the format lets sizes of one name differ: see `ImportOptions::differing_names`.
  virtual bool size_names_are_hints() const { return false; }
  /// Whether the model is used as a TensorFlow graph is: a call runs only what its fetches need,
  /// may feed any inner value, and may write `x:0` for `x`.
  virtual bool is_open() const { return false; }
  /// The same model with these of its inner values as further inputs, or null if it lacks one.
  virtual std::unique_ptr<Model> feeding(const std::vector<Port>& /*values*/) const {
    return nullptr;
  }

  /// A verified graph, whose `input_names` say which inputs it takes, in the model's order.
  virtual std::unique_ptr<Graph> import(const ImportOptions& options) const = 0;

 protected:
  Model(std::vector<Port> inputs, std::vector<Port> outputs, std::vector<Port> variables = {})
      : inputs_(std::move(inputs)),
        outputs_(std::move(outputs)),
        variables_(std::move(variables)) {}

 private:
  std::vector<Port> inputs_;
  std::vector<Port> outputs_;
  std::vector<Port> variables_;
  FileBytes source_;
};

}  // namespace brz
