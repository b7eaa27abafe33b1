// Ops that read and write elements at positions that tensors hold.
#include <algorithm>

#include "formulas/positions.h"
#include "formulas/reductions.h"
#include "importers/torch/rules.h"

namespace brz::aten {
namespace {

/// PyTorch's advanced indexing, in which a mask stands for the positions of its true elements.
struct Indexing {
  Ints axes;
  Values indices;
  Ints order;         // of the tensor's axes, with the indexed ones in a row
  int64_t first = 0;  // where those then start

  Indexing(const Values& given, int64_t rank) {
    int64_t axis = 0;
    for (const Value index : given) {
      if (!index) {
        ++axis;
        continue;
      }
      const bool is_mask = index.dtype() == DType::boolean || index.dtype() == DType::u8;
      const Value found = is_mask ? nonzero(index) : Value();
      for (int64_t i = 0; i < (is_mask ? index.rank() : 1); ++i) {
        axes.push_back(axis++);
        indices.push_back(is_mask ? take(found, 0, i) : cast(index, DType::i64));
      }
    }
    if (axes.empty()) fail_unsupported("it indexes no axis");
    order = all_axes(rank);
    if (axes.back() - axes.front() < std::ssize(axes)) {
      first = axes.front();
    } else {
      std::erase_if(order, [&](int64_t each) { return std::ranges::count(axes, each) > 0; });
      order.insert(order.begin(), axes.begin(), axes.end());
    }
  }

  /// Whether each index varies along its own axis alone, as those of an interpolation do.
  bool is_grid() const {
    const int64_t count = std::ssize(indices);
    for (int64_t i = 0; i < count; ++i) {
      const Value index = indices[i];
      if (index.rank() != count - i || element_count(index.shape()) != index.dim(0)) return false;
    }
    return std::ranges::is_sorted(order);
  }
};

Value index_by_tensors(const AtenNode& node) {
  Value x = node.input(0);
  const Indexing how(node.inputs(1), x.rank());
  if (!how.is_grid()) return gather(transpose(x, how.order), how.indices, how.first, true);
  for (size_t i = 0; i < how.axes.size(); ++i)
    x = pick(x, how.axes[i], flattened(how.indices[i]), true);
  return x;
}

/// Writing one number under a mask needs no positions.
Value put_under_mask(const AtenNode& node) {
  const Value x = node.input(0);
  const Values given = node.inputs(1);
  const Value mask = given.back();
  const Value number = cast(node.input(2), x.dtype());
  if (!mask || mask.dtype() != DType::boolean || element_count(number.shape()) != 1 ||
      std::ranges::count(given, Value()) + 1 != std::ssize(given) || node.flag("accumulate")) {
    return {};
  }
  const Shape after(x.rank() - mask.rank() - std::ssize(given) + 1, 1);
  return select(reshape(mask, joined(mask.shape(), after)), reshape(number, {}), x);
}

Value put_by_tensors(const AtenNode& node) {
  if (const Value result = put_under_mask(node)) return result;
  const Indexing how(node.inputs(1), node.input(0).rank());
  const Value x = transpose(node.input(0), how.order);
  Shape positions;
  for (const Value index : how.indices) positions = broadcast_shapes(positions, index.shape());
  const Shape shape = joined(joined(sub_shape(x.shape(), 0, how.first), positions),
                             sub_shape(x.shape(), how.first + std::ssize(how.axes), x.rank()));
  Value updates = cast(node.input(2), x.dtype());
  if (updates.rank() > std::ssize(shape))
    updates = squeeze(updates, all_axes(updates.rank() - std::ssize(shape)));
  const auto combine = node.flag("accumulate") ? std::optional(Op::add) : std::nullopt;
  return transpose(
      scatter_combining(x, broadcast_to(updates, shape), how.indices, true, combine, how.first),
      inverse_permutation(how.order));
}

/// `index` on the op's axis, and each element's own position on the others.
Values element_positions(const AtenNode& node) {
  const Value index = node.with_axis("index");
  Values positions;
  for (int64_t axis = 0; axis < index.rank(); ++axis) positions.push_back(index_along(index, axis));
  positions[node.axis("dim", index.rank())] = cast(index, DType::i64);
  return positions;
}

bool has_no_indices(const AtenNode& node) {
  return element_count(node.input("index").shape()) == 0;
}

Value gather_elements(const AtenNode& node) {
  if (has_no_indices(node)) return full(node.graph(), {node.dtype(), node.shape()}, 0);
  return gather(node.with_axis(0), element_positions(node), 0, false);
}

Value scattered_elements(const AtenNode& node, Value x, Value source, std::optional<Op> combine) {
  const Shape shape = node.with_axis("index").shape();
  source = source.rank() == 0 ? broadcast_to(source, shape)
                              : slice(source, Shape(shape.size(), 0), shape, Ints(shape.size(), 1));
  return scatter_combining(x, cast(source, x.dtype()), element_positions(node), false, combine);
}

Value scatter_elements(const AtenNode& node) {
  if (has_no_indices(node)) return node.input(0);
  std::optional<Op> combine;
  if (node.op() == "scatter_add" || node.text("reduce") == "add") combine = Op::add;
  if (node.text("reduce") == "multiply") combine = Op::mul;
  return scattered_elements(node, node.with_axis(0), node.input(3), combine);
}

Value scatter_and_reduce(const AtenNode& node) {
  if (has_no_indices(node)) return node.input(0);
  const std::string_view how = node.text("reduce");
  Op combine = how == "prod" ? Op::mul : Op::add;
  if (how == "amax" || how == "amin") combine = how == "amax" ? Op::max : Op::min;
  Value x = node.with_axis(0);
  const Value source = node.input("src");
  const bool includes_self = node.flag("include_self");
  if (!includes_self) {
    // Any of the updates can stand in for the identity of a minimum or a maximum.
    const Value start =
        how.starts_with("am") ? source : scalar(node.graph(), x.dtype(), how == "prod" ? 1 : 0);
    x = scattered_elements(node, x, start, std::nullopt);
  }
  const Value totals = scattered_elements(node, x, source, combine);
  if (how != "mean") return totals;
  const Value counts = maximum(
      scattered_elements(node, full(node.graph(), {DType::i64, x.shape()}, includes_self ? 1 : 0),
                         size_value(node.graph(), 1), Op::add),
      1);
  if (!is_float(x.dtype())) return floor_divide(cast(totals, DType::i64), counts);
  return widen(totals) / cast(counts, node.working_dtype());
}

Value select_indices(const AtenNode& node) {
  const Value x = node.with_axis(0);
  return pick(x, node.axis("dim", x.rank()), flattened(node.input("index")));
}

Value scatter_under_mask(const AtenNode& node) {
  const Value mask = flattened(broadcast_to(cast(node.input(1), DType::boolean), node.shape()));
  const Value source = flattened(node.input(2));
  const Value counts = scan(cast(mask, DType::i64), Op::add, 0);
  check_all(counts <= size_value(node.graph(), source.dim(0)),
            "the mask has more true elements than the source has elements");
  // Those before the first true one read a zero that stands in front.
  return select(mask, pick(pad_axis(source, 0, 0, 1, 0), 0, counts),
                flattened(broadcast_to(node.input(0), node.shape())));
}

/// The elements under the mask move to the front. The others land behind the end.
Value gradient_of_source(const AtenNode& node) {
  const Value gradient = node.input(0);
  const Value mask = flattened(broadcast_to(cast(node.input(1), DType::boolean), gradient.shape()));
  const Size count = element_count(node.shape());
  const Value places =
      select(mask, scan(cast(mask, DType::i64), Op::add, 0) - 1, size_value(node.graph(), count));
  const Value zeros = full(node.graph(), {gradient.dtype(), {count + 1}}, 0);
  return slice_axis(scatter(zeros, flattened(gradient), {places}, 0, false), 0, 0, count);
}

Value select_under_mask(const AtenNode& node) {
  const Shape shape = broadcast_shapes(node.input(0).shape(), node.input(1).shape());
  const Value found = nonzero(flattened(broadcast_to(node.input(1), shape)));
  return pick(flattened(broadcast_to(node.input(0), shape)), 0, take(found, 0, 0));
}

Value nonzero_positions(const AtenNode& node) {
  const Value found = move_axis(nonzero(node.with_axis(0)), 0, 1);
  return slice_axis(found, 1, 0, node.input(0).rank());
}

Value first_nonzero_positions(const AtenNode& node) {
  const Value found = nonzero_positions(node);
  const Size count = node.shape().front();
  const Value first = slice_axis(found, 0, 0, min(found.dim(0), count));
  return pad(first, node.input("fill_value"), {0, 0}, {count - first.dim(0), 0});
}

Value put_flat(const AtenNode& node) {
  const auto combine = node.flag("accumulate") ? std::optional(Op::add) : std::nullopt;
  return scatter_combining(flattened(node.input(0)), flattened(node.input(2)),
                           {flattened(node.input(1))}, true, combine);
}

/// Each position as often as `repeats` says.
Value repeated_positions(const AtenNode& node) {
  const Value repeats = cast(flattened(node.input("repeats")), DType::i64);
  check_all(repeats >= 0, "a count of repeats is negative");
  const Value total = reduce(repeats, Op::add, {0});
  const Size length = node.knows_shape() ? node.shape().front() : to_size(total);
  check(equal(total, size_value(node.graph(), length)), "the repeats do not add up to the size");
  const Value ends = scatter(full(node.graph(), {DType::i64, {length + 1}}, 0),
                             full(node.graph(), repeats.type(), 1), {scan(repeats, Op::add, 0)}, 0,
                             false, Op::add);
  return slice_axis(scan(ends, Op::add, 0), 0, 0, length);
}

/// A binary search, which halves its step in each trip.
Value sorted_positions(const AtenNode& node) {
  Value sequence = node.input("sorted_sequence");
  const Value wanted = node.input("self");
  const Size length = sequence.dim(-1);
  Value count = full(node.graph(), {DType::i64, wanted.shape()}, 0);
  if (length == 0) return count;
  const auto at = [&](Value rows, Value position) {
    Values positions;
    for (int64_t axis = 0; axis < rows.rank() - 1; ++axis)
      positions.push_back(index_along(position, axis));
    positions.push_back(position);
    return gather(rows, positions, 0, false);
  };
  if (node.has("sorter")) sequence = at(sequence, node.input("sorter"));
  const DType common = parse_dtype(node.text("common_dtype")).value();
  const bool is_right = node.flag("right") || node.text("side") == "right";
  const Value size = size_value(node.graph(), length);
  return loop(size > 0, {count, size}, [&](const Values& carried) -> Values {
    const Value step = (carried[1] + 1) / 2;
    const Value next = minimum(carried[0] + step, size);
    const Value element = cast(at(sequence, next - 1), common);
    const Value is_beyond =
        is_right ? element > cast(wanted, common) : element >= cast(wanted, common);
    return {carried[1] > 1, select(is_beyond, carried[0], next), carried[1] / 2};
  })[0];
}

}  // namespace

Rules indexing_rules() {
  return {
      {"gather", gather_elements},
      {"index.Tensor _unsafe_index.Tensor", index_by_tensors},
      {"index_put _unsafe_index_put", put_by_tensors},
      {"index_select", select_indices},
      {"masked_scatter", scatter_under_mask},
      {"masked_scatter_backward", gradient_of_source},
      {"masked_select", select_under_mask},
      {"nonzero", nonzero_positions},
      {"nonzero_static", first_nonzero_positions},
      {"put", put_flat},
      {"repeat_interleave.Tensor", repeated_positions},
      {"scatter.src scatter.value scatter.reduce scatter.value_reduce scatter_add",
       scatter_elements},
      {"scatter_reduce.two", scatter_and_reduce},
      {"searchsorted.Tensor searchsorted.Scalar", sorted_positions},
  };
}

}  // namespace brz::aten
