// The nodes of a graph or function that some results need, with their names resolved.
#pragma once

#include <compare>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "importers/tensorflow/proto.h"

namespace brz::tf {

/// One output of a task.
struct Edge {
  int task = 0;
  int output = 0;
  friend auto operator<=>(const Edge&, const Edge&) = default;
};

struct Task {
  /// The parts of frames that are no ordinary ops.
  enum class Kind : uint8_t { op, given, enter, exit, split, merge, loop_cond, next_iteration };

  Kind kind = Kind::op;
  const NodeDef* node = nullptr;  // null for a value that is given
  std::vector<Edge> inputs;
  std::vector<int> controls;
  /// TensorFlow 1's `decode_image` has a branch for each format. This is the DecodeGif of one,
  /// whose frames are merged with the single images of the others.
  bool meets_still_images = false;
  /// A collective op, or an If that has one in a branch.
  bool meets_other_replicas = false;
};

/// A node's name, and which of its outputs is meant, if any.
struct TensorName {
  /// From `node`, `node:1` or `^node`.
  explicit TensorName(std::string_view text);

  std::string_view node;
  int output = 0;
  bool is_control = false;
};

/// A result that is wanted only for its effect has this output.
inline constexpr int kNoOutput = -1;

using Functions = std::unordered_map<std::string_view, const FunctionDef*>;
Functions functions_of(const GraphDef& graph);

struct Body {
  /// Those that are given come first, and the others in the order of the file.
  std::vector<Task> tasks;
  std::vector<Edge> results;
};

/// `given` and `wanted` are names of tensors.
Body body_of(const GraphDef& graph, const Names& given, const Names& wanted);
/// Its results are the function's, and then its effects.
Body body_of(const FunctionDef& function, const Functions& library);

/// For messages: `node 'conv1' (Conv2D)`.
std::string describe(const NodeDef& node);

/// Whether the op combines the tensors of replicas.
bool is_collective(std::string_view op);
/// Whether the op assigns to a variable.
bool writes_variable(std::string_view op);
/// Whether the op gives a lookup table all its contents.
bool fills_table(std::string_view op);

}  // namespace brz::tf
