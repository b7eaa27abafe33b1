// Ops that change, hash, split and join strings.
#include <algorithm>

#include "formulas/formulas.h"
#include "formulas/ragged/texts.h"
#include "formulas/reductions.h"
#include "importers/tensorflow/rules.h"
#include "ir/string_ops.h"
#include "ir/strings.h"

namespace brz::tf {
namespace {

Value change_case(const TfNode& node, const std::string& how) {
  const bool is_ascii = node.choice("encoding", {"", "utf-8"}).empty();
  return string_map(node.input(0), is_ascii ? "ascii_" + how : how);
}

Value encode_base64(const TfNode& node) {
  return string_map(node.input(0), node.flag("pad") ? "to_padded_base64" : "to_base64");
}

/// An op has it as a constant input, or its static form as an attribute.
std::string setting(const TfNode& node, int64_t index, std::string_view name) {
  return index < node.input_count() ? node.constant_text(index) : std::string(node.text(name));
}

Value full_match(const TfNode& node) {
  return string_match(node.input(0), setting(node, 1, "pattern"));
}

Value replace(const TfNode& node) {
  return string_replace(node.input(0), setting(node, 1, "pattern"), setting(node, 2, "rewrite"),
                        node.flag("replace_global", true));
}

Value hash_bucket(const TfNode& node) {
  const int64_t count = node.integer("num_buckets");
  if (count < 1) fail_invalid("there must be at least one bucket");
  const Value hashes =
      node.has("key") ? sip_hash(node.input(0), node.integers("key")) : farm_hash(node.input(0));
  const Value buckets = constant(node.graph(), Tensor::from_ints(DType::u64, {}, {count}));
  return bitcast(apply(Op::rem, hashes, buckets), DType::i64);
}

Value as_string(const TfNode& node) {
  if (node.flag("scientific") && node.flag("shortest"))
    fail_invalid("it cannot be both scientific and shortest");
  const char* how = node.flag("shortest") ? "shortest" : "fixed";
  return string_format(node.input(0), node.flag("scientific") ? "scientific" : how,
                       node.integer("precision", -1),
                       std::max<int64_t>(node.integer("width", -1), 0),
                       std::string(node.choice("fill", {"", " ", "+", "-", "0", "#"})));
}

Value to_number(const TfNode& node) {
  return string_cast(node.texts_input(0), node.dtype("out_type", DType::f32), /*strict=*/true);
}

Value joined_by_count(const TfNode& node, Value texts, Value counts) {
  return string_join(texts, counts, std::string(node.text("separator", "")));
}

Value join_inputs(const TfNode& node) {
  Values parts = node.inputs();
  Shape shape = node.input(0).shape();
  for (const Value part : parts) shape = broadcast_shapes(shape, part.shape());
  for (Value& part : parts) part = unsqueeze(broadcast_to(part, shape), {-1});
  return joined_by_count(node, concat(parts, -1),
                         full(node.graph(), {DType::i64, shape}, node.input_count()));
}

/// The first of the listed axes varies fastest.
Value join_along(const TfNode& node) {
  const Value x = node.input(0);
  Ints axes = node.constant_input(1).to_ints();
  for (int64_t& axis : axes) axis = normalize_axis(axis, x.rank());
  Ints order;
  Shape shape;
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    const bool stays = std::ranges::count(axes, axis) == 0;
    if (stays) order.push_back(axis);
    if (stays || node.flag("keep_dims")) shape.push_back(stays ? x.dim(axis) : 1);
  }
  order.insert(order.end(), axes.rbegin(), axes.rend());
  if (std::ssize(order) != x.rank()) fail_invalid("an axis is given twice");
  return joined_by_count(node, transpose(x, order),
                         broadcast_to(size_value(node.graph(), count_along(x, axes)), shape));
}

Value join_segments(const TfNode& node) {
  const Value ids = flattened(node.input(1));
  const Value x = node.input_of_min_rank(0, node.input(1).rank());
  const Shape item = sub_shape(x.shape(), node.input(1).rank(), x.rank());
  const Rows rows = Rows::of_numbers(ids, node.integer_input(2).size());
  const Value sorted = pick(reshape(x, joined({ids.dim(0)}, item)), 0, sorting_order(ids));
  const Value texts = flattened(move_axis(sorted, 0, -1));
  const Shape shape = joined(item, {rows.count()});
  const Rows runs = Rows::of_lengths(broadcast_to(rows.lengths(), shape), texts.dim(0));
  // No separator follows the empty texts at the start of a segment.
  const Rows filled = Rows::of_lengths(not_equal(texts, 0));
  const Value is_kept = filled.ends() > runs.spread(pick(filled.splits, 0, runs.splits));
  const Value kept = pick(texts, 0, where_true(is_kept));
  const Value counts = Rows{runs.splits_after(is_kept), kept.dim(0)}.lengths();
  return move_axis(joined_by_count(node, kept, reshape(counts, shape)), -1, 0);
}

/// The indices, values and shape of a sparse matrix.
Values as_sparse(const Rows& rows, Value values) {
  const Value count = size_value(values.graph(), rows.count());
  return {side_by_side({rows.row_of_each(), rows.column_of_each()}), values,
          concat({unsqueeze(count, {0}), unsqueeze(rows.longest(), {0})}, 0)};
}

/// Of a matrix with a padded row of parts for each text.
Value parts_in(Value padded, const Rows& rows) {
  return gather(padded, {rows.row_of_each(), rows.column_of_each()}, 0, false);
}

Values split_at_separator(const TfNode& node) {
  const Value x = node.input_of_rank(0, 1);
  const std::string separator = node.constant_text(1);
  const int64_t limit = node.integer("maxsplit", -1);
  if (limit == 0) return as_sparse({count_to(node.graph(), x.dim(0) + 1), x.dim(0)}, x);
  Values split = string_split(x, separator, limit);
  if (separator.empty() && limit > 0) {
    // What follows the last cut is a part even if it is empty.
    split = {pad_axis(split[0], 0, 1, 0, 1), split[1] + cast(equal(split[1], limit), DType::i64)};
  }
  const Rows rows = Rows::of_lengths(split[1]);
  return as_sparse(rows, parts_in(split[0], rows));
}

/// Each byte of the delimiter separates, and without any each byte is a part.
Values split_at_bytes(const TfNode& node) {
  Graph& graph = node.graph();
  const TextBytes texts(node.input_of_rank(0, 1));
  const std::string delimiters = node.constant_text(1);
  if (delimiters.empty()) {
    return as_sparse(texts.rows, string_from_bytes(texts.bytes, count_to(graph, texts.rows.total),
                                                   size_value(graph, 1)));
  }
  Ints unified = all_axes(256);
  for (const char byte : delimiters)
    unified[static_cast<uint8_t>(byte)] = static_cast<uint8_t>(delimiters.front());
  const Value bytes = pick(constant_vector(graph, DType::u8, unified), 0, texts.bytes);
  const Value lengths = texts.rows.lengths();
  const Values split = string_split(string_from_bytes(bytes, texts.rows.starts(), lengths),
                                    delimiters.substr(0, 1), -1);
  const Rows rows = Rows::of_lengths(select(lengths > 0, split[1], 0));
  const Value parts = parts_in(split[0], rows);
  if (!node.flag("skip_empty", true)) return as_sparse(rows, parts);
  const Value is_kept = not_equal(parts, 0);
  const Value kept = pick(parts, 0, where_true(is_kept));
  return as_sparse({rows.splits_after(is_kept), kept.dim(0)}, kept);
}

/// The n-grams of one width. Each member has an element for each row of words.
struct NGramKind {
  Value width;
  Value padding;
  Value count;
};

std::vector<NGramKind> ngram_kinds(const TfNode& node, const Rows& rows) {
  const Value lengths = rows.lengths();
  const Value none = lengths * 0;
  const int64_t asked = node.integer("pad_width");
  const Value has_words = size_value(node.graph(), rows.total) > 0;
  std::vector<NGramKind> kinds;
  Value made = none;
  for (const int64_t width : node.integers("ngram_widths", {})) {
    if (width < 1) fail_invalid("the width of an n-gram must be positive");
    const int64_t padding = asked < 0 ? width - 1 : std::min(asked, width - 1);
    const Value count = select(has_words, maximum(lengths + padding + padding - width + 1, 0), 0);
    kinds.push_back({none + width, none + padding, count});
    made = made + count;
  }
  // A row that is too short for any may become one n-gram.
  const Value is_short = equal(made, 0) & (lengths > 0);
  const Value padding = none + std::max<int64_t>(asked, 0);
  kinds.push_back({lengths + padding * 2, padding,
                   node.flag("preserve_short_sequences") ? cast(is_short, DType::i64) : none});
  return kinds;
}

Values ngrams(const TfNode& node) {
  Graph& graph = node.graph();
  const Value words = node.input_of_rank(0, 1);
  const Rows rows = Rows::of_splits(node.input(1), words.dim(0));
  const std::vector<NGramKind> kinds = ngram_kinds(node, rows);
  const auto by_row_and_kind = [&](Value NGramKind::* member) {
    Values columns;
    for (const NGramKind& kind : kinds) columns.push_back(kind.*member);
    return flattened(side_by_side(columns));
  };
  const Rows groups = Rows::of_lengths(by_row_and_kind(&NGramKind::count));
  const Value widths = groups.spread(by_row_and_kind(&NGramKind::width));
  const Value firsts =
      groups.column_of_each() - groups.spread(by_row_and_kind(&NGramKind::padding));
  const Rows grams = Rows::of_lengths(widths);
  const Value row = grams.spread(groups.row_of_each() / std::ssize(kinds));
  const Value column = grams.spread(firsts) + grams.column_of_each();
  const Value pads = constant(graph, string_tensor({2}, {std::string(node.text("left_pad")),
                                                         std::string(node.text("right_pad"))}));
  const Value sources = select(
      column < 0, 0,
      select(column < pick(rows.lengths(), 0, row), pick(rows.splits, 0, row) + column + 2, 1));
  const Value splits = slice_axis(groups.splits, 0, 0, rows.count() + 1, std::ssize(kinds));
  return {joined_by_count(node, pick(concat({pads, words}, 0), 0, sources), widths),
          cast(splits, node.input(1).dtype())};
}

}  // namespace

Rules string_rules() {
  return {
      {"AsString", as_string},
      {"DecodeBase64", [](const TfNode& node) { return string_map(node.input(0), "from_base64"); }},
      {"EncodeBase64", encode_base64},
      {"ReduceJoin", join_along},
      {"RegexFullMatch", full_match},
      {"RegexReplace", replace},
      {"StaticRegexFullMatch", full_match},
      {"StaticRegexReplace", replace},
      {"StringJoin", join_inputs},
      {"StringLower", [](const TfNode& node) { return change_case(node, "lower"); }},
      {"StringNGrams", ngrams, "ngrams ngrams_splits"},
      {"StringSplit", split_at_bytes, "indices values shape"},
      {"StringSplitV2", split_at_separator, "indices values shape"},
      {"StringStrip", [](const TfNode& node) { return string_map(node.input(0), "strip"); }},
      {"StringToHashBucketFast", hash_bucket},
      {"StringToHashBucketStrong", hash_bucket},
      {"StringToNumber", to_number},
      {"StringUpper", [](const TfNode& node) { return change_case(node, "upper"); }},
      {"UnsortedSegmentJoin", join_segments},
  };
}

}  // namespace brz::tf
