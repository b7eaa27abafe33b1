// The messages of a GraphDef that Braze uses. Texts and tensors point into the file.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "ir/type.h"

namespace brz::tf {

using Names = std::vector<std::string_view>;

/// Absent for an unknown rank. An unknown size is -1.
using ShapeDef = std::optional<Ints>;

struct AttrDef;

/// A function's name, and the attributes that it is called with.
struct FunctionRef {
  std::string_view name;
  std::vector<AttrDef> attributes;
};

/// A single value is held as a list of one.
struct AttrDef {
  std::string_view name;
  Ints integers;  // bools and element types too
  std::vector<float> reals;
  Names texts;
  std::vector<ShapeDef> shapes;
  std::vector<FunctionRef> functions;
  std::optional<std::string_view> tensor;  // a TensorProto
  std::string_view placeholder;            // the attribute of the call that gives the value
};

struct NodeDef {
  std::string_view name;
  std::string_view op;
  Names inputs;
  std::string_view device;
  std::vector<AttrDef> attributes;
  std::string_view bytes;  // the whole message
};

struct FunctionDef {
  std::string_view name;
  Names inputs;
  Names outputs;
  Names results;  // for each output, the tensor that it returns
  Names effects;  // the nodes that run even if no result needs them
  std::vector<NodeDef> nodes;
};

struct GraphDef {
  std::vector<NodeDef> nodes;
  std::vector<FunctionDef> functions;
  int64_t producer = 0;  // the version of the format
};

/// Null if there is none.
const AttrDef* find_attribute(const std::vector<AttrDef>& attributes, std::string_view name);

}  // namespace brz::tf
