// Takes a call's sequences and optionals apart into the tensors of ir/model/role.h, and puts those
// of its results together.
#pragma once

#include <forward_list>

#include "ir/model/interface.h"
#include "session/calls/signature.h"

namespace brz {

/// Stands in for an absent optional, or a variable without a value. Unknown sizes are 0.
Tensor zeros_for(const Port& port);

/// The inputs of one call, which must outlive this.
class Feed {
 public:
  /// Throws if an input is unknown, repeated, or of the wrong kind.
  Feed(const Signature& signature, std::span<const braze::NamedValue> given);
  Feed(const Feed&) = delete;  // `arguments_` points into `parts_`
  Feed& operator=(const Feed&) = delete;

  /// A sequence is represented by its ranks: see `ImportOptions::values`.
  Arguments arguments() const { return arguments_; }
  /// The presence, elements, layout or keys of the input at a position in the model.
  const Tensor& part(size_t position, Role role) const;

 private:
  struct Parts {
    size_t position;
    Tensor presence;
    Tensor elements;  // or the keys of a map
    Tensor layout;
    Tensor stand_in;  // the ranks of a sequence, or zeros for a tensor that is absent
  };

  void add_map(size_t position, const Port& port, const braze::Map& map);
  void add_structured(size_t position, const Port& port, const braze::Value& value);

  std::vector<const Tensor*> arguments_;
  std::forward_list<Parts> parts_;
};

/// One output, moved out of the graph's results. The tensors of a sequence share one block of
/// memory.
braze::Value assemble(const PortParts& output, std::span<Tensor> results);

/// One tensor for each of the outputs, none of which may be a sequence or optional. It is empty for
/// one that never has a value, such as an op that is run for its effect. Of a map it is the values.
std::vector<Tensor> apply_layouts(std::span<const PortParts> outputs, std::span<Tensor> results);

}  // namespace brz
