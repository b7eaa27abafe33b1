#include "tests/sim/ptx/statement.h"

namespace sim {

Statement::Statement(Kernel& kernel, Slots& slots, Target target, int line)
    : kernel_(kernel), slots_(slots), target_(target), line_(line), guard_(slots.constant(1, 1)) {
  operands.reserve(4);
  modifiers_.reserve(4);
}

void Statement::set_guard(const Operand& guard) {
  if (guard.kind != Operand::in_register || guard.bits != 1) {
    reject_line(line_, {"a guard must be a predicate"});
  }
  guard_ = guard.slot;
  guard_flip_ = guard.is_negated ? all_lanes : 0;
}

void Statement::add_modifier(std::string_view modifier) { modifiers_.push_back({modifier}); }

void Statement::finish() const {
  for (const Modifier& modifier : modifiers_) {
    if (!modifier.is_used) reject({"has the unknown modifier '", modifier.name, "'"});
  }
}

bool Statement::has(std::string_view modifier) const {
  for (const Modifier& own : modifiers_) {
    if (own.name == modifier) return true;
  }
  return false;
}

bool Statement::accept(std::string_view modifier) {
  for (Modifier& own : modifiers_) {
    if (!own.is_used && own.name == modifier) return own.is_used = true;
  }
  return false;
}

void Statement::expect(std::string_view modifier) { expect_any({modifier}); }

int Statement::accept_any(std::initializer_list<std::string_view> choices) {
  for (const std::string_view& choice : choices) {
    if (accept(choice)) return static_cast<int>(&choice - choices.begin());
  }
  return -1;
}

int Statement::expect_any(std::initializer_list<std::string_view> choices) {
  const int found = accept_any(choices);
  if (found < 0) reject({"lacks a modifier such as '", *choices.begin(), "'"});
  return found;
}

void Statement::ignore_starting_with(std::string_view prefix) {
  for (Modifier& own : modifiers_) own.is_used |= own.name.starts_with(prefix);
}

std::optional<Type> Statement::peek_type() const {
  for (const Modifier& own : modifiers_) {
    if (own.is_used) continue;
    if (const auto type = type_named(own.name)) return type;
  }
  return std::nullopt;
}

Type Statement::take_type() {
  for (Modifier& own : modifiers_) {
    if (own.is_used) continue;
    if (const auto type = type_named(own.name)) {
      own.is_used = true;
      return *type;
    }
  }
  reject({"lacks a known type"});
}

Space Statement::take_space() {
  for (Modifier& own : modifiers_) {
    if (const auto space = space_named(own.name)) {
      own.is_used = true;
      return *space;
    }
  }
  return Space::generic;
}

std::string Statement::spelling() const {
  std::string whole(opcode);
  for (const Modifier& modifier : modifiers_) whole += modifier.name;
  return whole;
}

void Statement::reject(Message reason) const {
  reject_line(line_, {"'", spelling(), "' ", text(reason)});
}

void Statement::reject_as_unknown() const {
  reject_line(line_, {"unknown instruction '", spelling(), "'"});
}

void Statement::require(int sm, int isa) const {
  if (target_.sm < sm) reject({"needs .target sm_", sm, ", not sm_", target_.sm});
  if (target_.isa < isa) reject({"needs .version ", dotted(isa), ", not ", dotted(target_.isa)});
}

void Statement::expect_operands(std::size_t count) const {
  if (operands.size() != count) reject({"takes ", count, " operands, not ", operands.size()});
}

const Operand& Statement::operand(std::size_t index) const {
  if (index >= operands.size()) reject({"has too few operands"});
  return operands[index];
}

const Operand* Statement::elements(std::size_t index, std::size_t count) const {
  const Operand& whole = operand(index);
  if (whole.kind == Operand::vector && whole.parts.size() == count) return whole.parts.data();
  if (count != 1) reject({"needs a vector of ", count, " as operand ", index + 1});
  return &whole;
}

Slot Statement::source(const Operand& operand, int bits) {
  if (operand.kind == Operand::number || operand.kind == Operand::symbol) {
    return constant(bits, operand.literal.at_width(bits));
  }
  if (operand.kind == Operand::special && bits == 16) return operand.slot;
  if (operand.kind != Operand::in_register && operand.kind != Operand::special) {
    reject({"needs a register or a number as a source"});
  }
  if (operand.bits != bits) reject({"reads ", bits, " bits from a register of ", operand.bits});
  if (!operand.is_negated) return operand.slot;
  if (bits != 1) reject({"negates what is not a predicate"});
  const Slot negated = temporary();
  map([](bool value) { return !value; }, {negated, operand.slot});
  return negated;
}

Slot Statement::destination(const Operand& operand, int bits) {
  if (operand.kind == Operand::sink) return temporary();
  if (operand.kind != Operand::in_register) reject({"needs a register as a destination"});
  if (operand.bits != bits) reject({"writes ", bits, " bits to a register of ", operand.bits});
  if (operand.slot == guard_) {  // later steps of this statement need the old value
    const Slot saved = temporary();
    const Slot guard = std::exchange(guard_, constant(1, 1));
    const Mask flip = std::exchange(guard_flip_, 0);
    copy(saved, guard, 1);
    guard_ = saved;
    guard_flip_ = flip;
  }
  return operand.slot;
}

Slot Statement::loose_source(const Operand& operand, int bits) {
  if (operand.bits <= bits) return source(operand, bits);
  if (operand.bits < 64) return source(operand, operand.bits);
  const Slot low = temporary();
  map([](u64 value) { return static_cast<u32>(value); }, {low, source(operand, 64)});
  return low;
}

Slot Statement::loose_destination(const Operand& operand, int bits) {
  const Slot slot = destination(operand, std::max(bits, operand.bits));
  return operand.bits == 64 && bits < 64 ? temporary() : slot;
}

void Statement::widen(const Operand& operand, Slot written, Type type) {
  if (operand.bits != 64 || type.bits == 64) return;
  if (type.is_signed()) {
    map([](s32 value) { return s64{value}; }, {operand.slot, written});
  } else {
    map([](u32 value) { return u64{value}; }, {operand.slot, written});
  }
}

Instruction& Statement::emit_flow(Flow flow, u32 target) {
  kernel_.has_barrier |= flow == Flow::barrier || flow == Flow::aligned_barrier;
  const Work work = is("mma") ? Work::mma : (is("fma") ? Work::fma : Work::other);
  const bool is_first = !std::exchange(has_emitted_, true);
  return kernel_.code.emplace_back(
      Instruction{.guard = guard_,
                  .guard_flip = guard_flip_,
                  .target = target,
                  .flow = flow,
                  .work = is_first ? work : Work::continued,
                  .is_plain = flow == Flow::next && guard_ == constant(1, 1),
                  .line = line_});
}

void Statement::copy(Slot to, Slot from, int bits) {
  if (bits == 1) {
    emit([=](Warp& warp, Mask lanes) { warp.set_predicate(to, warp.predicate(from), lanes); });
  } else if (bits == 64) {
    map([](u64 value) { return value; }, {to, from});
  } else {
    map([](u32 value) { return value; }, {to, from});
  }
}

void Statement::bind_operands(const int* bits, Slot* slots, std::size_t count) {
  expect_operands(count);
  for (std::size_t i = 1; i < count; ++i) slots[i] = source(i, bits[i]);
  slots[0] = destination(0, bits[0]);
}

}  // namespace sim
