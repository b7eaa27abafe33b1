#include "importers/torch/node.h"

#include <algorithm>

namespace brz::aten {
namespace {

using Kind = Argument::Kind;

}  // namespace

const Argument* AtenNode::find(Key key) const {
  for (int i = 0; i < std::ssize(call_.arguments); ++i) {
    const auto& [name, argument] = call_.arguments[i];
    if (i == key.position || (key.position < 0 && name == key.name))
      return argument.kind == Kind::none ? nullptr : &argument;
  }
  return nullptr;
}

const Argument& AtenNode::get(Key key) const {
  if (const Argument* argument = find(key)) return *argument;
  fail_unsupported("it lacks the argument {}",
                   key.position < 0 ? std::string(key.name) : std::to_string(key.position));
}

const Declared& AtenNode::declared(size_t result) const {
  if (result >= call_.results.size() || !call_.results[result])
    fail_unsupported("it has no result {}", result);
  return *call_.results[result];
}

bool AtenNode::has(Key key) const { return find(key) != nullptr; }
bool AtenNode::is_tensor(Key key) const { return has(key) && get(key).kind == Kind::value; }

Value AtenNode::input(Key key) const { return has(key) ? scope_.value_of(get(key)) : Value(); }

Value AtenNode::with_axis(Key key) const {
  const Value x = scope_.value_of(get(key));
  return x.rank() == 0 ? unsqueeze(x, {0}) : x;
}

Values AtenNode::inputs(Key key) const {
  Values values;
  for (const Argument& item : get(key).items)
    values.push_back(item.kind == Kind::none ? Value() : scope_.value_of(item));
  return values;
}

Value AtenNode::operand(Key key) const {
  if (has(key) && get(key).kind == Kind::real && is_float(working_dtype()))
    return scalar(graph(), working_dtype(), get(key).real);
  const Value x = input(key);
  if (!x) return x;
  return cast(dtype() == DType::boolean ? cast(x, DType::boolean) : x, working_dtype());
}

bool AtenNode::flag(Key key) const { return has(key) && integer(key) != 0; }

int64_t AtenNode::integer(Key key) const {
  const Argument& argument = get(key);
  if (argument.kind == Kind::flag || argument.kind == Kind::integer) return argument.integer;
  return static_size(scope_.symbols.size_of(argument), "an argument");
}

Ints AtenNode::integers(Key key) const {
  if (!has(key)) return {};
  if (get(key).kind != Kind::list) return {integer(key)};
  Ints values;
  for (const Argument& item : get(key).items) {
    values.push_back(item.kind == Kind::flag
                         ? item.integer
                         : static_size(scope_.symbols.size_of(item), "an argument"));
  }
  return values;
}

std::optional<double> AtenNode::known_real(Key key) const {
  if (!has(key)) return std::nullopt;
  const Argument& argument = get(key);
  if (argument.kind == Kind::real) return argument.real;
  if (argument.kind != Kind::integer && argument.kind != Kind::flag) return std::nullopt;
  return static_cast<double>(argument.integer);
}

double AtenNode::real(Key key) const {
  if (const std::optional<double> number = known_real(key)) return *number;
  fail_unsupported("its argument {} must be known when it is compiled", key.name);
}

std::vector<double> AtenNode::reals(Key key) const {
  std::vector<double> numbers;
  for (const Argument& item : get(key).items) {
    if (item.kind != Kind::real)
      fail_unsupported("its argument {} must be known when it is compiled", key.name);
    numbers.push_back(item.real);
  }
  return numbers;
}

std::string_view AtenNode::text(Key key) const {
  return has(key) ? std::string_view(get(key).text) : std::string_view();
}

int64_t AtenNode::axis(Key key, int64_t rank) const {
  return normalize_axis(integer(key), std::max<int64_t>(rank, 1));
}

Integer AtenNode::position(Key key) const { return scope_.symbols.integer_of(get(key)); }
Shape AtenNode::sizes(Key key) const { return scope_.symbols.shape_of(get(key).items); }

DType AtenNode::working_dtype() const {
  return dtype() == DType::boolean ? DType::u8 : accumulator_dtype(dtype());
}

Shape AtenNode::shape(size_t result) const {
  return scope_.symbols.shape_of(declared(result).shape);
}

bool AtenNode::knows_shape() const {
  return std::ranges::none_of(declared(0).shape,
                              [&](const Argument& size) { return scope_.symbols.is_new(size); });
}

bool AtenNode::wants(size_t result) const {
  return result < call_.results.size() && call_.results[result] &&
         !call_.results[result]->name.empty();
}

bool AtenNode::is_complex(Key key) const {
  return is_tensor(key) && scope_.is_complex(get(key).text);
}

bool AtenNode::has_complex_values() const {
  const auto is_complex = [&](const Argument& argument) {
    return argument.kind == Kind::value && scope_.is_complex(argument.text);
  };
  return std::ranges::any_of(call_.results,
                             [](const auto& result) { return result && result->is_complex; }) ||
         std::ranges::any_of(call_.arguments, [&](const auto& pair) {
           return is_complex(pair.second) || std::ranges::any_of(pair.second.items, is_complex);
         });
}

Value AtenNode::random_key() const {
  return brz::random_key(graph(), scope_.site.within(call_.name), std::nullopt);
}

Values AtenNode::call(Key key, const Values& operands, Value trip) const {
  const Evaluator::Checkpoint checkpoint(scope_.evaluator);
  return scope_.call(call_.graphs.at(get(key).integer), operands,
                     scope_.site.within(call_.name, trip));
}

}  // namespace brz::aten
