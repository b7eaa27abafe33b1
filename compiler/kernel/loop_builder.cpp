#include "compiler/kernel/loop_builder.h"

#include <algorithm>
#include <bit>
#include <numeric>
#include <span>
#include <unordered_set>

#include "support/error.h"

namespace brz::kir {
namespace {

std::vector<Id> ids_of(const Values& values) {
  std::vector<Id> ids;
  ids.reserve(values.size());
  for (const Value value : values) ids.push_back(value.id);
  return ids;
}

std::vector<Type> types_of(const Values& values) {
  std::vector<Type> types;
  types.reserve(values.size());
  for (const Value value : values) types.push_back(value.type());
  return types;
}

void expect_same_types(const Values& a, const Values& b) {
  if (types_of(a) != types_of(b)) fail_internal("a block of the loop IR yields the wrong types");
}

void renumber(Block& block, const std::vector<Id>& ids) {
  const auto update = [&](std::vector<Id>& list) {
    for (Id& id : list) id = ids[id];
  };
  update(block.arguments);
  update(block.yields);
  for (Instruction& instruction : block.instructions) {
    update(instruction.operands);
    update(instruction.results);
    for (Block& inner : instruction.blocks) renumber(inner, ids);
  }
}

/// The operands as values of one type.
Values unify(std::initializer_list<Operand> operands, int lanes = 1) {
  Value model;
  for (const Operand& operand : operands) {
    if (!operand.value) continue;
    if (model && model.scalar() != operand.value.scalar())
      fail_internal("operands of the loop IR differ in type");
    model = operand.value;
    lanes = std::max(lanes, model.lanes());
  }
  if (!model) fail_internal("an instruction of the loop IR has only plain numbers");
  Values values;
  for (const Operand& operand : operands) values.push_back(splat(like(model, operand), lanes));
  return values;
}

bool is_comparison(Opcode opcode) {
  return (opcode >= Opcode::eq && opcode <= Opcode::le) || opcode == Opcode::unsigned_lt ||
         opcode == Opcode::unsigned_le;
}

std::optional<int64_t> fold_integers(Opcode opcode, int64_t a, int64_t b) {
  const auto left = static_cast<uint64_t>(a);
  const auto right = static_cast<uint64_t>(b);
  switch (opcode) {
    case Opcode::add: return left + right;
    case Opcode::sub: return left - right;
    case Opcode::mul: return left * right;
    case Opcode::bit_and: return left & right;
    case Opcode::bit_or: return left | right;
    case Opcode::bit_xor: return left ^ right;
    case Opcode::eq: return a == b;
    case Opcode::ne: return a != b;
    case Opcode::lt: return a < b;
    case Opcode::le: return a <= b;
    case Opcode::unsigned_div: return a >= 0 && b > 0 ? std::optional(a / b) : std::nullopt;
    case Opcode::unsigned_rem: return a >= 0 && b > 0 ? std::optional(a % b) : std::nullopt;
    default: return std::nullopt;
  }
}

/// `x op number`, where that is one of the two.
Value fold_identity(Opcode opcode, Value x, Value constant, int64_t number) {
  const int64_t ones = x.scalar() == Scalar::i1 ? 1 : -1;
  switch (opcode) {
    case Opcode::add:
    case Opcode::bit_xor: return number == 0 ? x : Value();
    case Opcode::mul: return number == 0 ? constant : (number == 1 ? x : Value());
    case Opcode::bit_and: return number == 0 ? constant : (number == ones ? x : Value());
    case Opcode::bit_or: return number == 0 ? x : (number == ones ? constant : Value());
    default: return {};
  }
}

}  // namespace

size_t Builder::KeyHash::operator()(const std::vector<int64_t>& key) const {
  size_t hash = 0;
  for (const int64_t part : key) hash = (hash * 0x100000001B3) ^ static_cast<size_t>(part);
  return hash;
}

Builder::Builder(const std::vector<Scalar>& arguments, bool is_for_gpu)
    : is_for_gpu_(is_for_gpu), scopes_(1) {
  for (const Scalar scalar : arguments) add_argument(scalar);
}

void Builder::add_argument(Scalar scalar) {
  scopes_[0].block.arguments.push_back(new_value({scalar}, 0).id);
}

Value Builder::argument(size_t index) { return {this, scopes_[0].block.arguments[index]}; }

Function Builder::finish(Value status) {
  if (status) scopes_[0].block.yields = {status.id};
  return {std::move(types_), std::move(scopes_[0].block)};
}

Value Builder::new_value(Type type, int depth) {
  types_.push_back(type);
  depths_.push_back(depth);
  return {this, static_cast<Id>(types_.size() - 1)};
}

Value Builder::integer(Scalar scalar, int64_t number) {
  const int spare = 64 - bit_width(scalar);
  number = scalar == Scalar::i1
               ? number & 1
               : static_cast<int64_t>(static_cast<uint64_t>(number) << spare) >> spare;
  const Value value = shared_value(Opcode::constant, {scalar}, {}, {number}, 0);
  known_[value.id] = number;
  return value;
}

Value Builder::real(Scalar scalar, double number) {
  if (scalar == Scalar::f32) number = static_cast<float>(number);
  return shared_value(Opcode::constant, {scalar}, {}, {std::bit_cast<int64_t>(number)}, 0);
}

Value Builder::zero(Type type) {
  return splat(is_float(type.scalar) ? real(type.scalar, 0) : integer(type.scalar, 0), type.lanes);
}

Value Builder::table(std::vector<int64_t> words) {
  return shared_value(Opcode::table, {Scalar::ptr}, {}, std::move(words), 0);
}

std::optional<int64_t> Builder::known(Value value) const {
  const auto found = known_.find(value.id);
  return found != known_.end() ? std::optional(found->second) : std::nullopt;
}

Value Builder::folded(Opcode opcode, Type type, const Values& operands) {
  if (operands.empty()) return {};
  const std::optional<int64_t> first = known(operands.front());
  const std::optional<int64_t> last = known(operands.back());
  if (opcode == Opcode::select) return first ? operands[*first != 0 ? 1 : 2] : Value();
  if (opcode == Opcode::offset) return last == 0 ? operands.front() : Value();
  if (opcode == Opcode::convert && first && !is_float(type.scalar)) {
    return splat(integer(type.scalar, *first), type.lanes);
  }
  if (operands.size() != 2) return {};
  if (first && last) {
    const std::optional<int64_t> result = fold_integers(opcode, *first, *last);
    if (result) return splat(integer(type.scalar, *result), type.lanes);
  }
  if (last)
    return fold_identity(opcode == Opcode::sub ? Opcode::add : opcode, operands[0], operands[1],
                         *last);
  return first ? fold_identity(opcode, operands[1], operands[0], *first) : Value();
}

Value Builder::shared_value(Opcode opcode, Type type, const Values& operands,
                            std::vector<int64_t> immediates, int depth) {
  std::vector<int64_t> key = {static_cast<int64_t>(opcode), static_cast<int64_t>(type.scalar),
                              type.lanes, std::ssize(operands)};
  int lowest = 0;
  for (const Value operand : operands) {
    key.push_back(operand.id);
    lowest = std::max(lowest, depth_of(operand));
  }
  if (lowest > current_depth()) fail_internal("a value of the loop IR is used outside its block");
  key.insert(key.end(), immediates.begin(), immediates.end());
  depth = std::max(depth, lowest);
  for (int at = lowest; at <= depth; ++at) {
    const auto found = scopes_[at].shared.find(key);
    if (found != scopes_[at].shared.end()) return {this, found->second};
  }
  const Value value = new_value(type, depth);
  if (opcode > Opcode::splat && type.scalar != Scalar::ptr && type.scalar != Scalar::i64)
    ++work_count_;
  scopes_[depth].shared.emplace(std::move(key), value.id);
  scopes_[depth].block.instructions.push_back(
      {opcode, ids_of(operands), std::move(immediates), {value.id}});
  return value;
}

Value Builder::narrowed(Value whole, Scalar to, bool is_signed) {
  const Value narrow = convert(whole, to);
  narrowed_[narrow.id] = {whole, is_signed ? Opcode::convert : Opcode::unsigned_convert};
  return narrow;
}

Value Builder::pure(Opcode opcode, Type type, const Values& operands,
                    std::vector<int64_t> immediates) {
  if (const Value simpler = folded(opcode, type, operands)) return simpler;
  if (opcode == Opcode::convert || opcode == Opcode::unsigned_convert) {
    const auto found = narrowed_.find(operands[0].id);
    if (found != narrowed_.end() && found->second.second == opcode)
      return convert(found->second.first, type.scalar);
  }
  if (opcode == Opcode::to_float16) {
    const auto found = widened_.find(operands[0].id);
    if (found != widened_.end() && found->second.second == immediates[0])
      return found->second.first;
  }
  const int64_t format = opcode == Opcode::from_float16 ? immediates[0] : -1;
  const Value value = shared_value(opcode, type, operands, std::move(immediates), 0);
  if (format >= 0) widened_[value.id] = {operands[0], format};
  if (opcode == Opcode::splat) {
    if (const std::optional<int64_t> number = known(operands[0])) known_[value.id] = *number;
  }
  return value;
}

Values Builder::append(Instruction instruction, const Values& operands,
                       const std::vector<Type>& results) {
  Values values;
  for (const Type type : results) values.push_back(new_value(type, current_depth()));
  instruction.operands = ids_of(operands);
  instruction.results = ids_of(values);
  scopes_.back().block.instructions.push_back(std::move(instruction));
  return values;
}

Value Builder::read(Opcode opcode, Type type, const Values& operands, Motion motion,
                    int64_t alignment) {
  if (motion == Motion::none) return append({opcode, {}, {alignment, 0}}, operands, {type}).front();
  int depth = motion == Motion::anywhere ? 0 : current_depth();
  while (motion == Motion::out_of_loops && depth > 0 && !scopes_[depth].conditional) --depth;
  return shared_value(opcode, type, operands, {alignment, 1}, depth);
}

Value Builder::load(Type type, Value address, Motion motion, Value mask, int64_t alignment) {
  return read(Opcode::load, type, mask ? Values{address, mask} : Values{address}, motion,
              alignment);
}

Value Builder::gather(Scalar scalar, Value address, Value positions, Motion motion) {
  return read(Opcode::gather, {scalar, positions.lanes()}, {address, positions}, motion, 0);
}

void Builder::store(Value address, Value value, Value mask, int64_t alignment) {
  append({Opcode::store, {}, {alignment}},
         mask ? Values{address, value, mask} : Values{address, value}, {});
}

void Builder::scatter(Value address, Value positions, Value value, Value mask) {
  Values operands = {address, positions, value};
  if (mask) operands.push_back(mask);
  append({Opcode::scatter}, operands, {});
}

void Builder::prefetch(Value address) { append({Opcode::prefetch}, {address}, {}); }

Value Builder::stack(int64_t bytes) { return reserve(Opcode::stack, bytes); }

Value Builder::shared(int64_t bytes) { return reserve(Opcode::shared, bytes); }

Value Builder::reserve(Opcode opcode, int64_t bytes) {
  const Value address = new_value({Scalar::ptr}, 0);
  scopes_[0].block.instructions.push_back({opcode, {}, {bytes}, {address.id}});
  return address;
}

Value Builder::call(Scalar result, Value function, const Values& arguments) {
  Values operands = {function};
  operands.insert(operands.end(), arguments.begin(), arguments.end());
  return append({Opcode::call}, operands, {{result}}).front();
}

Values Builder::intrinsic(std::string name, const std::vector<Type>& results,
                          const Values& arguments) {
  return append({.opcode = Opcode::intrinsic, .name = std::move(name)}, arguments, results);
}

Values Builder::ptx(std::string instruction, const std::vector<Type>& results,
                    const Values& arguments) {
  return append({.opcode = Opcode::ptx, .name = std::move(instruction)}, arguments, results);
}

Values Builder::include(const Function& function, const Values& arguments) {
  std::vector<Id> ids;
  ids.reserve(function.types.size());
  for (const Type type : function.types) ids.push_back(new_value(type, current_depth()).id);
  for (size_t i = 0; i < arguments.size(); ++i) ids[function.body.arguments[i]] = arguments[i].id;
  Block body = function.body;
  renumber(body, ids);
  std::ranges::move(body.instructions, std::back_inserter(scopes_.back().block.instructions));
  Values yields;
  for (const Id id : body.yields) yields.push_back({this, id});
  return yields;
}

Block Builder::build_block(bool conditional, const std::vector<Type>& arguments,
                           const std::function<Values(const Values&)>& body) {
  scopes_.emplace_back().conditional = conditional;
  Values values;
  for (const Type type : arguments) values.push_back(new_value(type, current_depth()));
  const Values yields = body(values);
  Block block = std::move(scopes_.back().block);
  scopes_.pop_back();
  block.arguments = ids_of(values);
  block.yields = ids_of(yields);
  return block;
}

Values Builder::for_loop(Value begin, Value end, int64_t step, const Values& initial,
                         const std::function<Values(Value, const Values&)>& body,
                         bool never_empty) {
  if (const auto first = known(begin), limit = known(end);
      first && limit && *limit - *first <= step) {
    return *limit > *first ? body(begin, initial) : initial;
  }
  std::vector<Type> arguments = types_of(initial);
  arguments.insert(arguments.begin(), {Scalar::i64});
  Instruction loop{Opcode::for_loop, {}, {step, never_empty ? 1 : 0}};
  loop.blocks.push_back(build_block(false, arguments, [&](const Values& values) {
    Values next = body(values.front(), Values(values.begin() + 1, values.end()));
    expect_same_types(next, initial);
    return next;
  }));
  Values operands = {begin, end};
  operands.insert(operands.end(), initial.begin(), initial.end());
  return append(std::move(loop), operands, types_of(initial));
}

void Builder::for_steps(Value begin, Value end, int64_t step,
                        const std::function<void(Value)>& body, bool never_empty) {
  const auto trip = [&](Value position, const Values&) {
    body(position);
    return Values();
  };
  for_loop(begin, end, step, {}, trip, never_empty);
}

Values Builder::while_loop(Value condition, const Values& initial,
                           const std::function<Values(const Values&)>& body) {
  Values operands = {condition};
  operands.insert(operands.end(), initial.begin(), initial.end());
  Instruction loop{Opcode::while_loop};
  loop.blocks.push_back(build_block(true, types_of(initial), [&](const Values& carried) {
    Values next = body(carried);
    expect_same_types(next, operands);
    return next;
  }));
  return append(std::move(loop), operands, types_of(initial));
}

Values Builder::branch(Value condition, const std::function<Values()>& if_true,
                       const std::function<Values()>& if_false) {
  if (const std::optional<int64_t> taken = known(condition))
    return *taken != 0 ? if_true() : if_false();
  Values first;
  Instruction choice{Opcode::branch};
  choice.blocks.push_back(build_block(true, {}, [&](const Values&) { return first = if_true(); }));
  choice.blocks.push_back(build_block(true, {}, [&](const Values&) {
    // So that the second block may give a plain scalar where the first gives a vector.
    Values second = if_false();
    for (size_t i = 0; i < std::min(first.size(), second.size()); ++i)
      second[i] = splat(second[i], first[i].lanes());
    expect_same_types(first, second);
    return second;
  }));
  return append(std::move(choice), {condition}, types_of(first));
}

void Builder::interleave(int64_t count, const std::function<void(int64_t)>& piece) {
  std::vector<size_t> starts = {scopes_.back().block.instructions.size()};
  for (int64_t i = 0; i < count; ++i) {
    piece(i);
    starts.push_back(scopes_.back().block.instructions.size());
  }
  std::vector<Instruction>& all = scopes_.back().block.instructions;
  const auto written = std::span(all).subspan(starts.front());
  // A nested block uses values that are not its instruction's operands.
  if (!std::ranges::all_of(written, &std::vector<Block>::empty, &Instruction::blocks)) return;

  // A later piece may share a value with an earlier one, and then waits for it.
  std::unordered_set<Id> pending;
  for (const Instruction& each : written) pending.insert(each.results.begin(), each.results.end());
  std::vector<size_t> next(starts.begin(), starts.end() - 1);
  std::vector<Instruction> dealt;
  while (dealt.size() < written.size()) {
    for (size_t i = 0; i < next.size(); ++i) {
      if (next[i] == starts[i + 1] ||
          std::ranges::any_of(all[next[i]].operands, [&](Id id) { return pending.contains(id); })) {
        continue;
      }
      for (const Id result : all[next[i]].results) pending.erase(result);
      dealt.push_back(std::move(all[next[i]++]));
    }
  }
  std::ranges::move(dealt, written.begin());
}

void Builder::when(Value condition, const std::function<void()>& body) {
  branch(
      condition,
      [&] {
        body();
        return Values();
      },
      [] { return Values(); });
}

void Builder::return_if(Value condition, int32_t status) {
  if (known(condition) != 0)
    append({Opcode::return_if}, {condition, integer(Scalar::i32, status)}, {});
}

Value splat(Value x, int lanes) {
  if (x.lanes() == lanes) return x;
  if (x.lanes() != 1) fail_internal("vectors of {} and {} lanes meet", x.lanes(), lanes);
  return x.builder->pure(Opcode::splat, {x.scalar(), lanes}, {x});
}

Value like(Value beside, Operand number) {
  if (number.value) return number.value;
  return is_float(beside.scalar()) ? beside.builder->real(beside.scalar(), number.real)
                                   : beside.builder->integer(beside.scalar(), number.integer);
}

Value binary(Opcode opcode, Operand a, Operand b) {
  const Values operands = unify({a, b});
  const Type type = operands[0].type();
  return operands[0].builder->pure(
      opcode, is_comparison(opcode) ? Type{Scalar::i1, type.lanes} : type, operands);
}

Value unary(Opcode opcode, Value x) { return x.builder->pure(opcode, x.type(), {x}); }

Value select(Value condition, Operand if_true, Operand if_false) {
  const Values choices = unify({if_true, if_false}, condition.lanes());
  return condition.builder->pure(Opcode::select, choices[0].type(),
                                 {condition, choices[0], choices[1]});
}

Value mul_add(Operand a, Operand b, Operand c) {
  const Values operands = unify({a, b, c});
  if (!is_float(operands[0].scalar())) return (operands[0] * operands[1]) + operands[2];
  return operands[0].builder->pure(Opcode::mul_add, operands[0].type(), operands);
}

Value convert(Value x, Scalar to) {
  if (x.scalar() == Scalar::i1) return unsigned_convert(x, to);
  return x.scalar() == to ? x : x.builder->pure(Opcode::convert, {to, x.lanes()}, {x});
}

Value unsigned_convert(Value x, Scalar to) {
  return x.scalar() == to ? x : x.builder->pure(Opcode::unsigned_convert, {to, x.lanes()}, {x});
}

Value bitcast(Value x, Scalar to) {
  return x.scalar() == to ? x : x.builder->pure(Opcode::bitcast, {to, x.lanes()}, {x});
}

Value shuffle(Value x, std::vector<int64_t> lanes) {
  const Type type = {x.scalar(), static_cast<int>(lanes.size())};
  return x.builder->pure(Opcode::shuffle, type, {x}, std::move(lanes));
}

Value shuffle(Value a, Value b, std::vector<int64_t> lanes) {
  const Type type = {a.scalar(), static_cast<int>(lanes.size())};
  return a.builder->pure(Opcode::shuffle, type, {a, b}, std::move(lanes));
}

Value any(Value mask) {
  return mask.lanes() == 1 ? mask : mask.builder->pure(Opcode::any, {Scalar::i1}, {mask});
}

Value combine_lanes(Value x, const std::function<Value(Value, Value)>& combine) {
  while (x.lanes() > 1) {
    std::vector<int64_t> low(x.lanes() / 2);
    std::vector<int64_t> high(low.size());
    std::iota(low.begin(), low.end(), 0);
    std::iota(high.begin(), high.end(), std::ssize(low));
    const Value first = shuffle(x, std::move(low));
    x = combine(first, shuffle(x, std::move(high)));
  }
  return x;
}

Value sum_of_lanes(Value x) { return combine_lanes(x, std::plus()); }

Value largest_lane(Value x) {
  return combine_lanes(x, [](Value a, Value b) { return max(a, b); });
}

Value offset(Value address, Operand count, int64_t bytes_each) {
  const Value steps = count.value ? count.value : address.builder->index(count.integer);
  return address.builder->pure(Opcode::offset, {Scalar::ptr}, {address, steps}, {bytes_each});
}

}  // namespace brz::kir
