#include "ir/analysis/indexing.h"

#include <algorithm>
#include <tuple>

namespace brz {
namespace {

Index broadcast_source(const Index& index, const Shape& from, const Shape& to) {
  Index source(index.end() - std::ssize(from), index.end());
  const size_t added = to.size() - from.size();
  for (size_t i = 0; i < from.size(); ++i) {
    if (from[i] == 1) {
      source[i] = 0;
    } else if (from[i] != to[added + i] && !from[i].is_constant()) {
      source[i] *= min(from[i] - 1, 1);  // a stride of 0 if the size turns out to be 1
    }
  }
  return source;
}

}  // namespace

Index symbolic_index(const Shape& shape, std::string_view name) {
  Index index;
  for (const Size& size : shape) {
    index.push_back(Size::index(fmt::format("{}{}{}", kIndexPrefix, name, index.size()), size));
  }
  return index;
}

Size extent_of(const Size& variable) {
  return variable.is_constant() ? Size(1) : variable.as_atom()->operands.front();
}

Size linearize(const Index& index, const Shape& shape) {
  Size position = 0;
  for (size_t i = 0; i < shape.size(); ++i) position = position * shape[i] + index[i];
  return position;
}

Index delinearize(Size position, const Shape& shape) {
  size_t first = 0;
  while (first < shape.size() && shape[first] == 1) ++first;
  Index index(shape.size());
  for (size_t i = shape.size(); i-- > first;) {
    index[i] = i == first ? position : mod(position, shape[i]);
    if (i != first) position = floor_div(position, shape[i]);
  }
  return index;
}

Index reshape_index(const Index& index, const Shape& from, const Shape& to) {
  // Runs of axes with equal products are independent, and keeping them apart keeps indices simple.
  Index result(to.size());
  size_t from_end = from.size();
  size_t to_end = to.size();
  while (to_end > 0) {
    size_t from_begin = 0;
    size_t to_begin = 0;
    Size to_count = 1;
    for (size_t t = to_end; t-- > 0 && to_begin == 0;) {
      to_count *= to[t];
      Size from_count = 1;
      size_t f = from_end;
      while (f > 0 && from_count != to_count) from_count *= from[--f];
      if (from_count == to_count && t > 0) std::tie(from_begin, to_begin) = std::pair(f, t);
    }
    Size position = 0;
    for (size_t i = from_begin; i < from_end; ++i) position = position * from[i] + index[i];
    const Index part = delinearize(position, Shape(to.begin() + to_begin, to.begin() + to_end));
    std::ranges::copy(part, result.begin() + to_begin);
    from_end = from_begin;
    to_end = to_begin;
  }
  return result;
}

int64_t slice_step(const Node& slice, size_t axis) {
  const int64_t step = slice.integers("steps")[axis];
  return step == 1 || provably_le(slice.type().shape[axis], 1) ? 1 : step;
}

Index operand_index(const Node& view, const Index& index) {
  const Shape& from = view.operands.front().shape();
  switch (view.op) {
    case Op::reshape: return reshape_index(index, view.type().shape, from);
    case Op::transpose: return permuted(index, inverse_permutation(view.integers("permutation")));
    case Op::broadcast: return broadcast_source(index, from, view.type().shape);
    case Op::slice: {
      Index source = view.sizes("starts");
      for (size_t i = 0; i < source.size(); ++i) source[i] += index[i] * slice_step(view, i);
      return source;
    }
    default: fail_internal("{} is no view", describe(view));
  }
}

Location locate(Value value, Index index) {
  for (; has_trait(value.op(), Trait::view); value = value.node->operands.front())
    index = operand_index(*value.node, index);
  return {value, linearize(index, value.shape())};
}

Shape row_extents(const Node& reduction) {
  Shape extents = permuted(reduction.operands.front().shape(), reduction.integers("axes"));
  std::erase(extents, 1);
  return extents;
}

Index reduced_index(const Node& reduction, const Index& index, const Index& row) {
  Index source = index;
  auto position = row.begin();
  for (const int64_t axis : reduction.integers("axes")) {
    source.insert(source.begin() + axis,
                  reduction.operands.front().dim(axis) == 1 ? 0 : *position++);
  }
  return source;
}

Index picked_index(const Node& node, const Index& index, const Index& picks) {
  const auto first = index.begin() + node.integer("axis");
  Index place(index.begin(), first);
  place.insert(place.end(), picks.begin(), picks.end());
  place.insert(place.end(), first + node.operands.back().rank(), index.end());
  return place;
}

PartIndex part_index(const Node& node, size_t operand, const Index& index) {
  const Shape& shape = node.operands[operand].shape();
  PartIndex part{index, {}};
  const auto shift = [&](size_t axis, const Size& start, int64_t step) {
    const Size distance = index[axis] - start;
    part.index[axis] = floor_div(distance, step);
    part.conditions.insert(part.conditions.end(),
                           {distance, shape[axis] - 1 - part.index[axis], -mod(distance, step)});
  };
  if (node.op == Op::concat) {
    const int64_t axis = node.integer("axis");
    Size start = 0;
    for (size_t i = 0; i < operand; ++i) start += node.operands[i].dim(axis);
    shift(axis, start, 1);
  } else {
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (shape[axis] == node.type().shape[axis]) continue;
      shift(axis, node.sizes("low")[axis], node.integers("interior")[axis] + 1);
    }
  }
  std::erase_if(part.conditions, provably_nonnegative);
  return part;
}

}  // namespace brz
