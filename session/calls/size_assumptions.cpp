#include "session/calls/size_assumptions.h"

#include <algorithm>
#include <map>

#include "ir/model/input_types.h"
#include "ir/text/text.h"

namespace brz {

std::optional<int64_t> SizeAssumptions::InputAxis::size_in(Arguments arguments) const {
  const Tensor* argument = arguments[input];
  if (argument == nullptr || argument->rank() != rank) return std::nullopt;
  return argument->dims()[axis];
}

auto SizeAssumptions::SharedName::find_difference(Arguments arguments) const
    -> std::optional<std::pair<InputAxis, InputAxis>> {
  const InputAxis* first = nullptr;
  for (const InputAxis& place : axes) {
    if (!place.size_in(arguments)) continue;
    if (first == nullptr) first = &place;
    if (place.size_in(arguments) != first->size_in(arguments)) return std::pair(*first, place);
  }
  return std::nullopt;
}

std::optional<bool> SizeAssumptions::Guard::evaluate(Arguments arguments) const {
  Bindings sizes;
  for (const auto& [symbol, place] : symbols) {
    const std::optional<int64_t> size = place.size_in(arguments);
    if (!size) return std::nullopt;
    sizes.set(symbol, *size);
  }
  return sizes.evaluate(condition) != 0;
}

void SizeAssumptions::compare_named_sizes(const Signature& signature, Arguments arguments) {
  std::map<std::string, std::vector<InputAxis>> axes_by_name;
  for (size_t input = 0; input < signature.inputs().size(); ++input) {
    if (!signature.inputs()[input].is_tensor()) continue;
    const auto& sizes = signature.inputs()[input].sizes;
    for (int64_t axis = 0; sizes && axis < std::ssize(*sizes); ++axis) {
      axes_by_name[(*sizes)[axis].name].push_back({input, axis, std::ssize(*sizes)});
    }
  }
  for (auto& [name, axes] : axes_by_name) {
    if (name.empty() || axes.size() < 2) continue;
    SharedName& shared = names_.emplace_back(SharedName{name, std::move(axes)});
    shared.differs = shared.find_difference(arguments).has_value();
  }
}

std::set<std::string> SizeAssumptions::differing_names() const {
  std::set<std::string> differing;
  for (const SharedName& shared : names_) {
    if (shared.differs) differing.insert(shared.name);
  }
  return differing;
}

std::string SizeAssumptions::describe_differences(const Signature& signature,
                                                  Arguments arguments) const {
  const auto describe = [&](const InputAxis& place) {
    return fmt::format("{} on axis {} of input '{}'", arguments[place.input]->dims()[place.axis],
                       place.axis, signature.inputs()[place.input].name);
  };
  std::string lines;
  for (const SharedName& shared : names_) {
    if (const auto difference = shared.find_difference(arguments)) {
      lines += fmt::format("\n  the size '{}' is {}, but {}", shared.name,
                           describe(difference->first), describe(difference->second));
    }
  }
  return lines;
}

std::optional<bool> SizeAssumptions::decide(const Graph& graph, const Size& condition,
                                            const Signature& signature, Arguments arguments) {
  std::vector<std::string> symbols;
  collect_symbols(condition, symbols);
  Guard guard{condition};
  for (const std::string& symbol : symbols) {
    const std::optional<SymbolSource> source = find_input_symbol(graph, symbol);
    if (!source) return std::nullopt;
    const size_t input = signature.position(graph.input_names[source->input]);
    const int64_t rank = graph.body.parameters[source->input]->type().rank();
    guard.symbols.emplace_back(symbol, InputAxis{input, source->axis, rank});
  }
  const std::optional<bool> outcome = guard.evaluate(arguments);
  if (!outcome) return std::nullopt;
  guard.outcome = *outcome;
  if (std::ranges::count(guards_, condition, &Guard::condition) == 0) {
    guards_.push_back(std::move(guard));
  }
  return outcome;
}

std::vector<std::pair<Size, bool>> SizeAssumptions::decisions() const {
  std::vector<std::pair<Size, bool>> all;
  all.reserve(guards_.size());
  for (const Guard& guard : guards_) all.emplace_back(guard.condition, guard.outcome);
  return all;
}

void SizeAssumptions::fix(const std::vector<Port>& inputs, const std::string& name, int64_t value) {
  bool is_known = false;
  for (size_t input = 0; input < inputs.size(); ++input) {
    const auto& sizes = inputs[input].sizes;
    for (int64_t axis = 0; sizes && axis < std::ssize(*sizes); ++axis) {
      if ((*sizes)[axis].name != name) continue;
      is_known = true;
      if (!inputs[input].is_tensor() || inputs[input].has_default) continue;
      guards_.push_back({Size::symbol(name) - value, {{name, {input, axis, std::ssize(*sizes)}}}});
    }
  }
  if (!is_known) fail_invalid("no input has a size named '{}'", name);
}

std::string SizeAssumptions::describe_breach(const Signature& signature,
                                             Arguments arguments) const {
  for (const Guard& guard : guards_) {
    if (guard.evaluate(arguments) == guard.outcome) continue;
    std::string text =
        fmt::format("only where {} is {}0", guard.condition, guard.outcome ? "not " : "");
    for (const auto& [symbol, place] : guard.symbols) {
      signature.require(arguments, {&place.input, 1});
      text += fmt::format("\n  {} is axis {} of {} of input '{}', which is {}", symbol, place.axis,
                          place.rank, signature.inputs()[place.input].name,
                          arguments[place.input]->type());
    }
    return text;
  }
  return "only where sizes of one name are equal" + describe_differences(signature, arguments);
}

void SizeAssumptions::encode(Encoder& out) const {
  const auto encode_axis = [&](const InputAxis& place) {
    out.count(place.input);
    out.integer(place.axis);
    out.integer(place.rank);
  };
  std::vector<SharedName> equal = names_;
  std::erase_if(equal, [](const SharedName& shared) { return shared.differs; });
  out.list(equal, [&](const SharedName& shared) {
    out.text(shared.name);
    out.list(shared.axes, encode_axis);
  });
  out.list(guards_, [&](const Guard& guard) {
    out.text(to_string(guard.condition));
    out.list(guard.symbols, [&](const auto& symbol) {
      out.text(symbol.first);
      encode_axis(symbol.second);
    });
    out.flag(guard.outcome);
  });
}

SizeAssumptions SizeAssumptions::decode(Decoder& in, size_t input_count) {
  const auto decode_axis = [&] {
    const InputAxis place{in.index(input_count), in.integer(), in.integer()};
    if (place.axis < 0 || place.axis >= place.rank) fail_invalid("an axis is out of range");
    return place;
  };
  SizeAssumptions assumed;
  assumed.names_ = in.list([&] { return SharedName{in.text(), in.list(decode_axis)}; });
  assumed.guards_ = in.list([&] {
    return Guard{parse_size(in.view()),
                 in.list([&] { return std::pair{in.text(), decode_axis()}; }), in.flag()};
  });
  return assumed;
}

bool SizeAssumptions::hold_for(Arguments arguments) const {
  const auto same_difference = [&](const SharedName& shared) {
    return shared.find_difference(arguments).has_value() == shared.differs;
  };
  const auto same_outcome = [&](const Guard& guard) {
    return guard.evaluate(arguments) == guard.outcome;
  };
  return std::ranges::all_of(names_, same_difference) && std::ranges::all_of(guards_, same_outcome);
}

}  // namespace brz
