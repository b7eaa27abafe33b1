// One statement of PTX, and the means to turn it into instructions.
#pragma once

#include <new>
#include <utility>

#include "tests/sim/machine/warp.h"
#include "tests/sim/ptx/declarations.h"
#include "tests/sim/ptx/slots.h"
#include "tests/sim/ptx/versions.h"

namespace sim {

struct Operand {
  enum Kind : u8 { in_register, special, number, symbol, sink, address, vector, pair };

  Kind kind = sink;
  Slot slot = 0;
  int bits = 0;
  bool is_negated = false;
  Literal literal;  // a number, a symbol's address or an address's offset
  Space space = Space::generic;
  std::vector<Operand> parts;  // of {a, b} and a|b, or the base of an address

  static Operand in_slot(Slot slot, int bits) { return {in_register, slot, bits}; }
};

template <class T>
inline constexpr int bits_of = std::is_same_v<T, bool> ? 1 : static_cast<int>(sizeof(T)) * 8;

// Applies a function of scalars to each lane. Its signature gives the types of the rows.
template <class F, class Signature = decltype(&F::operator())>
struct Lanewise;

template <class F, class R, class... A>
struct Lanewise<F, R (F::*)(A...) const> {
  using Operands = std::array<Slot, sizeof...(A) + 1>;  // the result comes first
  static constexpr int bits[] = {bits_of<R>, bits_of<A>...};

  void operator()(Warp& warp, Mask lanes) const {
    run(warp, lanes, std::index_sequence_for<A...>());
  }

  template <std::size_t... I>
  void run(Warp& warp, Mask lanes, std::index_sequence<I...> /*unused*/) const {
    over(warp, lanes, warp.row<A>(slots[I + 1])...);
  }

  void over(Warp& warp, Mask lanes, Row<A>... rows) const {
    warp.compute<R>(slots[0], lanes, [&](int lane) { return function(rows[lane]...); });
  }

  F function;
  Operands slots;
};

class Statement {
 public:
  Statement(Kernel& kernel, Slots& slots, Target target, int line);

  std::string_view opcode;
  std::vector<Operand> operands;

  void set_guard(const Operand& guard);
  void add_modifier(std::string_view modifier);
  // Rejects the statement if a modifier was not used.
  void finish() const;

  bool is(std::string_view name) const { return opcode == name; }
  bool has(std::string_view modifier) const;
  bool accept(std::string_view modifier);
  void expect(std::string_view modifier);
  // The position of the one that was there, or -1.
  int accept_any(std::initializer_list<std::string_view> choices);
  int expect_any(std::initializer_list<std::string_view> choices);
  void ignore_starting_with(std::string_view prefix);
  std::optional<Type> peek_type() const;
  Type take_type();
  Space take_space();

  [[noreturn]] void reject(Message reason) const;
  [[noreturn]] void reject_as_unknown() const;
  void require(int sm, int isa) const;
  void expect_operands(std::size_t count) const;

  Slot source(const Operand& operand, int bits);
  Slot destination(const Operand& operand, int bits);
  Slot source(std::size_t index, int bits) { return source(operand(index), bits); }
  Slot destination(std::size_t index, int bits) { return destination(operand(index), bits); }
  const Operand& operand(std::size_t index) const;
  // The parts of {a, b, ...}, or the operand itself if the count is one.
  const Operand* elements(std::size_t index, std::size_t count) const;

  // For ld, st and cvt, whose registers may be wider than their type. Results narrower than 32
  // bits must be written extended to 32, and reach a 64-bit register through `widen`.
  Slot loose_source(const Operand& operand, int bits);
  Slot loose_destination(const Operand& operand, int bits);
  void widen(const Operand& operand, Slot written, Type type);

  Slot constant(int bits, u64 value) { return slots_.constant(bits, value); }
  Slot temporary() { return slots_.temporary(temporaries_++); }
  Slot carry() { return slots_.carry(); }

  Instruction& emit_flow(Flow flow, u32 target = 0);

  // Emits action(warp, lanes).
  template <class Action>
  void emit(const Action& action, Flow flow = Flow::next, u32 target = 0) {
    static_assert(sizeof action <= sizeof Instruction::closure);
    static_assert(std::is_trivially_copy_constructible_v<Action>);
    Instruction& instruction = emit_flow(flow, target);
    new (instruction.closure) Action(action);
    instruction.run = [](const Instruction& self, Warp& warp, Mask lanes) {
      (*reinterpret_cast<const Action*>(self.closure))(warp, lanes);
    };
  }

  // Emits slots[0] = function(slots[1], ...).
  template <class F>
  void map(F function, const typename Lanewise<F>::Operands& slots) {
    emit(Lanewise<F>{function, slots});
  }

  // The same, on the statement's own operands.
  template <class F>
  void map(F function) {
    typename Lanewise<F>::Operands slots;
    bind_operands(Lanewise<F>::bits, slots.data(), slots.size());
    map(function, slots);
  }

  void copy(Slot to, Slot from, int bits);

 private:
  struct Modifier {
    std::string_view name;
    bool is_used = false;
  };

  void bind_operands(const int* bits, Slot* slots, std::size_t count);
  std::string spelling() const;

  Kernel& kernel_;
  Slots& slots_;
  Target target_;
  int line_;
  Slot guard_;
  Mask guard_flip_ = 0;
  std::vector<Modifier> modifiers_;
  std::size_t temporaries_ = 0;
  bool has_emitted_ = false;
};

}  // namespace sim
