#include "formulas/einsum.h"

#include <algorithm>
#include <cctype>
#include <string>

#include "formulas/formulas.h"

namespace brz {
namespace {

/// A label is a letter, or a negative number for an axis of the ellipsis, counted from its end.
struct Labelled {
  Value value;
  Ints labels;

  int64_t axis_of(int64_t label) const { return std::ranges::find(labels, label) - labels.begin(); }
  Shape sizes_of(const Ints& some) const {
    Shape shape;
    for (const int64_t label : some) shape.push_back(value.dim(axis_of(label)));
    return shape;
  }
  Value arranged(const Ints& order) const {
    Ints permutation;
    for (const int64_t label : order) permutation.push_back(axis_of(label));
    return transpose(value, permutation);
  }
};

bool has(const Ints& labels, int64_t label) { return std::ranges::count(labels, label) != 0; }

Ints chain(std::initializer_list<Ints> lists) {
  Ints all;
  for (const Ints& list : lists) all.insert(all.end(), list.begin(), list.end());
  return all;
}

Ints parse_labels(std::string_view term, int64_t ellipsis_rank) {
  Ints labels;
  const size_t ellipsis = term.find("...");
  for (size_t i = 0; i < term.size(); ++i) {
    if (i == ellipsis) {
      for (int64_t label = -ellipsis_rank; label < 0; ++label) labels.push_back(label);
      i += 2;
    } else if (std::isalpha(static_cast<unsigned char>(term[i])) != 0) {
      labels.push_back(term[i]);
    } else {
      fail_invalid("the term '{}' of the equation holds more than letters and one '...'", term);
    }
  }
  return labels;
}

std::vector<Labelled> label_operands(std::string_view terms, const Values& operands) {
  if (std::ranges::count(terms, ',') + 1 != std::ssize(operands)) {
    fail_invalid("the terms '{}' do not fit {} operands", terms, operands.size());
  }
  std::vector<Labelled> labelled;
  for (const Value operand : operands) {
    const std::string_view term = terms.substr(0, terms.find(','));
    terms.remove_prefix(std::min(term.size() + 1, terms.size()));
    labelled.push_back({operand, parse_labels(term, operand.rank() + 3 - std::ssize(term))});
    if (std::ssize(labelled.back().labels) != operand.rank()) {
      fail_invalid("the term '{}' does not fit {}", term, operand.type());
    }
  }
  return labelled;
}

Ints output_labels(std::optional<std::string_view> term, const std::vector<Labelled>& operands) {
  Ints all;
  for (const Labelled& operand : operands) all = chain({all, operand.labels});
  std::ranges::sort(all);
  const int64_t ellipsis_rank = all.empty() ? 0 : std::max<int64_t>(-all.front(), 0);
  Ints labels = parse_labels(term.value_or("..."), ellipsis_rank);
  for (const int64_t label : all) {
    if (!term && label > 0 && std::ranges::count(all, label) == 1) labels.push_back(label);
  }
  for (const int64_t label : labels) {
    if (has(all, label) && std::ranges::count(labels, label) == 1) continue;
    fail_invalid("the output's '{}' is repeated, or is in no operand", static_cast<char>(label));
  }
  return labels;
}

Labelled take_diagonals(Labelled x) {
  for (int64_t axis = x.value.rank() - 1; axis > 0; --axis) {
    const int64_t first = x.axis_of(x.labels[axis]);
    if (first == axis) continue;
    Value adjacent = move_axis(x.value, axis, first + 1);
    Shape shape = adjacent.shape();
    shape[first + 1] = shape[first];
    const Value diagonal = count_to(x.value.graph(), shape[first]);
    x.value = gather(with_shape(adjacent, shape), {diagonal, diagonal}, first, false);
    x.labels.erase(x.labels.begin() + axis);
  }
  return x;
}

/// Sums of 16-bit floats are f32.
Labelled sum_all_but(const Labelled& x, const Ints& kept) {
  Ints axes;
  Ints labels;
  for (const int64_t label : x.labels) {
    has(kept, label) ? labels.push_back(label) : axes.push_back(x.axis_of(label));
  }
  return {axes.empty() ? x.value : reduce(widen(x.value), Op::add, axes), labels};
}

/// Only the last product may round to 16 bits.
Labelled contract(Labelled a, Labelled b, const Ints& kept, bool is_last) {
  a = sum_all_but(a, chain({kept, b.labels}));
  b = sum_all_but(b, chain({kept, a.labels}));
  Ints batch;
  Ints rows;
  Ints summed;
  Ints columns;
  for (const int64_t label : a.labels) {
    (!has(b.labels, label) ? rows : has(kept, label) ? batch : summed).push_back(label);
  }
  for (const int64_t label : b.labels) {
    if (!has(a.labels, label)) columns.push_back(label);
  }
  const Shape batch_shape = broadcast_shapes(a.sizes_of(batch), b.sizes_of(batch));
  const Shape depth = broadcast_shapes(a.sizes_of(summed), b.sizes_of(summed));
  const Shape outer = joined(batch_shape, a.sizes_of(rows));
  const Shape width = b.sizes_of(columns);
  const Value left = broadcast_to(a.arranged(chain({batch, rows, summed})), joined(outer, depth));
  const Value right = broadcast_to(b.arranged(chain({batch, summed, columns})),
                                   joined(batch_shape, joined(depth, width)));
  const Value lefts = reshape(left, joined(outer, {element_count(depth)}));
  const Value rights =
      reshape(right, joined(batch_shape, {element_count(depth), element_count(width)}));
  const Value product = is_last && lefts.dtype() == rights.dtype()
                            ? dot(lefts, rights)
                            : dot(widen(lefts), widen(rights));
  return {reshape(product, joined(outer, width)), chain({batch, rows, columns})};
}

}  // namespace

Value einsum(std::string_view equation, const Values& operands) {
  std::string compact(equation);
  std::erase(compact, ' ');
  const std::string_view text = compact;
  const size_t arrow = text.find("->");
  const std::vector<Labelled> terms = label_operands(text.substr(0, arrow), operands);
  const Ints output = output_labels(
      arrow == std::string_view::npos ? std::nullopt : std::optional(text.substr(arrow + 2)),
      terms);

  Labelled result = take_diagonals(terms.front());
  for (size_t next = 1; next < terms.size(); ++next) {
    Ints kept = output;
    for (size_t later = next + 1; later < terms.size(); ++later)
      kept = chain({kept, terms[later].labels});
    result = contract(result, take_diagonals(terms[next]), kept, next + 1 == terms.size());
  }
  result = sum_all_but(result, output);
  result.value = cast(result.value, operands.front().dtype());
  return result.arranged(output);
}

}  // namespace brz
