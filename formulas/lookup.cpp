#include "formulas/lookup.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "formulas/formulas.h"
#include "ir/string_ops.h"
#include "ir/strings.h"

namespace brz {
namespace {

/// A NaN's bits, so no number has them.
constexpr int64_t kNanKey = -1;

// Equal numbers have equal keys. Adding 0 makes both zeros positive.

int64_t key_at(const Tensor& keys, int64_t position) {
  if (!is_float(keys.dtype())) return keys.int_at(position);
  const double number = keys.double_at(position);
  return std::isnan(number) ? kNanKey : std::bit_cast<int64_t>(number + 0.0);
}

Value keys_of(Value x) {
  if (!is_float(x.dtype())) return cast(x, DType::i64);
  return select(is_nan(x), kNanKey, bitcast(cast(x, DType::f64) + 0, DType::i64));
}

/// The place of each element among distinct ascending keys, or else their number.
Value search(const Ints& sorted, Value x) {
  Graph& graph = x.graph();
  const Value keys = constant_vector(graph, DType::i64, sorted);
  Value place = full(graph, x.type(), 0);
  for (size_t left = sorted.size(); left > 1; left -= left / 2) {
    const Value middle = place + left / 2;
    place = select(gather(keys, {middle}, 0, false) <= x, middle, place);
  }
  return select(equal(gather(keys, {place}, 0, false), x), place, sorted.size());
}

Value search(const std::vector<std::string>& sorted, Value x) { return string_lookup(x, sorted); }

template <class Key, class KeyAt>
Value last_position(int64_t count, const KeyAt& key_at, Value x) {
  std::vector<std::pair<decltype(key_at(0)), int64_t>> sorted;
  sorted.reserve(count);
  for (int64_t i = 0; i < count; ++i) sorted.emplace_back(key_at(i), i);
  std::ranges::sort(sorted);
  std::vector<Key> distinct;
  Ints positions;
  for (int64_t i = 0; i < count; ++i) {
    if (i + 1 < count && sorted[i + 1].first == sorted[i].first) continue;
    distinct.emplace_back(sorted[i].first);
    positions.push_back(sorted[i].second);
  }
  positions.push_back(count);
  return look_up(positions, search(distinct, x));
}

}  // namespace

Value position_among(const Tensor& keys, Value x) {
  const auto kind = [](DType dtype) { return std::pair(is_float(dtype), is_storage(dtype)); };
  if (kind(keys.dtype()) != kind(x.dtype()) || is_narrow(x.dtype()) || is_narrow(keys.dtype())) {
    fail_invalid("its input is {}, but its keys are {}", x.type(), keys.dtype());
  }
  if (keys.count() == 0) return full(x.graph(), {DType::i64, x.shape()}, 0);
  if (x.dtype() == DType::string) {
    return last_position<std::string>(keys.count(), [&](int64_t i) { return text_at(keys, i); }, x);
  }
  return last_position<int64_t>(
      keys.count(), [&](int64_t i) { return key_at(keys, i); }, keys_of(x));
}

Value look_up(const Ints& table, Value positions) {
  return gather(constant_vector(positions.graph(), DType::i64, table), {positions}, 0, false);
}

}  // namespace brz
