// What an import rule sees of an ONNX node.
#pragma once

#include <initializer_list>
#include <optional>
#include <string_view>
#include <vector>

#include "formulas/numbers/random.h"
#include "importers/common/rule_inputs.h"
#include "importers/common/structures.h"
#include "importers/onnx/decisions.h"
#include "importers/onnx/proto.h"

namespace brz::onnx {

class Scope;

class OnnxNode final : public RuleInputs {
 public:
  OnnxNode(const NodeProto& proto, const Scope& scope, Structures inputs);

  /// The version of the default domain.
  int64_t opset() const;

  int64_t input_count() const override { return std::ssize(inputs_); }
  bool has_input(int64_t index) const { return index < input_count() && inputs_[index]; }
  Value input(int64_t index) const override;
  std::string_view input_name(int64_t index) const override { return proto_.inputs[index]; }

  /// An input that may be a sequence or optional.
  const Structure& structure(int64_t index) const;
  List list_input(int64_t index) const { return structure(index).list(input_role(index)); }

  /// The outcome of a condition that is constant, or that a fork around this node has decided.
  std::optional<bool> known_outcome(Value condition) const;
  /// Likewise, but throws `Undecided` for any other condition.
  bool decide(Value condition) const;

  int64_t output_count() const { return std::ssize(proto_.outputs); }
  bool has_output(int64_t index) const;

  const AttributeProto* find_attribute(std::string_view name) const;
  bool has(std::string_view name) const { return find_attribute(name) != nullptr; }
  int64_t integer(std::string_view name, std::optional<int64_t> fallback = {}) const;
  bool flag(std::string_view name, bool fallback = false) const;
  float real(std::string_view name, std::optional<float> fallback = {}) const;
  Ints integers(std::string_view name) const;
  Ints integers(std::string_view name, Ints fallback) const;
  std::vector<float> reals(std::string_view name) const;
  std::string_view text(std::string_view name, std::optional<std::string_view> fallback = {}) const;
  /// One of `choices`, of which the first is the default.
  std::string_view choice(std::string_view name,
                          std::initializer_list<std::string_view> choices) const;
  Tensor tensor(std::string_view name) const;
  /// A list of i64, f32 or strings, as a vector. It is empty if the node lacks the attribute.
  Tensor listed_tensor(std::string_view name, DType dtype) const;
  DType dtype(std::string_view name, std::optional<DType> fallback = {}) const;
  /// The attribute `axis`, counted from the front.
  int64_t axis(int64_t fallback, int64_t rank) const;
  /// The axes that older opsets give as an attribute, and newer ones as this input.
  std::optional<Ints> axes(int64_t input_index) const;

  const GraphProto& subgraph(std::string_view name) const;
  /// Imports a subgraph into the region being built. One that runs many times needs the number of
  /// the `trip`, or it would draw the same random numbers each time.
  Structures call_subgraph(std::string_view name, const Structures& arguments,
                           Value trip = {}) const;
  Values call_on_tensors(std::string_view name, const Values& arguments, Value trip = {}) const;

  /// What a standard op makes of these inputs, of which null ones are left out. It has this node's
  /// attributes, unless others are given.
  Values apply_as(std::string_view op_type, const Values& inputs,
                  std::optional<std::vector<AttributeProto>> attributes = {}) const;

  RandomSite random_site() const;

 private:
  const AttributeProto& attribute(std::string_view name) const;

  const NodeProto& proto_;
  const Scope& scope_;
  Structures inputs_;
};

}  // namespace brz::onnx
