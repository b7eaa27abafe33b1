// The ops of the graph IR. docs/ir.md gives their meaning at the edges.
#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "ir/type.h"

namespace brz {

struct Node;

enum class Op : uint8_t {
  // Scalar ops work element by element on operands of one shape and, select's condition aside, one
  // element type. An f16 or bf16 op computes in f32 and rounds its result.
  neg,
  abs,
  sign,     // -1 or 1; zeros and NaN stay
  bit_not,  // "not"; it and the other bit ops take integers and bools
  floor,
  ceil,
  round,  // ties to even
  sqrt,
  exp,
  expm1,
  log,
  log1p,
  sin,
  cos,
  tanh,
  erf,
  logistic,
  add,
  sub,
  mul,
  div,  // integers: toward zero; by 0 gives 0; MIN / -1 gives MIN
  rem,  // has the dividend's sign, like fmod; integers: by 0 or -1 gives 0
  pow,  // integers: wraps; a negative exponent gives 0 unless the base is 1 or -1
  atan2,
  min,  // min and max propagate NaN, and give the first of equal operands
  max,
  bit_and,
  bit_or,
  bit_xor,
  shl,  // the amount counts as unsigned; too large a one gives 0
  shr,  // ... or, for a signed operand, its sign
  eq,
  ne,
  lt,
  le,
  gt,
  ge,
  select,   // (condition, if true, if false)
  cast,     // rounds once; float to integer saturates and NaN gives 0; to bool is x != 0
  bitcast,  // between types of one width, bool and string excepted

  parameter,  // of a region; the graph's inputs are its body's parameters
  constant,   // value
  iota,       // axis: each element is its index on that axis, cast from i64
  sizes,      // values: one symbolic size per element, cast from i64

  reshape,
  transpose,  // permutation: result axis i is operand axis permutation[i]
  broadcast,  // NumPy's rule; whether a symbolic size is 1 is found at run time
  slice,      // starts, steps: result[i] = operand[start + i * step]; a step may be negative
  pad,        // (operand, scalar) low, high, interior: none of them negative
  concat,     // axis

  // gather(data, index...) axis, wrap: the k index tensors, of one shape S and any integer type,
  // address the axes from `axis` on. The result is data.shape[:axis] ++ S ++ data.shape[axis + k:].
  // With `wrap`, a negative index counts from the end. An index out of range is an error.
  gather,
  // scatter(data, updates, index...) axis, wrap, combine: `updates` is shaped like that gather's
  // result, and is applied in row-major order. Without `combine`, an update replaces the element.
  scatter,

  // `combine` is add, mul, min, max, and or or.
  reduce,         // axes (ascending; the result lacks them), combine
  arg_reduce,     // axis, combine (min or max), last: i64; NaN beats numbers; an empty axis gives 0
  reduce_window,  // window, strides, dilations, low, high (one per axis), combine; pads count as
                  // the identity
  scan,           // axis, combine, reverse: inclusive

  dot,  // a[batch..., rows..., k] by b[batch..., k, n] gives [batch..., rows..., n]
  // x[n, space..., c] by w[window..., c / groups, o] gives [n, space..., o].
  // strides, dilations, low, high (one per spatial axis), groups. The padding is zeros.
  conv,

  // The regions of `if` and `while` may use values from outside.
  branch,  // "if"(condition): two regions without parameters
  // "while"(condition, initial...): its region takes the carried values, and yields the next
  // condition and then the next values. The results are the last values.
  loop,
  // check(condition, earlier check..., shown...) message, places, count: fails the run if the
  // condition is false, and otherwise gives it back. Earlier checks only order it. The message
  // shows `count` elements of each of the last operands, at the byte positions in `places`.
  check,
  bind_size,  // defines one symbol as the value of an i64 scalar; a negative one is an error

  nonzero,  // i64[rank, count]: the indices, in row-major order; defines the count
  // axis, count (one size), smallest: the largest or smallest elements in order, and their i64
  // positions. NaN is larger than any number; of equal elements the earlier comes first.
  top_k,
  // sorted: the distinct slices along axis 0, ascending or in order of appearance, and then, as
  // i64, where each first stands, which of them each slice is, and how often each occurs. NaNs
  // equal each other and come last. Defines their number.
  unique,
  // (boxes[batch, n, 4], scores[batch, classes, n], most per class: i64, overlap limit, score
  // limit): i64[count, 3] of batch, class and box, by falling score within each class. A box is two
  // opposite corners. It is kept if its score is above the score limit, and its intersection over
  // union with no kept box is above the overlap limit. Defines the count.
  non_max_suppression,
  dft,  // inverse: of x[..., n, 2], whose last axis is real and imaginary; the inverse divides by n
  det,  // of x[..., n, n]
  // A file's bytes as u8[height, width, 3], empty if damaged. With `frames` they are [frames,
  // height, width, channels] and damage is an error: see ImageRequest. Defines those sizes.
  image_decode,
  string_constant,   // value, lengths: the texts one after another, and the bytes in each
  string_concat,     // element by element
  string_split,      // delimiter, limit: each text's parts on a new last axis, and their number
  string_normalize,  // (words, stop words) letters, exact: the other words; defines their number
  string_match,      // pattern: whether a regular expression matches the whole text
  // patterns, lengths (of each pattern), separates, fewest (letters in a token): each text's tokens
  // on a new last axis, and their number. A token is a match, or lies between those of all
  // patterns.
  string_tokenize,
  // value, ends: the i64 position of each text among ascending keys, which lie one after another in
  // `value`; or their number.
  string_lookup,
  string_cast,  // strict: from numbers to texts, or back
  // The bytes of all texts in a row, and the i64 length of each. Defines the number of bytes.
  string_bytes,
  string_from_bytes,  // (bytes, starts, lengths): a text for each start
  string_map,         // how: each text in lower case, without the white space around it, and so on
  string_replace,     // pattern, rewrite, every: of the matches of a regular expression
  string_hash,        // how, key: a u64 for each text
  string_join,        // (texts, counts) separator: one text for each run of that many
  string_format,      // how, count, width, flag: numbers as texts, or a whole tensor as one
  // names, lengths, kinds, has_steps: the values of features, from serialized examples. Defines
  // their numbers.
  string_features,
  // These two take a bool that orders them after another effect, and first give one for the next.
  string_print,  // (after, text) stream
  // host_call(after, operand...) function: runs code of the program that hosts the session. It
  // defines the sizes of its results that only the call can tell.
  host_call,

  // The ops from here to `cluster` have one region, whose parameters are their operands and which
  // uses no other value. A composite's region is its decomposition: see ir/composites.cpp.
  composite,  // name: any function that is none of the kinds below. It is always expanded
  softmax,
  log_softmax,
  layer_norm,
  rms_norm,
  instance_norm,
  group_norm,
  resize,
  attention,
  tree_ensemble,
  append,
  weight_gradient,
  attention_gradient,
  winograd,
  interleaved_product,
  packed_product,
  widened_product,
  fused_attention,

  fusion,  // the nodes of one kernel: passes/partition/fusion.h has its attributes
  // once, updates, because: compiled nodes of one device. With `once` it depends on constants
  // alone; for `updates`, see passes/partition/update_in_place.h. `because` says what keeps it
  // apart from the cluster before it.
  cluster,

  // These two stand around the `append`s that a state can do in place: see passes/restructure/
  // grow_in_place.h. with_room(input..., starts?) axis, count, length: each input with any number
  // of unset elements after its own on the axis. It defines their common size there.
  with_room,
  without_room,  // axis, length, input: the first `length` on the axis, of what that input became

  transfer,  // its operand, on the node's device
  copy,      // its operand, stored: no rewrite looks through it
};

inline constexpr int kOpCount = static_cast<int>(Op::copy) + 1;

/// What passes ask about an op, in place of keeping lists of ops.
enum class Trait : uint32_t {
  elementwise = 1U << 0U,
  commutative = 1U << 1U,
  costly = 1U << 2U,         // a scalar op that takes many instructions
  combiner = 1U << 3U,       // may be a `combine` attribute
  view = 1U << 4U,           // each element is one of the operand's: see operand_index
  generator = 1U << 5U,      // computes its elements from their indices alone
  declares_type = 1U << 6U,  // its operands and attributes do not fix its result types
  defines_sizes = 1U << 7U,  // may define symbols
  effect = 1U << 8U,         // runs even if nothing uses it
  opaque = 1U << 9U,         // has an interpreter kernel only
  control_flow = 1U << 10U,  // its regions see the values around it
  product = 1U << 11U,       // dot and conv
  host = 1U << 12U,          // has no GPU form
  per_run = 1U << 13U,       // its results hold for one run: they are never folded or kept
  composite = 1U << 14U,     // its region computes the same from simpler ops
  epilogue = 1U << 15U,      // its kernel has loops of its own, which end in element-wise nodes
  ordered = 1U << 16U,       // goes through its elements in order, in loops of its own
  hands_over = 1U << 17U,    // the executor runs it, to pass memory between clusters
};

template <class... Traits>
constexpr uint32_t traits(Traits... each) {
  return (0U | ... | static_cast<uint32_t>(each));
}

enum class AttributeKind : uint8_t { integer, integers, sizes, text, op, tensor, real };

struct AttributeSpec {
  std::string_view name;
  AttributeKind kind;
  bool optional = false;
  std::vector<std::string_view> choices;  // the values that a text may have; empty for any
};

/// A condition on sizes that an op needs.
struct Requirement {
  Size slack;  // must be at least 0, or exactly 0
  bool exact;
  std::string_view violation;

  bool holds(int64_t value_of_slack) const {
    return exact ? value_of_slack == 0 : value_of_slack >= 0;
  }
};

inline constexpr int kAnyCount = std::numeric_limits<int>::max();  // as `max_operands`

struct OpInfo {
  std::string_view name;
  int min_operands;
  int max_operands;
  int regions;
  uint32_t traits;
  std::vector<AttributeSpec> attributes;
  /// Checks a node and gives its result types. It appends what must hold of the sizes.
  std::vector<Type> (*type_rule)(const Node& node, std::vector<Requirement>& requirements);
};

/// The rows of the table of ops that ir/composites.cpp declares.
std::vector<std::pair<Op, OpInfo>> composite_kinds();

const OpInfo& info(Op op);
inline bool has_trait(Op op, Trait trait) {
  return (info(op).traits & static_cast<uint32_t>(trait)) != 0;
}
inline std::string_view to_string(Op op) { return info(op).name; }
std::optional<Op> parse_op(std::string_view name);

/// Whether a scalar op takes operands of this type.
bool accepts_dtype(Op op, DType dtype);

}  // namespace brz

template <>
struct fmt::formatter<brz::Op> : brz::ToStringFormatter<brz::Op> {};
