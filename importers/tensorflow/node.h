// What an import rule sees of a TensorFlow node.
#pragma once

#include <initializer_list>
#include <optional>
#include <string_view>
#include <vector>

#include "formulas/numbers/random.h"
#include "importers/common/flow/datum.h"
#include "importers/common/rule_inputs.h"
#include "importers/tensorflow/proto.h"

namespace brz::tf {

class Resources;
class Scope;

/// A graph may leave out any attribute that has a default, so rules must give each its `fallback`.
class TfNode final : public RuleInputs {
 public:
  TfNode(const NodeDef& proto, Scope& scope, Data inputs);

  Scope& scope() const { return scope_; }
  const NodeDef& proto() const { return proto_; }
  Resources& resources() const;
  std::string_view name() const { return proto_.name; }
  std::string_view op() const { return proto_.op; }

  /// Control inputs do not count.
  int64_t input_count() const override { return std::ssize(inputs_); }
  Value input(int64_t index) const override;
  std::string_view input_name(int64_t index) const override { return proto_.inputs[index]; }
  /// An input that may be a resource or a variant.
  const Datum& datum(int64_t index) const;
  Data data(int64_t first = 0) const;
  /// The op that makes an input as its first output, if that is in the same branch or loop.
  std::optional<TfNode> producer(int64_t index) const;
  /// The same node on other inputs.
  TfNode with_inputs(Data inputs) const { return {proto_, scope_, std::move(inputs)}; }
  Value texts_input(int64_t index) const;
  /// An input whose texts must be known at import, and one that holds a single such text.
  std::vector<std::string> constant_texts(int64_t index) const;
  std::string constant_text(int64_t index) const;
  /// A constant input that holds one axis, counted from the front.
  int64_t axis_input(int64_t index, int64_t rank) const;

  /// The sum of input 0 over the axes in input 1, if `BroadcastGradientArgs` gave those, and
  /// otherwise null. Which axes they are may be known only at run time.
  Value sum_over_broadcast(bool keep_axes) const;

  const AttrDef* find_attribute(std::string_view name) const;
  bool has(std::string_view name) const { return find_attribute(name) != nullptr; }
  int64_t integer(std::string_view name, std::optional<int64_t> fallback = {}) const;
  int64_t output_count(std::string_view name, int64_t least) const;
  bool flag(std::string_view name, bool fallback = false) const;
  float real(std::string_view name, std::optional<float> fallback = {}) const;
  Ints integers(std::string_view name) const;
  /// An empty list gives the fallback too.
  Ints integers(std::string_view name, Ints fallback) const;
  std::vector<float> reals(std::string_view name) const;
  std::string_view text(std::string_view name, std::optional<std::string_view> fallback = {}) const;
  /// One of `choices`, of which the first is the default.
  std::string_view choice(std::string_view name,
                          std::initializer_list<std::string_view> choices) const;
  DType dtype(std::string_view name, std::optional<DType> fallback = {}) const;
  /// Its rank is unknown if it is left out.
  ShapeDef shape(std::string_view name) const;
  const std::vector<FunctionRef>& functions(std::string_view name) const;
  const FunctionRef& function(std::string_view name) const;

  RandomSite random_site() const;

 private:
  const AttrDef& attribute(std::string_view name) const;

  const NodeDef& proto_;
  Scope& scope_;
  Data inputs_;
};

}  // namespace brz::tf
