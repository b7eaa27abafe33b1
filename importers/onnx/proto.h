// The parts of ONNX's messages that Braze uses. Every view points into the model's bytes.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "ir/type.h"

namespace brz::onnx {

using Names = std::vector<std::string_view>;

struct TensorProto {
  std::string_view name;
  int32_t data_type = 0;
  Ints dims;
  /// The elements in little-endian order, in pieces. Packed floats and doubles count as such.
  std::vector<std::string_view> raw_data;
  Ints varint_data;
  Names string_data;

  bool is_external = false;
  std::string_view location;
  std::string_view offset;
  std::string_view length;

  /// Of a sparse tensor, whose other fields describe its values: their indices, and its sizes.
  std::shared_ptr<const TensorProto> sparse_indices;
  Ints sparse_dims;
};

struct GraphProto;

/// A single number or text is held as a list of one.
struct AttributeProto {
  std::string_view name;
  std::string_view reference;  // in a function: the caller's attribute that stands here
  Ints ints;
  std::vector<float> floats;
  Names strings;
  std::shared_ptr<const TensorProto> tensor;
  std::shared_ptr<const GraphProto> graph;
};

struct NodeProto {
  std::string_view name;  // the name of its first output, if the file gives none
  std::string_view op_type;
  std::string_view domain;  // empty for the default domain
  std::string_view overload;
  Names inputs;  // an empty name stands for an optional value that is left out
  Names outputs;
  Names captures;  // the outside values that its subgraphs use
  std::vector<AttributeProto> attributes;
};

struct Dimension {
  int64_t value = -1;
  std::string_view name;
};

struct ValueInfoProto {
  std::string_view name;
  std::string_view unsupported_kind;  // such as "sparse tensor"
  bool is_optional = false;
  bool is_sequence = false;
  int32_t key_type = 0;  // of a map
  int32_t data_type = 0;
  std::optional<std::vector<Dimension>> shape;
};

struct GraphProto {
  std::vector<NodeProto> nodes;
  std::vector<TensorProto> initializers;
  std::vector<ValueInfoProto> inputs;
  std::vector<ValueInfoProto> outputs;
};

/// Domains with their versions.
using Opsets = std::vector<std::pair<std::string_view, int64_t>>;

struct FunctionProto {
  std::string_view name;
  std::string_view domain;
  std::string_view overload;
  GraphProto body;
  std::vector<AttributeProto> defaults;
  Opsets opsets;
};

struct ModelProto {
  GraphProto graph;
  Opsets opsets;
  std::vector<FunctionProto> functions;
};

/// For messages: `node 'conv1' (Conv)`.
inline std::string describe(const NodeProto& node) {
  return fmt::format("node '{}' ({})", node.name, node.op_type);
}

inline Names names_of(const std::vector<ValueInfoProto>& values) {
  Names names;
  for (const ValueInfoProto& value : values) names.push_back(value.name);
  return names;
}

}  // namespace brz::onnx
