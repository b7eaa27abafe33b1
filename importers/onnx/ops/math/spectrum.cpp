// Fourier transforms and their filters. The last axis of a signal holds a real number, or the two
// parts of a complex one.
#include "formulas/formulas.h"
#include "formulas/numbers/fourier.h"
#include "importers/onnx/rules.h"

namespace brz::onnx {
namespace {

Value as_complex(Value x) {
  const Size& parts = x.dim(-1);
  require_nonnegative(x.graph(), min(parts - 1, 2 - parts),
                      "the last axis must have size 1 (real) or 2 (complex)");
  return pad_axis(x, 0, -1, 0, 2 - parts);
}

Value spectrum_of(Value signal, bool one_sided) {
  const Value spectrum = dft(as_complex(signal), false);
  if (!one_sided) return spectrum;
  return slice_axis(spectrum, spectrum.rank() - 2, 0, one_sided_length(signal.dim(-2)));
}

int64_t signal_axis(const OnnxNode& node, int64_t rank) {
  int64_t given = node.opset() < 20 ? node.integer("axis", 1) : -2;
  if (node.has_input(2)) {
    const Ints axes = node.constant_input(2).to_ints();
    if (axes.size() != 1) fail_invalid("it takes one axis, not {}", axes.size());
    given = axes.front();
  }
  const int64_t axis = normalize_axis(given, rank);
  if (axis == rank - 1) fail_invalid("axis {} holds the parts of a number, not a signal", given);
  return axis;
}

Value fourier_transform(const OnnxNode& node) {
  const Value given = node.input_of_min_rank(0, 2);
  const int64_t axis = signal_axis(node, given.rank());
  const Value x = move_axis(given, axis, -2);
  const bool inverse = node.flag("inverse");
  const bool one_sided = node.flag("onesided");
  Size length = inverse && one_sided ? (x.dim(-2) - 1) * 2 : x.dim(-2);
  if (node.has_input(1)) length = node.integer_input(1).size();
  require_nonnegative(node.graph(), length - 1, "the length of the transform must be at least 1");
  if (!inverse) return move_axis(spectrum_of(with_length(x, length), one_sided), -2, axis);
  return move_axis(one_sided ? real_signal_of(as_complex(x), length)
                             : dft(as_complex(with_length(x, length)), true),
                   -2, axis);
}

Value short_time_fourier_transform(const OnnxNode& node) {
  Graph& graph = node.graph();
  // PyTorch exports a real signal without its last axis.
  const Value signal =
      node.input(0).rank() == 2 ? unsqueeze(node.input(0), {2}) : node.input_of_rank(0, 3);
  const Size step = node.integer_input(1).size();
  Size length = node.has_input(2) ? node.input_of_rank(2, 1).dim(0) : signal.dim(1);
  if (node.has_input(3)) length = node.integer_input(3).size();
  require_nonnegative(graph, step - 1, "frame_step must be at least 1");
  require_nonnegative(graph, length - 1, "the length of a frame must be at least 1");
  require_nonnegative(graph, signal.dim(1) - length, "the signal is shorter than a frame");

  // The bounds keep the size defined until the requirements above have been checked.
  const Size count = floor_div(max(signal.dim(1) - length, 0), max(step, 1)) + 1;
  const Value starts = unsqueeze(count_to(graph, count), {1}) * size_value(graph, step);
  Value frames = widen(pick(signal, 1, starts + count_to(graph, length)));
  if (node.has_input(2))
    frames = frames * unsqueeze(widen(with_shape(node.input(2), {length})), {1});
  return cast(spectrum_of(frames, node.flag("onesided", true)), signal.dtype());
}

/// Triangles whose corners are evenly spaced in mels, and then rounded down to whole bins.
Value mel_weight_matrix(const OnnxNode& node) {
  Graph& graph = node.graph();
  const Size bands = node.integer_input(0).size();
  const Size length = node.integer_input(1).size();
  const auto number = [&](int64_t index) { return cast(node.scalar_input(index), DType::f64); };
  const Value rate = number(2);
  check((rate > 0) & (number(3) >= 0) & (number(3) <= number(4)),
        "sample_rate must be positive, and 0 <= lower_edge_hertz <= upper_edge_hertz");

  // The mel scale's constant factor cancels. Growing from the lower edge keeps that edge exact.
  constexpr double kKneeHertz = 700;
  const Value step = log((number(4) + kKneeHertz) / (number(3) + kKneeHertz)) /
                     size_as(graph, bands + 2, DType::f64);
  const auto corner = [&](int64_t offset) {
    const Value growth = expm1((iota(graph, {DType::f64, {bands}}, 0) + offset) * step);
    const Value hertz = number(3) + (number(3) + kKneeHertz) * growth;
    return floor(hertz * size_as(graph, length + 1, DType::f64) / rate);
  };
  const Value left = corner(0);
  const Value center = corner(1);
  const Value right = corner(2);
  const Value bin = iota(graph, {DType::f64, {one_sided_length(length), 1}}, 0);
  const Value slope = select(bin < center, (bin - left) / maximum(center - left, 1),
                             (right - bin) / maximum(right - center, 1));
  return cast(select(equal(bin, center), 1, maximum(slope, 0)),
              node.dtype("output_datatype", DType::f32));
}

}  // namespace

Rules spectrum_rules() {
  return {
      {"DFT", fourier_transform},
      {"MelWeightMatrix", mel_weight_matrix},
      {"STFT", short_time_fourier_transform},
  };
}

}  // namespace brz::onnx
