#include "formulas/layouts.h"

#include <algorithm>

#include "formulas/formulas.h"

namespace brz {
namespace {

bool may_be_wildcard(const Size& size, Value x) {
  return !size.is_constant() && !provably_nonnegative(size) && !is_positive_unless_empty(size, x);
}

/// Any of the sizes that are computed at run time may turn out to be the -1.
void replace_computed_wildcard(Integers& target, Value x, Zeros zeros) {
  if (std::ranges::all_of(target, [](const Integer& size) { return size.known.has_value(); }))
    return;
  Graph& graph = x.graph();
  Value others = size_value(graph, 1);
  for (const Integer& size : target) others = others * abs(size.value(graph));
  Value rest = size_value(graph, element_count(x.shape())) / others;
  if (zeros == Zeros::cancel) {
    Size count = 1;
    for (const Size& size : x.shape()) count *= max(size, 1);
    Value quotient = size_value(graph, count);
    for (const Integer& size : target) quotient = quotient / maximum(size.value(graph), 1);
    rest = select(equal(others, 0), quotient, rest);
  }
  for (Integer& size : target) {
    if (!size.known) size.computed = select(equal(size.computed, -1), rest, size.computed);
  }
}

Size wildcard_size(Shape given, const Shape& target, Zeros zeros) {
  // Sizes that both shapes have cancel first, which gives an answer even where they are 0.
  Shape others;
  for (const Size& size : target) {
    const auto same = std::ranges::find(given, size);
    if (same == given.end()) {
      others.push_back(size);
    } else {
      given.erase(same);
    }
  }
  const Size divisor = element_count(others);
  if (zeros == Zeros::cancel && (divisor == 0 || mod(element_count(given), divisor) != 0)) {
    const Size has_zero = 1 - min(divisor, 1);
    for (Size& size : given) size = max(size, has_zero);
    for (Size& size : others) size = max(size, provably_le(1, divisor) ? 0 : 1);
  } else if (divisor == 0) {
    fail_invalid("the size -1 is ambiguous beside a size of 0");
  }
  return floor_div(element_count(given), element_count(others));
}

Size checked_block(int64_t block_size) {
  if (block_size < 1) fail_invalid("the block size cannot be {}", block_size);
  return block_size;
}

}  // namespace

Value reshape_with_wildcard(Value x, Integers target, Zeros zeros) {
  const auto wildcard =
      std::ranges::find_if(target, [](const Integer& size) { return size.is(-1); });
  if (wildcard == target.end()) {
    for (Integer& size : target) {
      if (size.known && may_be_wildcard(*size.known, x)) {
        size = {std::nullopt, size_value(x.graph(), *size.known)};
      }
    }
    replace_computed_wildcard(target, x, zeros);
    return reshape(x, to_sizes(target));
  }
  wildcard->known = 1;
  Shape shape = to_sizes(target);
  shape[wildcard - target.begin()] = wildcard_size(x.shape(), shape, zeros);
  return reshape(x, shape);
}

bool is_positive_unless_empty(const Size& size, Value x) {
  if (provably_le(1, size)) return true;
  if (provably_le(size, 0)) return false;
  const auto bounds = [&](const Size& dim) { return provably_le(dim, max(size, 0)); };
  if (std::ranges::any_of(x.shape(), bounds) || mod(element_count(x.shape()), size) == 0)
    return true;
  // Where `x` has elements, each symbol whose 0 would empty it is at least 1.
  const auto shifted = [&](const std::string& symbol) -> std::optional<Size> {
    const auto vanishes = [&](const Size& dim) {
      return provably_le(substitute(dim, symbol, 0), 0);
    };
    if (std::ranges::none_of(x.shape(), vanishes)) return std::nullopt;
    return Size::symbol(symbol) + 1;
  };
  return provably_le(1, substitute(size, shifted));
}

Size is_zero(const Size& size) { return 1 - min(max(size, -size), 1); }

Value is_one_value(Graph& graph, const Size& size) {
  return sizes(graph, {DType::boolean, {}}, {is_zero(size - 1)});
}

Value permute_axes(Value x, const Ints& axes) {
  const Ints permutation = normalize_axes(axes, x.rank());
  if (std::ssize(permutation) != x.rank()) {
    fail_invalid("[{}] is not a permutation of the axes of {}", join(permutation), x.type());
  }
  return transpose(x, permutation);
}

Value tile(Value x, const Shape& repeats) {
  if (std::ssize(repeats) != x.rank())
    fail_invalid("it has {} repeats for {}", repeats.size(), x.type());
  Shape spaced;
  Shape repeated;
  Shape merged;
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    if (repeats[axis] != 1) {
      spaced.emplace_back(1);
      repeated.push_back(repeats[axis]);
    }
    spaced.push_back(x.dim(axis));
    repeated.push_back(x.dim(axis));
    merged.push_back(repeats[axis] * x.dim(axis));
  }
  return reshape(broadcast_to(reshape(x, spaced), repeated), merged);
}

Value depth_to_space(Value x, int64_t block_size, bool block_first) {
  const Size block = checked_block(block_size);
  const Size depth = floor_div(x.dim(1), block * block);
  const Shape channels = block_first ? Shape{block, block, depth} : Shape{depth, block, block};
  const Value split = reshape(x, joined(joined({x.dim(0)}, channels), {x.dim(2), x.dim(3)}));
  const Ints order = block_first ? Ints{0, 3, 4, 1, 5, 2} : Ints{0, 1, 4, 2, 5, 3};
  return reshape(transpose(split, order), {x.dim(0), depth, x.dim(2) * block, x.dim(3) * block});
}

Value space_to_depth(Value x, int64_t block_size, bool block_first) {
  const Size block = checked_block(block_size);
  const Size height = floor_div(x.dim(2), block);
  const Size width = floor_div(x.dim(3), block);
  const Value split = reshape(x, {x.dim(0), x.dim(1), height, block, width, block});
  const Ints order = block_first ? Ints{0, 3, 5, 1, 2, 4} : Ints{0, 1, 3, 5, 2, 4};
  return reshape(transpose(split, order), {x.dim(0), x.dim(1) * block * block, height, width});
}

}  // namespace brz
