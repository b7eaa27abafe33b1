#include "compiler/kernel/elements.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "compiler/kernel/scalar_ops.h"

namespace brz {
namespace {

using kir::Scalar;

/// A window of up to this many taps is written out without loops.
constexpr int64_t kMaxUnrolledTaps = 9;

using TapStep = std::function<kir::Value(Site&, const Index&, kir::Value)>;

/// Folds `step` over the taps of a window, whose first axes are at `tap` already.
kir::Value fold_taps(Site& site, const Shape& window, Index& tap, kir::Value total,
                     const TapStep& step) {
  if (tap.size() == window.size()) return step(site, tap, total);
  const Size& extent = window[tap.size()];
  const Size remaining = element_count(Shape(window.begin() + std::ssize(tap), window.end()));
  if (extent == 1 || (remaining.is_constant() && remaining.constant() <= kMaxUnrolledTaps)) {
    for (int64_t position = 0; extent.is_constant() && position < extent.constant(); ++position) {
      tap.emplace_back(position);
      total = fold_taps(site, window, tap, total, step);
      tap.pop_back();
    }
    return total;
  }
  kir::Builder& builder = site.builder();
  tap.push_back(site.frame().fresh_index(extent));
  total = builder
              .for_loop(builder.index(0), site.value(extent), 1, {total},
                        [&](kir::Value position, const kir::Values& carried) {
                          Site inner = Site::inside(site);
                          inner.bind(tap.back(), position);
                          return kir::Values{fold_taps(inner, window, tap, carried[0], step)};
                        })
              .front();
  tap.pop_back();
  return total;
}

/// A float with many digits becomes an argument. It is likely to be a learned one, such as a scale,
/// and all that tells the kernels of two layers apart.
kir::Value constant_element(KernelFrame& frame, const Tensor& tensor) {
  constexpr uint32_t kLateDigits = 0xFFF;
  if (!frame.on_gpu() && tensor.dtype() == DType::f32 && std::isfinite(tensor.double_at(0))) {
    const auto bits = std::bit_cast<uint32_t>(static_cast<float>(tensor.double_at(0)));
    if ((bits & kLateDigits) != 0)
      return bitcast(convert(frame.number(bits), Scalar::i32), Scalar::f32);
  }
  return kir::constant(frame.builder(), tensor);
}

/// Reads an operand that `may_be_immediate`.
kir::Value address_or_immediate(kir::Value argument, DType dtype) {
  kir::Builder& builder = *argument.builder;
  const kir::Value bits = bitcast(argument, Scalar::i64);
  const Scalar scalar = kir::memory_scalar(dtype);
  const kir::Values stored = builder.branch(
      equal(bits & 1, 0),
      [&] { return kir::Values{builder.load({scalar}, argument, kir::Motion::reuse)}; },
      [&] { return kir::Values{convert(signed_shr(bits, 1), scalar)}; });
  return kir::from_memory(dtype, stored.front());
}

Index middle(const Index& list) { return {list.begin() + 1, list.end() - 1}; }

}  // namespace

bool is_depthwise(const Node& node) {
  return node.op == Op::conv && node.integer("groups") > 1 && node.operands[1].dim(-2) == 1;
}

PartIndex window_index(const Node& node, const Shape& input, const Index& output,
                       const Index& tap) {
  PartIndex place;
  for (size_t axis = 0; axis < input.size(); ++axis) {
    const Size& low = node.sizes("low")[axis];
    const Size position = output[axis] * node.integers("strides")[axis] +
                          tap[axis] * node.integers("dilations")[axis] - low;
    place.index.push_back(position);
    if (low != 0) place.conditions.push_back(position);
    if (node.sizes("high")[axis] != 0) place.conditions.push_back(input[axis] - 1 - position);
  }
  std::erase_if(place.conditions, provably_nonnegative);
  return place;
}

void Elements::enter(const Node& composite) {
  for (size_t i = 0; i < composite.operands.size(); ++i)
    outside_[composite.regions.front().parameters[i].get()] = composite.operands[i];
}

kir::Value Elements::compute(Site& site, Value value, const Index& index) {
  if (const kir::Value known = site.recall(value, index)) return known;
  const Node& node = *value.node;
  const bool computes = !node.operands.empty() && !has_trait(node.op, Trait::view);
  if (survey_ != nullptr && (computes || std::ranges::count(region_.results, value) != 0)) {
    Survey::Visit& visit = survey_->visits.try_emplace(&node, index, true).first->second;
    visit.conditional = visit.conditional && site.is_conditional();
  }
  const kir::Value element = compute_anew(site, node, index);
  site.remember(value, index, element);
  return element;
}

kir::Value Elements::compute_anew(Site& site, const Node& node, const Index& index) {
  if (has_trait(node.op, Trait::view))
    return compute(site, node.operands[0], operand_index(node, index));
  if (has_trait(node.op, Trait::elementwise)) return scalar_op(site, node, index);
  const DType dtype = node.type().dtype;
  switch (node.op) {
    case Op::parameter:
      if (const auto outer = outside_.find(&node); outer != outside_.end())
        return compute(site, outer->second, index);
      return load(site, node.result(), index);
    case Op::constant: return constant_element(site.frame(), node.tensor());
    case Op::copy: return compute(site, node.operands[0], index);
    case Op::iota: return number(site, index[node.integer("axis")], dtype);
    case Op::sizes: return listed_size(site, node, index);
    case Op::gather: return gathered(site, node, index);
    case Op::pad:
      return part(site, node.operands[0], part_index(node, 0, index),
                  compute(site, node.operands[1], {}));
    case Op::concat: {
      kir::Value element = kir::identity(site.builder(), Op::add, dtype);
      for (size_t i = 0; i < node.operands.size(); ++i) {
        element = part(site, node.operands[i], part_index(node, i, index), element);
      }
      return element;
    }
    default:
      if (node.op == Op::reduce_window || (is_depthwise(node) && &node != given_))
        return window(site, node, index);
      if (survey_ == nullptr) fail_internal("the schedule did not compute {}", describe(node));
      return stand_in(site, node, index);
  }
}

kir::Value Elements::load(Site& site, Value parameter, const Index& index) {
  const Size position = linearize(index, parameter.shape());
  if (survey_ != nullptr) survey_->accesses.push_back({position, false, parameter, index});
  if (site.frame().on_gpu() && may_be_immediate(parameter.type()))
    return address_or_immediate(site.frame().operand(parameter), parameter.dtype());
  if (site.frame().may_overwrite(parameter))
    return site.load(site.frame().operand(parameter), parameter.dtype(), position,
                     kir::Motion::none);
  const bool always_valid = position == 0 || provably_le(1, element_count(parameter.shape()));
  return site.load(site.frame().operand(parameter), parameter.dtype(), position,
                   always_valid ? kir::Motion::out_of_loops : kir::Motion::reuse);
}

void Elements::store_result(Site& site, size_t result, const Index& index) {
  const Value value = region_.results[result];
  site.store(site.frame().result(result), value.dtype(),
             site.frame().position_in_result(result, index), compute(site, value, index));
}

kir::Value Elements::scalar_op(Site& site, const Node& node, const Index& index) {
  kir::Values operands;
  for (const Value operand : node.operands) operands.push_back(compute(site, operand, index));
  const DType dtype = node.operands.back().dtype();
  if (node.op == Op::cast) return kir::cast(operands[0], dtype, node.type().dtype);
  if (node.op == Op::bitcast) return kir::reinterpret(operands[0], dtype, node.type().dtype);
  return kir::apply(node.op, dtype, operands);
}

kir::Value Elements::number(Site& site, const Size& size, DType dtype) {
  if (survey_ != nullptr) survey_->coordinates.push_back(size);
  const kir::Value value = site.value(size);
  return kir::cast(value, value.scalar() == Scalar::i32 ? DType::i32 : DType::i64, dtype);
}

kir::Value Elements::listed_size(Site& site, const Node& node, const Index& index) {
  const Shape& sizes = node.sizes("values");
  const kir::Value position = number(site, linearize(index, node.type().shape), DType::i64);
  kir::Value chosen = site.builder().index(0);
  for (size_t i = 0; i < sizes.size(); ++i)
    chosen = select(equal(position, i), site.value(sizes[i]), chosen);
  return kir::cast(chosen, DType::i64, node.type().dtype);
}

kir::Value Elements::part(Site& site, Value value, const PartIndex& place, kir::Value otherwise) {
  if (survey_ != nullptr) {
    survey_->coordinates.insert(survey_->coordinates.end(), place.conditions.begin(),
                                place.conditions.end());
  }
  if (place.conditions.empty()) return compute(site, value, place.index);
  const kir::Value inside = site.holds(place.conditions);
  Site inner = Site::inside(site);
  inner.restrict(inside);
  const bool whole_vector = inside.lanes() == 1;
  const kir::Value element =
      site.builder()
          .branch(
              whole_vector ? inside : any(inner.mask()),
              [&] { return kir::Values{splat(compute(inner, value, place.index), site.lanes())}; },
              [&] { return kir::Values{otherwise}; })
          .front();
  return whole_vector ? element : select(inside, element, otherwise);
}

Index Elements::pick(Site& site, const Node& node, const Index& index) {
  const Shape& data = node.operands[0].shape();
  Index picks;
  for (const Value operand : std::span(node.operands).subspan(node.op == Op::gather ? 1 : 2)) {
    const Size& extent = data[node.integer("axis") + picks.size()];
    const kir::Value limit = site.value(extent);
    kir::Value position = kir::cast(compute(site, operand, index), operand.dtype(), DType::i64);
    if (node.integer("wrap") != 0 && is_signed(operand.dtype())) {
      position = select(position < 0, position + limit, position);
    }
    const kir::Value valid = unsigned_lt(position, limit);
    site.frame().flag_error_if(
        any(site.mask() && valid.lanes() > 1 ? site.mask() & ~valid : ~valid));
    picks.push_back(site.bind_fresh(extent, select(valid, position, 0)));
  }
  return picks;
}

kir::Value Elements::gathered(Site& site, const Node& node, const Index& index) {
  const auto first = index.begin() + node.integer("axis");
  const auto rest = first + node.operands[1].rank();
  const Index picks = pick(site, node, Index(first, rest));
  if (survey_ != nullptr) {
    // The data's position depends on these in a way that no size shows.
    const Size chosen = linearize(Index(first, rest), node.operands[1].shape());
    survey_->accesses.push_back({chosen * (kMaxShuffledStride + 1)});
  }
  return compute(site, node.operands[0], picked_index(node, index, picks));
}

kir::Value Elements::window(Site& site, const Node& node, const Index& index) {
  const Value input = node.operands[0];
  const DType dtype = input.dtype();
  const DType wide = accumulator_dtype(dtype);
  const Op combine = node.combiner().value_or(Op::add);
  kir::Value start = kir::identity(site.builder(), combine, wide);
  if (combine == Op::add) start = like(start, 0);

  bool tests_taps = true;
  const TapStep pool = [&](Site& at, const Index& tap, kir::Value total) {
    PartIndex place = window_index(node, input.shape(), index, tap);
    if (!tests_taps) place.conditions.clear();
    const kir::Value element = part(at, input, place, start);
    return kir::apply(combine, wide, {total, element});
  };
  const TapStep convolve = [&](Site& at, const Index& tap, kir::Value total) {
    const Value weights = node.operands[1];
    PartIndex place = window_index(node, middle(input.shape()), middle(index), tap);
    place.index.insert(place.index.begin(), index.front());
    place.index.push_back(
        floor_div(index.back(), floor_div(weights.dim(-1), node.integer("groups"))));
    Index weight = tap;
    weight.insert(weight.end(), {0, index.back()});
    const kir::Value element = part(at, input, place, start);
    return mul_add(element, compute(at, weights, weight), total);
  };

  const bool pools = node.op == Op::reduce_window;
  const Shape& weights = node.operands.back().shape();
  const Shape taps =
      pools ? to_shape(node.integers("window")) : Shape(weights.begin(), weights.end() - 2);
  const auto fold = [&] {
    Index tap;
    Site inner = Site::inside(site);
    return kir::Values{
        fold_taps(inner, taps, tap, splat(start, site.lanes()), pools ? pool : convolve)};
  };
  const bool is_long = !provably_le(element_count(taps), kMaxUnrolledTaps);
  if (survey_ != nullptr && is_long)
    survey_->taps = std::max(survey_->taps, estimate(element_count(taps)));
  if (!pools || !is_long || survey_ != nullptr || site.frame().on_gpu())
    return kir::rounded(dtype, fold().front());

  // Most windows lie wholly inside, and need no test for each tap.
  Shape last_tap;
  for (const Size& count : taps) last_tap.push_back(count - 1);
  const kir::Value is_inside =
      site.holds(window_index(node, input.shape(), index, Index(taps.size(), 0)).conditions) &
      site.holds(window_index(node, input.shape(), index, last_tap).conditions);
  const auto fold_inside = [&] {
    tests_taps = false;
    return fold();
  };
  const kir::Value reaches_out = is_inside.lanes() > 1 ? any(~is_inside) : ~is_inside;
  return kir::rounded(dtype, site.builder().branch(reaches_out, fold, fold_inside).front());
}

/// In a dry run, any value of the right type will do for what the schedule computes.
kir::Value Elements::stand_in(Site& site, const Node& node, const Index& index) {
  if (node.op == Op::reduce)
    return compute(site, node.operands[0], reduced_index(node, index, surveyed_row_));
  if (node.op == Op::scan) return compute(site, node.operands[0], index);
  const DType dtype = node.type().dtype;
  return site.load(site.frame().result(0), dtype, 0, kir::Motion::none);
}

void update_element(Site& site, Elements& elements, const Node& scatter, const Index& index,
                    const Index& picks) {
  const Type& type = scatter.type();
  const kir::Value result = site.frame().result(0);
  const Size position = linearize(picked_index(scatter, index, picks), type.shape);
  kir::Value element = elements.compute(site, scatter.operands[1], index);
  if (const std::optional<Op> combine = scatter.combiner()) {
    element = kir::apply(*combine, type.dtype,
                         {site.load(result, type.dtype, position, kir::Motion::none), element});
  }
  site.store(result, type.dtype, position, element);
}

Survey Elements::survey(const Node& fusion, const Index& index, const Index& variables,
                        const Index& row, const Node* given) {
  KernelFrame frame(fusion);
  frame.builder().has_f16_conversions = true;  // as most targets have
  Site site(frame);
  for (const Size& variable : variables) site.bind(variable, frame.first_item());
  Survey survey;
  Elements elements(frame.region());
  elements.survey_ = &survey;
  elements.surveyed_row_ = row;
  elements.given_ = given;
  const Values& results = frame.region().results;
  elements.compute(site, results.front(), index);
  // Only the results of an update need not lead to the first.
  for (size_t i = 1; i < fusion.integers("overwrites").size(); ++i)
    elements.compute(site, results[i], index);
  const auto is_inner = [&](const std::string& name) {
    return name.starts_with(kIndexPrefix) &&
           std::ranges::none_of(variables,
                                [&](const Size& variable) { return uses_symbol(variable, name); });
  };
  for (Survey::Access& access : survey.accesses) {
    std::vector<std::string> names;
    collect_symbols(access.position, names);
    access.is_picked = std::ranges::any_of(names, is_inner);
  }
  for (size_t i = 0; i < results.size(); ++i) {
    const Index& place = survey.visits.at(results[i].node).index;
    survey.accesses.push_back({frame.position_in_result(i, place), true, results[i], place});
  }
  survey.operations = frame.builder().work_count();
  return survey;
}

}  // namespace brz
