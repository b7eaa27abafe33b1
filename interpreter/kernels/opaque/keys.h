// Keys are signed integers in the order of their elements, so that one sort serves every type.
#pragma once

#include <bit>
#include <cstdint>
#include <limits>
#include <type_traits>

namespace brz::kernels {

/// The narrowest type for the keys of T.
template <class T>
using KeyOf = std::conditional_t<sizeof(T) <= sizeof(int32_t), int32_t, int64_t>;

/// Both zeros have one key, and every NaN has the largest. `~key` reverses the order.
template <class T>
KeyOf<T> key_of(T element) {
  using Limits = std::numeric_limits<KeyOf<T>>;
  if constexpr (std::is_floating_point_v<T>) {
    constexpr auto kInfinity = std::bit_cast<KeyOf<T>>(std::numeric_limits<T>::infinity());
    const auto bits = std::bit_cast<KeyOf<T>>(element);
    const KeyOf<T> magnitude = bits & Limits::max();
    const KeyOf<T> key = bits < 0 ? -magnitude : magnitude;
    return magnitude > kInfinity ? Limits::max() : key;
  } else if constexpr (std::is_unsigned_v<T>) {
    return static_cast<KeyOf<T>>(element) ^ Limits::min();
  } else {
    return element;
  }
}

template <class Key>
struct KeyRange {
  void include(Key key) {
    low = key < low ? key : low;
    high = key > high ? key : high;
  }

  Key low = std::numeric_limits<Key>::max();
  Key high = std::numeric_limits<Key>::min();
};

/// A key, and its place in its row.
template <class Key>
struct Ranked {
  using Position = std::make_unsigned_t<Key>;
  Key key;
  Position position;
};

/// `visit(Key{})` for the narrowest Key that holds the keys and the positions of a row of T.
template <class T, class Visit>
auto with_key_type(int64_t length, const Visit& visit) {
  return length <= std::numeric_limits<int32_t>::max() ? visit(KeyOf<T>{}) : visit(int64_t{});
}

}  // namespace brz::kernels
