// What an imported graph assumes of the sizes of a call's inputs.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "runtime/artifact/encoding.h"
#include "session/calls/signature.h"

namespace brz {

class SizeAssumptions {
 public:
  /// Of each name that the inputs give to several sizes, assumes that those sizes are equal or
  /// that they are not, as in this call.
  void compare_named_sizes(const Signature& signature, Arguments arguments);
  /// The names whose sizes are assumed to differ.
  std::set<std::string> differing_names() const;
  /// A line for each of those names, to add to an error: the call may be mistaken.
  std::string describe_differences(const Signature& signature, Arguments arguments) const;

  /// Whether `condition` is other than 0 in this call, which is assumed from now on. Nothing if
  /// the call does not give all its symbols.
  std::optional<bool> decide(const Graph& graph, const Size& condition, const Signature& signature,
                             Arguments arguments);

  /// Assumes that the sizes of this name have this value. Throws if the inputs have none.
  void fix(const std::vector<Port>& inputs, const std::string& name, int64_t value);

  bool hold_for(Arguments arguments) const;
  /// Each condition that `decide` has answered, and the answer.
  std::vector<std::pair<Size, bool>> decisions() const;
  /// An assumption that the call breaks, as "only where ...".
  std::string describe_breach(const Signature& signature, Arguments arguments) const;

  /// As an artifact stores them. Names that are assumed to differ may be equal too.
  void encode(Encoder& out) const;
  static SizeAssumptions decode(Decoder& in, size_t input_count);

 private:
  struct InputAxis {
    size_t input;
    int64_t axis;
    int64_t rank;

    /// Nothing if the input is not given, or has another rank.
    std::optional<int64_t> size_in(Arguments arguments) const;
  };

  struct SharedName {
    std::string name;
    std::vector<InputAxis> axes;
    bool differs = false;

    std::optional<std::pair<InputAxis, InputAxis>> find_difference(Arguments arguments) const;
  };

  struct Guard {
    Size condition;
    std::vector<std::pair<std::string, InputAxis>> symbols;
    bool outcome = false;

    std::optional<bool> evaluate(Arguments arguments) const;
  };

  std::vector<SharedName> names_;
  std::vector<Guard> guards_;
};

}  // namespace brz
