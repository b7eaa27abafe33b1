// What an input or output of a graph stands for in the model's interface.
#pragma once

#include <cstdint>
#include <string_view>

namespace brz {

/// A model's sequence or optional takes several places in a row, each under the model's name for
/// it: `presence` if it is optional, and then `tensor`, or `elements` and `layout`. An optional
/// that is never present needs only the first.
enum class Role : uint8_t {
  tensor,
  presence,  // bool[]; where it is false, the other parts mean nothing
  elements,  // a vector that holds the tensors of a sequence, each in row-major order
  layout,    // i64[length, columns]: a row for each tensor of the sequence
  // A vector that goes before a `tensor`, which makes that a map: a vector of as many values. In an
  // output they may be a matrix, for a sequence of maps that share their keys.
  keys,
  entropy,  // an input that the session fills, i64[2]: random bits, and the number of the call
  // The session keeps a variable between calls. An input is its value before the call, and an
  // output its value after a call that succeeds.
  variable,
  variable_is_set,  // bool[]; a graph that takes this gets zeros for a variable that has no value
};

constexpr bool is_of_variable(Role role) { return role >= Role::variable; }

/// The columns of a layout: where the tensor starts among the elements, its rank, and its sizes.
/// Those beyond its rank mean nothing.
inline constexpr int64_t kOffsetColumn = 0;
inline constexpr int64_t kRankColumn = 1;
inline constexpr int64_t kFirstSizeColumn = 2;

/// As in the text form.
constexpr std::string_view to_string(Role role) {
  switch (role) {
    case Role::presence: return "presence_of";
    case Role::elements: return "elements_of";
    case Role::layout: return "layout_of";
    case Role::keys: return "keys_of";
    case Role::entropy: return "entropy";
    case Role::variable: return "variable";
    case Role::variable_is_set: return "variable_is_set";
    case Role::tensor: break;
  }
  return "tensor";
}

}  // namespace brz
