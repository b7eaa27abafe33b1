// Version 1 has one op for all composites, with a name and a list of integers. A float is there as
// its bits, and a choice as its position:
//   composite(%x, %scale, name = "rms_norm", settings = [2, 925353388])
//   rms_norm(%x, %scale, axis = 2, epsilon = 1e-05)
#include "ir/text/migration.h"

#include <bit>
#include <cmath>

#include "ir/checks/requirements.h"

namespace brz {
namespace {

/// Throws if the settings are not those of that kind.
Attributes typed_settings(Op kind, const Ints& settings) {
  const auto at = [&](size_t i) {
    if (i >= settings.size()) fail_invalid("too few settings");
    return settings[i];
  };
  const auto real = [&](size_t i) { return std::bit_cast<float>(static_cast<int32_t>(at(i))); };
  switch (kind) {
    case Op::softmax:
    case Op::log_softmax: return {{"axis", at(0)}};
    case Op::layer_norm:
    case Op::rms_norm: return {{"axis", at(0)}, {"epsilon", real(1)}};
    case Op::instance_norm: return {{"epsilon", real(1)}};
    case Op::group_norm: return {{"groups", at(0)}, {"epsilon", real(1)}};
    case Op::attention: {
      Attributes attributes;
      if (!std::isnan(real(0))) attributes.push_back({"scale", real(0)});
      if (real(1) > 0) attributes.push_back({"softcap", real(1)});
      if (at(2) >= 0) attributes.push_back(choice_attribute(kind, "scores", at(2)));
      return attributes;
    }
    case Op::resize:
      return {choice_attribute(kind, "filter", at(0)),
              choice_attribute(kind, "mapping", at(1)),
              choice_attribute(kind, "rounding", at(2)),
              {"cubic_coefficient", real(3)},
              {"antialias", at(4)},
              {"exclude_outside", at(5)},
              {"extrapolation", real(6)},
              {"axes", Ints(settings.begin() + 7, settings.end())}};
    default: fail_invalid("no kind of version 1");
  }
}

}  // namespace

const std::vector<AttributeSpec>& attributes_in_version(Op op, int64_t version) {
  static const std::vector<AttributeSpec> of_old_composite = {
      {"name", AttributeKind::text}, {"settings", AttributeKind::integers}};
  return version == 1 && op == Op::composite ? of_old_composite : info(op).attributes;
}

void migrate(Node& node, int64_t version) {
  if (version != 1 || node.op != Op::composite) return;
  const Ints settings = node.integers("settings");
  std::erase_if(node.attributes, [](const Attribute& each) { return each.name == "settings"; });
  const Attributes name = node.attributes;
  try {
    node.op = parse_op(node.text("name")).value_or(Op::composite);
    node.attributes = typed_settings(node.op, settings);
    infer_types(node);
  } catch (const Error&) {
    // Any name was allowed, and the region alone says what such a node computes.
    node.op = Op::composite;
    node.attributes = name;
  }
}

}  // namespace brz
