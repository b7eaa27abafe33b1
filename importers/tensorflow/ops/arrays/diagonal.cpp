// Ops on the diagonals of matrices.
#include "formulas/formulas.h"
#include "formulas/positions.h"
#include "importers/tensorflow/rules.h"

namespace brz::tf {
namespace {

/// Neighbouring diagonals, numbered upwards from the main one. They are stored as rows of one
/// length, the highest first, where the shorter ones are padded at one end.
struct Band {
  int64_t lowest = 0;
  int64_t highest = 0;
  bool upper_at_right = false;
  bool lower_at_right = false;

  bool is_single() const { return lowest == highest; }
  int64_t count() const { return highest - lowest + 1; }
  Size row_length(const Size& rows, const Size& columns) const {
    return min(rows + min(highest, 0), columns - max(lowest, 0));
  }
  /// How the diagonals of such a matrix are stored.
  Shape stored_shape(const Shape& matrix) const {
    const int64_t batch = std::ssize(matrix) - 2;
    const Size length = row_length(matrix[batch], matrix[batch + 1]);
    return joined(sub_shape(matrix, 0, batch),
                  is_single() ? Shape{length} : Shape{count(), length});
  }
};

/// The first version of each op has only the main diagonal.
Band band_of(const TfNode& node, int64_t index) {
  if (index >= node.input_count()) return {};
  const Ints ends = node.constant_input(index).to_ints();
  if (ends.empty() || ends.size() > 2 || ends.front() > ends.back()) {
    fail_invalid("[{}] is no range of diagonals", join(ends));
  }
  const std::string_view align =
      node.op().ends_with("V3")
          ? node.choice("align", {"RIGHT_LEFT", "LEFT_RIGHT", "LEFT_LEFT", "RIGHT_RIGHT"})
          : "LEFT_LEFT";
  return {ends.front(), ends.back(), align.starts_with("RIGHT"), align.ends_with("RIGHT")};
}

Value diagonal_length(Value matrix, Value diagonal) {
  const Value rows = size_value(matrix.graph(), matrix.dim(-2)) + minimum(diagonal, 0);
  return minimum(rows, size_value(matrix.graph(), matrix.dim(-1)) - maximum(diagonal, 0));
}

/// Where in its row each of these diagonals starts.
Value start_in_row(const Band& band, Value matrix, Value diagonal) {
  const Value length = size_value(matrix.graph(), band.row_length(matrix.dim(-2), matrix.dim(-1)));
  const Value spare = length - diagonal_length(matrix, diagonal);
  const Value upper = spare * band.upper_at_right;
  return select(diagonal >= 0, upper, spare * band.lower_at_right);
}

Value band_part(const TfNode& node) {
  Graph& graph = node.graph();
  const Value x = node.input_of_min_rank(0, 2);
  const Band band = band_of(node, 1);
  const Shape shape = band.stored_shape(x.shape());
  const Value diagonal = band.highest - along_axis(count_to(graph, band.count()), 0, 2);
  const Value place = along_axis(count_to(graph, shape.back()), 1, 2);
  const Value step = place - start_in_row(band, x, diagonal);
  const Value is_inside = (step >= 0) & (step < diagonal_length(x, diagonal));
  const Value row = select(is_inside, step - minimum(diagonal, 0), 0);
  const Value column = select(is_inside, step + maximum(diagonal, 0), 0);
  const Operand padding = node.input_count() > 2 ? Operand(node.scalar_input(2)) : 0;
  return reshape(select(is_inside, gather(x, {row, column}, -2, false), padding), shape);
}

Value with_band(Value x, Value stored, const Band& band) {
  stored = with_shape(stored, band.stored_shape(x.shape()));
  if (band.is_single()) stored = unsqueeze(stored, {-2});
  // A band beside the main diagonal may be empty though the matrix is not.
  if (band.lowest > 0 || band.highest < 0) stored = pad_axis(stored, 0, -1, 0, 1);
  const Value row = along_axis(count_to(x.graph(), x.dim(-2)), 0, 2);
  const Value column = along_axis(count_to(x.graph(), x.dim(-1)), 1, 2);
  const Value diagonal = column - row;
  const Value is_inside = (diagonal >= band.lowest) & (diagonal <= band.highest);
  const Value place = minimum(row, column) + start_in_row(band, x, diagonal);
  const Values positions = {select(is_inside, band.highest - diagonal, 0),
                            select(is_inside, place, 0)};
  return select(is_inside, gather(stored, positions, -2, false), x);
}

Value set_band(const TfNode& node) {
  return with_band(node.input_of_min_rank(0, 2), node.input(1), band_of(node, 2));
}

Value matrix_of_band(const TfNode& node) {
  const Band band = band_of(node, 1);
  const int64_t stored_axes = band.is_single() ? 1 : 2;
  const Value stored = node.input_of_min_rank(0, stored_axes);
  const bool is_plain = node.input_count() == 1;
  const Size rows = is_plain ? -1 : node.integer_input(2).signed_size();
  const Size columns = is_plain ? -1 : node.integer_input(3).signed_size();
  // A size of -1 is as small as can be, and two of them make a square.
  const Size least_rows = stored.dim(-1) - min(band.highest, 0);
  const Size least_columns = stored.dim(-1) + max(band.lowest, 0);
  const auto is_open = [](const Size& size) { return min(max(-size, 0), 1); };
  const auto settled = [&](const Size& size, const Size& least, const Size& other) {
    const Size inferred = max(least, max(least_rows, least_columns) * is_open(other));
    return max(size, 0) + is_open(size) * inferred;
  };
  const Shape shape =
      joined(sub_shape(stored.shape(), 0, stored.rank() - stored_axes),
             {settled(rows, least_rows, columns), settled(columns, least_columns, rows)});
  const Value padding = is_plain ? scalar(node.graph(), stored.dtype(), 0) : node.scalar_input(4);
  return with_band(broadcast_to(padding, shape), stored, band);
}

Value keep_band(const TfNode& node) {
  const Value x = node.input_of_min_rank(0, 2);
  const Value below = cast(node.scalar_input(1), DType::i64);
  const Value above = cast(node.scalar_input(2), DType::i64);
  const Value diagonal = diagonal_offset(x);
  return select(((below < 0) | (diagonal >= -below)) & ((above < 0) | (diagonal <= above)), x, 0);
}

Value tensor_of_diagonal(const TfNode& node) {
  const Value x = node.input_of_min_rank(0, 1);
  const Size count = element_count(x.shape());
  const Value rows = broadcast_to(reshape(x, {count}), {count, count});
  return reshape(select(equal(diagonal_offset(rows), 0), rows, 0), joined(x.shape(), x.shape()));
}

Value diagonal_of_tensor(const TfNode& node) {
  const Value x = node.input_of_min_rank(0, 2);
  const Shape half = sub_shape(x.shape(), 0, x.rank() / 2);
  const Size count = element_count(half);
  const Value flat = reshape(with_shape(x, joined(half, half)), {count * count});
  return reshape(pick(flat, 0, count_to(node.graph(), count) * size_value(node.graph(), count + 1)),
                 half);
}

}  // namespace

Rules diagonal_rules() {
  return {
      {"Diag", tensor_of_diagonal},     {"DiagPart", diagonal_of_tensor},
      {"MatrixBandPart", keep_band},    {"MatrixDiag", matrix_of_band},
      {"MatrixDiagPart", band_part},    {"MatrixDiagPartV2", band_part},
      {"MatrixDiagPartV3", band_part},  {"MatrixDiagV2", matrix_of_band},
      {"MatrixDiagV3", matrix_of_band}, {"MatrixSetDiag", set_band},
      {"MatrixSetDiagV2", set_band},    {"MatrixSetDiagV3", set_band},
  };
}

}  // namespace brz::tf
