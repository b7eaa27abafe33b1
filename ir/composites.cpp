// The kinds of composite. A kind is a contract: its operands and attributes say all that the node
// computes, so a target may run a kernel of its own in place of the decomposition in the region.
// formulas/ builds the nodes. They compute 16-bit floats in f32.
#include "ir/checks/type_rules.h"
#include "ir/graph.h"
#include "ir/tree_tables.h"

namespace brz {
namespace {

std::vector<Type> keeps_shape(const Node& node, rules::Requirements& needs) {
  std::vector<Type> types = rules::closed_region(node, needs);
  const Shape& shape = node.operands.front().shape();
  if (types.empty() || types.front().shape != shape)
    fail_invalid("its first result must have the shape [{}]", join(shape));
  if (node.find_attribute("axis") != nullptr) rules::axis_of(node, std::ssize(shape));
  return types;
}

std::vector<Type> keeps_rank(const Node& node, rules::Requirements& needs) {
  std::vector<Type> types = rules::closed_region(node, needs);
  const int64_t rank = node.operands.front().rank();
  if (types.empty() || types.front().rank() != rank)
    fail_invalid("its first result must have rank {}", rank);
  for (const int64_t axis : node.integers("axes")) {
    if (axis < 0 || axis >= rank) fail_invalid("axis {} is out of range for rank {}", axis, rank);
  }
  return types;
}

std::vector<Type> fits_trees(const Node& node, rules::Requirements& needs) {
  std::vector<Type> types = rules::closed_region(node, needs);
  const Value keys = node.operands[trees::kKeys];
  const Value weights = node.operands[trees::kWeights];
  const Value roots = node.operands[trees::kRoots];
  const auto is_matrix = [](const Type& type) {
    return type.rank() == 2 && type.shape[1].is_constant();
  };
  const std::optional<Op> combine = node.combiner();
  const bool fits = types.size() == 1 && is_matrix(types[0]) && is_matrix(keys.type()) &&
                    is_matrix(weights.type()) &&
                    (keys.dtype() == DType::u32 || keys.dtype() == DType::u64) &&
                    (weights.dtype() == DType::f32 || weights.dtype() == DType::f64) &&
                    types[0].dtype == weights.dtype() && types[0].shape[0] == keys.dim(0) &&
                    node.operands[trees::kNodes].type() ==
                        Type{keys.dtype(), {int64_t{trees::kFieldCount}, weights.dim(0)}} &&
                    roots.dtype() == DType::i32 && roots.rank() == 1 &&
                    node.operands[trees::kStarts].type() == roots.type() &&
                    (combine == Op::add || combine == Op::min || combine == Op::max);
  if (!fits) fail_invalid("its operands are not the tables of trees");
  return types;
}

std::vector<Type> fits_append(const Node& node, rules::Requirements& needs) {
  std::vector<Type> types = rules::closed_region(node, needs);
  const Type& old = node.operands[0].type();
  const Type& rows = node.operands[1].type();
  const int64_t axis = rules::axis_of(node, old.rank());
  const auto differs_only_on_axis = [&](Type type) {
    if (type.rank() == old.rank()) type.shape[axis] = old.shape[axis];
    return type == old;
  };
  const bool has_starts = node.operands.size() == 3;
  if (types.size() != 1 || !differs_only_on_axis(types[0]) || !differs_only_on_axis(rows) ||
      node.sizes("kept").size() != 1 || node.sizes("length").size() != 1 ||
      (has_starts && (axis == 0 || node.operands[2].type() != Type{DType::i64, {old.shape[0]}}))) {
    fail_invalid("it cannot append {} to {}", rows, old);
  }
  const Size& kept = node.sizes("kept")[0];
  const Size& length = node.sizes("length")[0];
  for (const Size& slack : {kept, old.shape[axis] - kept, types[0].shape[axis] - length,
                            length - kept - (has_starts ? 0 : rows.shape[axis])}) {
    needs.push_back({slack, false, "its lengths do not fit"});
  }
  return types;
}

std::vector<Type> fits_weight_gradient(const Node& node, rules::Requirements& needs) {
  std::vector<Type> types = rules::closed_region(node, needs);
  const Type& x = node.operands[0].type();
  const Type& gradient = node.operands[1].type();
  const int64_t parts = std::ssize(node.sizes("part"));
  const auto is_spatial = [&](const auto& list) { return std::ssize(list) == x.rank() - 2; };
  const bool fits =
      types.size() == 1 && parts <= 1 && x.rank() > 2 && gradient.rank() == x.rank() &&
      types[0].rank() == x.rank() + parts && types[0].dtype == x.dtype &&
      gradient.dtype == x.dtype && types[0].shape.back() == gradient.shape.back() &&
      is_spatial(node.integers("strides")) && is_spatial(node.integers("dilations")) &&
      is_spatial(node.sizes("low")) && is_spatial(node.sizes("high"));
  if (!fits) fail_invalid("{} and {} do not fit its result and its window", x, gradient);
  return types;
}

std::vector<Type> fits_attention_gradient(const Node& node, rules::Requirements& needs) {
  std::vector<Type> types = rules::closed_region(node, needs);
  const Type& queries = node.operands[0].type();
  const Type& keys = node.operands[1].type();
  const auto shaped = [&](const Size& a, const Size& b, const Size& c) {
    return Type{queries.dtype, {queries.shape[0], a, b, c}};
  };
  const Shape& sizes = queries.shape;
  const int64_t first_mask = 4 + (node.integer("has_bias") != 0 ? 1 : 0);
  const auto fit_scores = [&] {
    for (int64_t i = 4; i < std::ssize(node.operands); ++i) {
      const Shape scores = shaped(sizes[1], sizes[2], keys.shape[2]).shape;
      if (node.operands[i].type() != Type{i < first_mask ? queries.dtype : DType::boolean, scores})
        return false;
    }
    const bool hides = node.find_attribute("hidden_score") != nullptr;
    return std::ssize(node.operands) >= first_mask + (hides ? 1 : 0);
  };
  const bool fits =
      queries.rank() == 4 && keys.rank() == 4 &&
      keys == shaped(keys.shape[1], keys.shape[2], sizes[3]) && node.operands[2].type() == keys &&
      node.operands[3].type() == queries && fit_scores() &&
      types == std::vector{shaped(sizes[2] + (2 * keys.shape[2]), sizes[1], sizes[3])};
  if (!fits) fail_invalid("{} and {} do not fit its other operands and its result", queries, keys);
  needs.push_back({sizes[1] - (floor_div(sizes[1], max(keys.shape[1], 1)) * keys.shape[1]), true,
                   "its queries' heads are no multiple of its keys'"});
  return types;
}

}  // namespace

std::vector<std::pair<Op, OpInfo>> composite_kinds() {
  using enum AttributeKind;
  constexpr bool kOptional = true;
  std::vector<std::pair<Op, OpInfo>> kinds;
  const auto kind = [&](Op which, std::string_view name, std::pair<int, int> operands,
                        std::vector<AttributeSpec> attributes, rules::Rule* rule,
                        uint32_t more = 0) {
    kinds.push_back(
        {which,
         {name, operands.first, operands.second, 1,
          traits(Trait::composite, Trait::defines_sizes, more), std::move(attributes), rule}});
  };
  const AttributeSpec axis = {"axis", integer};
  const AttributeSpec epsilon = {"epsilon", real};

  kind(Op::composite, "composite", {0, kAnyCount}, {{"name", text}}, rules::closed_region);
  kind(Op::softmax, "softmax", {1, 1}, {axis}, keeps_shape);
  kind(Op::log_softmax, "log_softmax", {1, 1}, {axis}, keeps_shape);
  // (x, scale, bias?), over the axes from `axis` on. Two more results, if it has them, are the mean
  // and the inverse deviation.
  kind(Op::layer_norm, "layer_norm", {2, 3}, {axis, epsilon}, keeps_shape);
  kind(Op::rms_norm, "rms_norm", {2, 2}, {axis, epsilon}, keeps_shape);
  // (x[n, channels, ...], scale, bias), with a scale and a bias for each channel or each group.
  kind(Op::instance_norm, "instance_norm", {3, 3}, {epsilon}, keeps_shape);
  kind(Op::group_norm, "group_norm", {3, 3}, {{"groups", integer}, epsilon}, keeps_shape);
  // (x, and for each of `axes` its scale and, with a crop, that crop): see Interpolation.
  kind(Op::resize, "resize", {2, kAnyCount},
       {{"filter", text, !kOptional, {"nearest", "linear", "cubic"}},
        {"mapping",
         text,
         !kOptional,
         {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric",
          "tf_half_pixel_for_nn", "tf_crop_and_resize"}},
        {"rounding", text, !kOptional, {"half_down", "half_up", "down", "up", "up_if_shrinking"}},
        {"cubic_coefficient", real},
        {"antialias", integer},
        {"exclude_outside", integer},
        {"extrapolation", real},
        {"axes", integers},
        {"is_ratio", integers, kOptional}},
       keeps_rank);
  // (queries, keys, values, bias?), each [batch, heads, length, size]: see Attending.
  kind(Op::attention, "attention", {3, 4},
       {{"scale", real, kOptional},
        {"softcap", real, kOptional},
        {"scores", text, kOptional, {"scaled", "capped", "biased", "weights"}},
        {"keys_before", integer, kOptional},
        {"keys_after", integer, kOptional},
        {"past", sizes, kOptional}},
       keeps_rank);
  // See ir/tree_tables.h. Without `has_masks`, all bits of each mask are set.
  kind(Op::tree_ensemble, "tree_ensemble", {5, 5},
       {{"combine", op}, {"has_masks", integer, kOptional}}, fits_trees);
  // (x, rows, starts?): see formulas/append.h.
  kind(Op::append, "append", {2, 3}, {axis, {"kept", sizes}, {"length", sizes}}, fits_append);
  // (x[n, space..., c], the gradient of a convolution's result): that of its weights. The
  // attributes are those of the convolution. For `part`, see partial_weights_gradients.
  kind(Op::weight_gradient, "weight_gradient", {2, 2},
       {{"strides", integers},
        {"dilations", integers},
        {"low", sizes},
        {"high", sizes},
        {"groups", integer},
        {"part", sizes, kOptional}},
       fits_weight_gradient, traits(Trait::epilogue));
  // (queries, keys, values, the gradient of the result, bias?, visible?, kept...): see Weighing.
  // `visible` comes with `hidden_score`.
  kind(Op::attention_gradient, "attention_gradient", {4, kAnyCount},
       {{"scale", real},
        {"has_bias", integer, kOptional},
        {"hidden_score", real, kOptional},
        {"is_causal", integer, kOptional},
        {"zeroes_hidden_rows", integer, kOptional},
        {"boost", real, kOptional}},
       fits_attention_gradient);

  // A back end makes these for itself. winograd.h, panels.h, packed_weights.h, widened_products.h
  // and fuse_attention.h in compiler/ explain them.
  const auto lowered = [&](Op which, std::string_view name, std::vector<AttributeSpec> attributes) {
    kind(which, name, {1, kAnyCount}, std::move(attributes), rules::closed_region,
         traits(Trait::epilogue));
  };
  lowered(Op::winograd, "winograd",
          {{"tile", integers},
           {"outputs", integers},
           {"taps", integers},
           {"spacing", integers},
           {"padding", integers}});
  lowered(Op::interleaved_product, "interleaved_product", {{"step", integer}});
  lowered(Op::packed_product, "packed_product",
          {{"bits", integer}, {"span", integer}, {"is_rounded", integer, kOptional}});
  lowered(Op::widened_product, "widened_product", {});
  lowered(Op::fused_attention, "fused_attention",
          {{"undefined_rows", text, !kOptional, {"stay", "zero_if_masked", "zero"}}});
  return kinds;
}

}  // namespace brz
