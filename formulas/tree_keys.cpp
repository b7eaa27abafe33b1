#include "formulas/tree_keys.h"

#include <bit>
#include <cmath>

#include "formulas/formulas.h"
#include "formulas/lookup.h"

namespace brz {
namespace {

constexpr size_t kBitsInColumn = 32;

/// The f32 that is nearest to `number` in that direction.
double rounded_toward(double number, float direction) {
  constexpr double kLargest = std::numeric_limits<float>::max();
  const auto nearest =
      static_cast<float>(std::isinf(number) ? number : std::clamp(number, -kLargest, kLargest));
  const bool falls_short = direction > 0 ? nearest < number : nearest > number;
  return falls_short ? std::nextafter(nearest, direction) : nearest;
}

Value columns_of(Value x, const Ints& features) {
  if (features == all_axes(std::ssize(features)) && x.dim(1) == std::ssize(features)) return x;
  return gather(x, {constant_vector(x.graph(), DType::i32, features)}, 1, false);
}

}  // namespace

// Flipping the sign of a positive number, and all bits of a negative one, puts them in order.
uint64_t TreeKeys::key_of(double number) const {
  if (std::isnan(number)) return largest();
  const uint64_t sign = (largest() / 2) + 1;
  const uint64_t bits = features_ == DType::f32
                            ? std::bit_cast<uint32_t>(static_cast<float>(number + 0.0))
                            : std::bit_cast<uint64_t>(number + 0.0);
  return bits ^ ((bits & sign) != 0 ? largest() : sign);
}

int64_t TreeKeys::ordered_column(int64_t feature, bool missing_is_high) {
  return ordered_.try_emplace({feature, missing_is_high}, std::ssize(ordered_)).first->second;
}

KeySplit TreeKeys::split_of(const TreeNode& node) {
  const bool has_set = node.test == TreeTest::among || node.test == TreeTest::not_among;
  KeySplit split = has_set ? membership(node) : comparison(node);
  if (split.tests.empty())
    split.tests = {{ordered_column(node.feature, true), largest(), largest()}};
  return split;
}

KeySplit TreeKeys::comparison(const TreeNode& node) {
  if (std::isnan(node.threshold)) {
    const KeyTest is_missing = {ordered_column(node.feature, true), largest(), key_of(kInfinity)};
    return {{is_missing}, node.missing_is_true ? node.if_true : node.if_false, node.if_false};
  }
  const bool equal_is_high = node.test == TreeTest::below || node.test == TreeTest::at_least;
  const bool high_is_true = node.test == TreeTest::above || node.test == TreeTest::at_least;
  const auto direction = static_cast<float>(equal_is_high ? kInfinity : -kInfinity);
  const double threshold =
      features_ == DType::f32 ? rounded_toward(node.threshold, direction) : node.threshold;
  const KeyTest test = {ordered_column(node.feature, node.missing_is_true == high_is_true),
                        largest(), key_of(threshold) - (equal_is_high ? 1 : 0)};
  return high_is_true ? KeySplit{{test}, node.if_true, node.if_false}
                      : KeySplit{{test}, node.if_false, node.if_true};
}

KeySplit TreeKeys::membership(const TreeNode& node) {
  const bool members_are_true = node.test == TreeTest::among;
  std::vector<double> members = node.members;
  std::erase_if(members, [&](double member) {
    return std::isnan(member) || (features_ == DType::f32 && rounded_toward(member, 1) != member);
  });
  if (members_are_true && node.missing_is_true) members.push_back(NAN);
  std::map<int64_t, uint64_t> masks;  // by column
  for (const double member : members) {
    const auto [bit, is_new] = bits_.try_emplace({node.feature, key_of(member)});
    if (is_new) {
      const auto open = open_sets_.find(node.feature);
      if (open == open_sets_.end() || set_members_[open->second].size() == kBitsInColumn) {
        open_sets_[node.feature] = std::ssize(set_features_);
        set_features_.push_back(node.feature);
        set_members_.emplace_back();
      }
      const int64_t set = open_sets_[node.feature];
      bit->second = {-1 - set, uint64_t{1} << set_members_[set].size(), 0};
      set_members_[set].push_back(member);
    }
    masks[bit->second.column] |= bit->second.mask;
  }
  KeySplit split{{}, node.if_true, node.if_false};
  if (!members_are_true) std::swap(split.if_any, split.if_none);
  for (const auto& [column, mask] : masks) split.tests.push_back({column, mask, 0});
  return split;
}

int64_t TreeKeys::position_of(int64_t column) const {
  return column >= 0 ? column : std::ssize(ordered_) - 1 - column;
}

Value TreeKeys::keys_of(Value x) const {
  Values parts;
  if (!ordered_.empty()) parts.push_back(ordered_keys(x));
  if (has_sets()) parts.push_back(set_keys(x));
  return parts.empty() ? full(x.graph(), {dtype(), {x.dim(0), 1}}, 0) : concat(parts, 1);
}

Value TreeKeys::ordered_keys(Value x) const {
  Ints features(ordered_.size());
  Ints missing(ordered_.size());
  for (const auto& [kind, column] : ordered_) {
    features[column] = kind.first;
    missing[column] = kind.second ? -1 : 0;
  }
  const DType integer = features_ == DType::f32 ? DType::i32 : DType::i64;
  const int64_t top = (8 * byte_width(integer)) - 1;
  const Value numbers = columns_of(x, features);
  // Adding 0 makes both zeros positive.
  const Value bits = bitcast(numbers + 0, integer);
  const Value keys = bits ^ (shift_right(bits, top) | -std::ldexp(1.0, static_cast<int>(top)));
  return bitcast(select(is_nan(numbers), constant_vector(x.graph(), integer, missing), keys),
                 dtype());
}

Value TreeKeys::set_keys(Value x) const {
  std::map<uint64_t, int64_t> places;  // in `values`, by key
  std::vector<double> values;
  const auto stride = static_cast<int64_t>(set_members_.size());
  Ints pairs;
  Ints bits;
  for (int64_t set = 0; set < stride; ++set) {
    for (size_t bit = 0; bit < set_members_[set].size(); ++bit) {
      const auto [place, is_new] =
          places.try_emplace(key_of(set_members_[set][bit]), values.size());
      if (is_new) values.push_back(set_members_[set][bit]);
      pairs.push_back((place->second * stride) + set);
      bits.push_back(int64_t{1} << bit);
    }
  }
  bits.push_back(0);
  const Value value = position_among(Tensor::from_doubles(features_, {std::ssize(values)}, values),
                                     columns_of(x, set_features_));
  const Value pair = position_among(Tensor::from_ints(DType::i64, {std::ssize(pairs)}, pairs),
                                    value * stride + count_to(x.graph(), stride));
  return cast(look_up(bits, pair), dtype());
}

}  // namespace brz
