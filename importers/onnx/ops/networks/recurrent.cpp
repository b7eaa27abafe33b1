// Recurrent layers. The products with the inputs are done for all steps at once, before the loop.
#include <algorithm>
#include <cctype>
#include <functional>
#include <span>
#include <string>

#include "formulas/formulas.h"
#include "formulas/loops.h"
#include "formulas/numbers/elementary.h"
#include "formulas/positions.h"
#include "importers/onnx/ops/math/quantization.h"
#include "importers/onnx/rules.h"

namespace brz::onnx {
namespace {

using Activation = std::function<Value(Value)>;

/// Hands out an attribute's numbers in turn, to the activations that take one.
class Coefficients {
 public:
  Coefficients(const OnnxNode& node, std::string_view name)
      : values_(node.has(name) ? node.reals(name) : std::vector<float>()) {}
  float next(float fallback) { return used_ < values_.size() ? values_[used_++] : fallback; }

 private:
  std::vector<float> values_;
  size_t used_ = 0;
};

Activation activation_named(std::string name, Coefficients& alphas, Coefficients& betas) {
  for (char& c : name) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  if (name == "sigmoid") return [](Value x) { return logistic(x); };
  if (name == "tanh") return [](Value x) { return tanh(x); };
  if (name == "relu") return [](Value x) { return maximum(x, 0); };
  if (name == "softsign") return softsign;
  if (name == "softplus") return softplus;
  if (name == "affine")
    return [a = alphas.next(1), b = betas.next(0)](Value x) { return x * a + b; };
  if (name == "leakyrelu") return [a = alphas.next(0.01F)](Value x) { return leaky_relu(x, a); };
  if (name == "thresholdedrelu")
    return [a = alphas.next(1)](Value x) { return select(x > a, x, 0); };
  if (name == "elu") return [a = alphas.next(1)](Value x) { return elu(x, a); };
  if (name == "scaledtanh")
    return [a = alphas.next(1), b = betas.next(1)](Value x) { return tanh(x * b) * a; };
  if (name == "hardsigmoid") {
    return
        [a = alphas.next(0.2F), b = betas.next(0.5F)](Value x) { return clamp(x * a + b, 0, 1); };
  }
  fail_invalid("'{}' is not an activation", name);
}

/// The activations of all directions, one direction after the other.
std::vector<Activation> activations_of(const OnnxNode& node, const Names& defaults,
                                       int64_t directions) {
  const AttributeProto* given = node.find_attribute("activations");
  const Names& names = given != nullptr && !given->strings.empty() ? given->strings : defaults;
  Coefficients alphas(node, "activation_alpha");
  Coefficients betas(node, "activation_beta");
  std::vector<Activation> activations;
  for (size_t i = 0; i < defaults.size() * directions; ++i) {
    activations.push_back(activation_named(std::string(names[i % names.size()]), alphas, betas));
  }
  return activations;
}

/// `x` times a matrix. With a scale, that holds integers, and `x` is rounded to 8 bits too.
Value product(Value x, Value matrix, Value scale) {
  if (!scale) return dot(x, matrix);
  const Steps left = dynamically_centered(x);
  return cast(dot(left.steps, matrix), x.dtype()) * (left.scale * scale);
}

/// One direction's `[rows, columns]` of DynamicQuantizeLSTM's input 1 or 2. A scale and a zero
/// point are for each direction, or for each of its columns.
Steps quantized_matrix(const OnnxNode& node, int64_t index, int64_t direction, const Shape& shape) {
  const Value bytes = with_shape(take(node.input_of_rank(index, 3), 0, direction), shape);
  const auto parameter = [&](int64_t at) {
    const Value own = take(node.input_of_min_rank(at, 1), 0, direction);
    return own.rank() == 0 ? own : with_shape(own, {shape[1]});
  };
  const int64_t scale = 6 + (2 * index);
  check_zero_point_type(node, index, scale + 1);
  return {cast(bytes, DType::i32) - cast(parameter(scale + 1), DType::i32),
          widen(parameter(scale))};
}

/// The weights of one direction, or of both along a first axis. Those of all gates lie side by side
/// on the last axis.
struct Cell {
  const OnnxNode& node;
  Size hidden;
  const Activation* activations;
  Value recurrence;        // [hidden, gates * hidden]
  Value recurrence_scale;  // null unless that holds integers
  Value recurrence_bias;   // null if it is part of the projected inputs
  Value peepholes;         // null if there are none

  Value gate(Value all, int64_t first, int64_t count = 1) const {
    return slice_axis(all, -1, hidden * first, hidden * count);
  }
  Value activate(int index, Value x) const {
    return activations[index](node.has("clip") ? clamp(x, -node.real("clip"), node.real("clip"))
                                               : x);
  }
};

/// Gives the next states, of which the first is the output, from one step's projected inputs.
using Step = Values (*)(const Cell& cell, Value projected, const Values& states);

Values simple_step(const Cell& cell, Value projected, const Values& states) {
  return {cell.activate(0, projected + dot(states[0], cell.recurrence))};
}

Values gru_step(const Cell& cell, Value projected, const Values& states) {
  const Value state = states[0];
  const bool resets_last = cell.node.flag("linear_before_reset");
  Value recurrent = dot(state, resets_last ? cell.recurrence : cell.gate(cell.recurrence, 0, 2));
  if (cell.recurrence_bias) recurrent = recurrent + cell.recurrence_bias;
  const Value update = cell.activate(0, cell.gate(projected, 0) + cell.gate(recurrent, 0));
  const Value reset = cell.activate(0, cell.gate(projected, 1) + cell.gate(recurrent, 1));
  const Value memory = resets_last ? reset * cell.gate(recurrent, 2)
                                   : dot(reset * state, cell.gate(cell.recurrence, 2));
  const Value candidate = cell.activate(1, cell.gate(projected, 2) + memory);
  return {(1 - update) * candidate + update * state};
}

Values lstm_step(const Cell& cell, Value projected, const Values& states) {
  const Value sums = projected + product(states[0], cell.recurrence, cell.recurrence_scale);
  const auto peeping = [&](int64_t index, Value memory) {
    const Value sum = cell.gate(sums, index);
    return cell.activate(0, cell.peepholes ? sum + cell.gate(cell.peepholes, index) * memory : sum);
  };
  const Value input = peeping(0, states[1]);
  const Value forget = cell.node.flag("input_forget") ? 1 - input : peeping(2, states[1]);
  const Value memory = forget * states[1] + input * cell.activate(1, cell.gate(sums, 3));
  return {peeping(1, memory) * cell.activations[2](memory), memory};
}

struct Layer {
  Step step;
  int64_t gates;
  int64_t states;
  Names activations;
  bool is_quantized = false;
};

/// The directions that share a loop. With two, each of their tensors has a first axis for them, so
/// that one product makes a step of both.
struct Directions {
  int64_t first;
  int64_t count;
  bool ends_backward;  // whether the last of them runs against time

  Shape before(const Shape& shape) const { return count == 1 ? shape : joined({count}, shape); }
};

Value lengths_of(const OnnxNode& node, Value x) {
  return cast(with_shape(node.input(4), {x.dim(1)}), DType::i64);
}

/// Gives the last states, `[directions, batch, hidden]`, and then the outputs of all steps, with
/// an axis for those in front. `x` is `[steps, batch, inputs]`.
Values run_directions(const OnnxNode& node, const Layer& layer, Value x, const Directions& which,
                      const Activation* activations) {
  Graph& graph = node.graph();
  const auto own = [&](int64_t index, int64_t rank, int64_t axis = 0) {
    const Value all = node.input_of_rank(index, rank);
    return widen(which.count == 1 ? take(all, axis, which.first)
                                  : move_axis(slice_axis(all, axis, 0, which.count), axis, 0));
  };
  const auto as_rows = [&](Value vectors) { return unsqueeze(vectors, {-2}); };
  const Size& steps = x.dim(0);
  const Size hidden = node.input_of_rank(2, 3).dim(layer.is_quantized ? 1 : 2);
  const Size width = hidden * layer.gates;
  Cell cell{node, hidden, activations};
  if (node.has_input(7)) cell.peepholes = as_rows(own(7, 2));
  Value projected;
  if (layer.is_quantized) {
    const Steps recurrence = quantized_matrix(node, 2, which.first, {hidden, width});
    cell.recurrence = recurrence.steps;
    cell.recurrence_scale = recurrence.scale;
    const Steps weights = quantized_matrix(node, 1, which.first, {x.dim(2), width});
    projected = product(x, weights.steps, weights.scale);
  } else {
    cell.recurrence = move_axis(with_shape(own(2, 3), which.before({width, hidden})), -1, -2);
    const Value weights = with_shape(own(1, 3), which.before({width, x.dim(2)}));
    projected = dot(x, transpose(reshape(weights, {width * which.count, x.dim(2)}), {1, 0}));
  }
  if (node.has_input(3)) {
    const Value biases = reshape(own(3, 2), which.before({2, width}));
    const auto bias = [&](int64_t number) { return slice_axis(biases, -2, number, 1); };
    if (node.flag("linear_before_reset")) cell.recurrence_bias = bias(1);
    projected = projected + flattened(cell.recurrence_bias ? bias(0) : bias(0) + bias(1));
  }
  if (which.count == 2)
    projected = move_axis(reshape(projected, {steps, x.dim(1), 2, width}), 2, 1);

  const Type state = {x.dtype(), which.before({x.dim(1), hidden})};
  Values initial;
  for (int64_t index = 5; index < 5 + layer.states; ++index) {
    initial.push_back(node.has_input(index)
                          ? with_shape(own(index, 3, node.flag("layout") ? 1 : 0), state.shape)
                          : full(graph, state, 0));
  }
  const Value lengths = node.has_input(4) ? unsqueeze(lengths_of(node, x), {1}) : Value();

  const auto trip = [&](Value number, const Values& states) {
    Value time = which.ends_backward ? size_value(graph, steps - 1) - number : number;
    Value inputs;
    if (which.count == 1) {
      inputs = pick(projected, 0, time);
    } else {
      time = select(equal(count_to(graph, 2), 0), number, time);
      inputs = gather(projected, {time, count_to(graph, 2)}, 0, false);
      time = unsqueeze(time, {1, 2});
    }
    // ONNX Runtime rounds the previous output, where there is one, and that is 0 past a row's end.
    Values seen = states;
    if (layer.is_quantized && lengths && node.has_output(0))
      seen.front() = select(time <= lengths, states.front(), 0);
    Values next = layer.step(cell, inputs, seen);
    next.push_back(next.front());
    // Past the end of its sequence, a row keeps its states and gives zeros.
    for (size_t i = 0; lengths && i < next.size(); ++i) {
      next[i] = select(time < lengths, next[i], i < states.size() ? Operand(states[i]) : 0);
    }
    return next;
  };
  Values results = counted_loop(graph, steps, initial, true, trip);
  if (which.count == 1) {
    for (Value& result : results) result = unsqueeze(result, {-3});
  }
  if (Value& outputs = results.back(); which.ends_backward) {
    const Value backward = reverse(slice_axis(outputs, 1, which.count - 1, 1), 0);
    outputs = which.count == 1 ? backward : concat({slice_axis(outputs, 1, 0, 1), backward}, 1);
  }
  return results;
}

/// Like `run_directions`, for one direction of a quantized layer whose rows have lengths. Numbers
/// that are rounded together share a scale, so they must be the same ones as in ONNX Runtime: the
/// steps up to the longest row's end, and the states of rows that all start in the first trip.
Values run_quantized_rows(const OnnxNode& node, const Layer& layer, Value x,
                          const Directions& which, const Activation* activations) {
  const Value lengths = lengths_of(node, x);
  const auto turned = [&](Value rows) {
    return which.ends_backward ? reverse_sequences(rows, lengths, 0) : rows;
  };
  const Value used = select(index_along(x, 0) < reduce(lengths, Op::max, {0}), turned(x), 0);
  Values results = run_directions(node, layer, used, {which.first, 1, false}, activations);
  results.back() = unsqueeze(turned(squeeze(results.back(), {1})), {1});
  return results;
}

/// Whether the two directions of a layer have the same activations.
bool directions_are_alike(const OnnxNode& node, const Layer& layer) {
  if (node.has("activation_alpha") || node.has("activation_beta")) return false;
  const AttributeProto* given = node.find_attribute("activations");
  if (given == nullptr) return true;
  const Names& names = given->strings;
  const size_t count = layer.activations.size();
  return names.size() == 2 * count &&
         std::ranges::equal(std::span(names).first(count), std::span(names).last(count));
}

Values recurrent_layer(const OnnxNode& node, const Layer& layer) {
  const bool batch_first = node.flag("layout");
  const Value x = move_axis(widen(node.input_of_rank(0, 3)), batch_first ? 1 : 0, 0);
  const std::string_view direction =
      node.choice("direction", {"forward", "reverse", "bidirectional"});
  const int64_t directions = direction == "bidirectional" ? 2 : 1;
  const std::vector<Activation> activations = activations_of(node, layer.activations, directions);
  const bool shares_loop =
      !layer.is_quantized && directions_are_alike(node, layer) && x.dim(0) != 0;
  const int64_t together = shares_loop ? directions : 1;
  const auto run = layer.is_quantized && node.has_input(4) ? run_quantized_rows : run_directions;

  std::vector<Values> parts(1 + layer.states);
  for (int64_t i = 0; i < directions; i += together) {
    const Directions which{i, together, i + together == 2 || direction == "reverse"};
    const Values results = run(node, layer, x, which, &activations[i * layer.activations.size()]);
    parts[0].push_back(results.back());
    for (int64_t j = 0; j < layer.states; ++j) parts[1 + j].push_back(results[j]);
  }
  Values outputs;
  for (const Values& per_direction : parts) {
    const Value output = cast(concat(per_direction, -3), node.input(0).dtype());
    outputs.push_back(batch_first ? move_axis(output, -2, 0) : output);
  }
  return outputs;
}

Values simple_rnn(const OnnxNode& node) {
  return recurrent_layer(node, {simple_step, 1, 1, {"Tanh"}});
}
Values gru(const OnnxNode& node) {
  return recurrent_layer(node, {gru_step, 3, 1, {"Sigmoid", "Tanh"}});
}
Values lstm(const OnnxNode& node) {
  return recurrent_layer(node, {lstm_step, 4, 2, {"Sigmoid", "Tanh", "Tanh"}});
}
Values quantized_lstm(const OnnxNode& node) {
  return recurrent_layer(node, {lstm_step, 4, 2, {"Sigmoid", "Tanh", "Tanh"}, true});
}

}  // namespace

Rules recurrent_rules() {
  return {
      {"GRU", gru},
      {"LSTM", lstm},
      {"RNN", simple_rnn},
      {"com.microsoft.DynamicQuantizeLSTM", quantized_lstm},
  };
}

}  // namespace brz::onnx
