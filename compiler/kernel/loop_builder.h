// Writes loop IR in the notation of C++. As it goes, the builder folds integer constants, reuses
// equal values, and puts each pure instruction in the outermost block that has its operands. So the
// code needs no optimizer, and compiling it is code generation alone.
#pragma once

#include <concepts>
#include <functional>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "compiler/kernel/loop_ir.h"

namespace brz::kir {

class Builder;

struct Value {
  Builder* builder = nullptr;
  Id id = -1;

  explicit operator bool() const { return builder != nullptr; }
  Type type() const;
  Scalar scalar() const { return type().scalar; }
  int lanes() const { return type().lanes; }
};

using Values = std::vector<Value>;

/// A value, or a number that takes the type of the values beside it. A scalar beside a vector is
/// spread over its lanes.
struct Operand {
  // NOLINTBEGIN(google-explicit-constructor)
  Operand(Value value) : value(value) {}
  Operand(std::floating_point auto number) : real(number) {}
  Operand(std::integral auto number)
      : real(static_cast<double>(number)), integer(static_cast<int64_t>(number)) {}
  // NOLINTEND(google-explicit-constructor)

  Value value;
  double real = 0;
  int64_t integer = 0;
};

/// How far a load may move, or be shared.
enum class Motion : uint8_t {
  none,          // the memory may be written
  reuse,         // it is read-only
  out_of_loops,  // and the address is valid even where a loop does not run
  anywhere,      // and even where a branch is not taken
};

class Builder {
 public:
  explicit Builder(const std::vector<Scalar>& arguments, bool is_for_gpu = false);
  Builder(const Builder&) = delete;  // values point at their builder
  Builder& operator=(const Builder&) = delete;

  bool is_for_gpu() const { return is_for_gpu_; }
  bool has_f16_conversions = false;  // whether a CPU has instructions for them
  Value argument(size_t index);
  void add_argument(Scalar scalar);
  Function finish(Value status);

  Value integer(Scalar scalar, int64_t number);
  Value index(int64_t number) { return integer(Scalar::i64, number); }
  Value real(Scalar scalar, double number);
  Value zero(Type type);
  Value iota(Type type) { return pure(Opcode::iota, type, {}); }
  Value table(std::vector<int64_t> words);
  /// The number that an integer scalar or splat is known to be, sign-extended; a bool is 0 or 1.
  std::optional<int64_t> known(Value value) const;

  /// An i32 that fits the narrower type, as that. Widening the result again takes no instruction.
  Value narrowed(Value whole, Scalar to, bool is_signed);

  /// An instruction without effects.
  Value pure(Opcode opcode, Type type, const Values& operands,
             std::vector<int64_t> immediates = {});

  Value load(Type type, Value address, Motion motion = Motion::none, Value mask = {},
             int64_t alignment = 0);
  void store(Value address, Value value, Value mask = {}, int64_t alignment = 0);
  Value gather(Scalar scalar, Value address, Value positions, Motion motion = Motion::none);
  void scatter(Value address, Value positions, Value value, Value mask = {});
  void prefetch(Value address);
  Value stack(int64_t bytes);
  Value shared(int64_t bytes);
  Value call(Scalar result, Value function, const Values& arguments);
  Values intrinsic(std::string name, const std::vector<Type>& results, const Values& arguments);
  Values ptx(std::string instruction, const std::vector<Type>& results, const Values& arguments);
  /// Copies the body of another function here, and gives what it yields.
  Values include(const Function& function, const Values& arguments);

  /// `body` maps the position and the carried values to the next ones, which must keep their types.
  Values for_loop(Value begin, Value end, int64_t step, const Values& initial,
                  const std::function<Values(Value, const Values&)>& body,
                  bool never_empty = false);
  /// Loops that carry no values. `for_each` takes steps of 1.
  void for_steps(Value begin, Value end, int64_t step, const std::function<void(Value)>& body,
                 bool never_empty = false);
  void for_each(Value begin, Value end, const std::function<void(Value)>& body) {
    for_steps(begin, end, 1, body);
  }
  /// `body` gives the next condition, and then the next values.
  Values while_loop(Value condition, const Values& initial,
                    const std::function<Values(const Values&)>& body);
  Values branch(Value condition, const std::function<Values()>& if_true,
                const std::function<Values()>& if_false);
  void when(Value condition, const std::function<void()>& body);
  /// Writes `count` pieces of code that touch no memory in common but to read it, and deals their
  /// instructions out in turn. A processor looks too little ahead to overlap long chains by itself.
  void interleave(int64_t count, const std::function<void(int64_t)>& piece);
  void return_if(Value condition, int32_t status);

  Type type_of(Id value) const { return types_[value]; }
  /// How many blocks lie around the value: the deeper, the more often it is computed.
  int depth_of(Value value) const { return depths_[value.id]; }
  /// A measure of the work so far, which leaves out constants and addresses.
  int64_t work_count() const { return work_count_; }

 private:
  struct KeyHash {
    size_t operator()(const std::vector<int64_t>& key) const;
  };

  struct Scope {
    Block block;
    std::unordered_map<std::vector<int64_t>, Id, KeyHash> shared;
    bool conditional = false;
  };

  int current_depth() const { return static_cast<int>(scopes_.size()) - 1; }
  Value new_value(Type type, int depth);
  Value shared_value(Opcode opcode, Type type, const Values& operands,
                     std::vector<int64_t> immediates, int depth);
  Value read(Opcode opcode, Type type, const Values& operands, Motion motion, int64_t alignment);
  Value reserve(Opcode opcode, int64_t bytes);
  Values append(Instruction instruction, const Values& operands, const std::vector<Type>& results);
  Block build_block(bool conditional, const std::vector<Type>& arguments,
                    const std::function<Values(const Values&)>& body);
  Value folded(Opcode opcode, Type type, const Values& operands);

  bool is_for_gpu_;
  std::vector<Scope> scopes_;
  std::vector<Type> types_;
  std::vector<int> depths_;
  std::unordered_map<Id, int64_t> known_;
  std::unordered_map<Id, std::pair<Value, int64_t>> widened_;  // the operands of `from_float16`
  std::unordered_map<Id, std::pair<Value, Opcode>> narrowed_;  // and the conversion that undoes it
  int64_t work_count_ = 0;
};

inline Type Value::type() const { return builder->type_of(id); }

/// `x` with that many lanes; it must have them already, or be a scalar.
Value splat(Value x, int lanes);
/// The number as a scalar of the type of `beside`.
Value like(Value beside, Operand number);
Value binary(Opcode opcode, Operand a, Operand b);
Value unary(Opcode opcode, Value x);

inline Value operator+(Operand a, Operand b) { return binary(Opcode::add, a, b); }
inline Value operator-(Operand a, Operand b) { return binary(Opcode::sub, a, b); }
inline Value operator*(Operand a, Operand b) { return binary(Opcode::mul, a, b); }
inline Value operator/(Operand a, Operand b) { return binary(Opcode::div, a, b); }
inline Value operator&(Value a, Operand b) { return binary(Opcode::bit_and, a, b); }
inline Value operator|(Value a, Operand b) { return binary(Opcode::bit_or, a, b); }
inline Value operator^(Value a, Operand b) { return binary(Opcode::bit_xor, a, b); }
inline Value operator<<(Operand a, Operand b) { return binary(Opcode::shl, a, b); }
/// Fills with zeros.
inline Value operator>>(Operand a, Operand b) { return binary(Opcode::shr, a, b); }
inline Value signed_shr(Value a, Operand b) { return binary(Opcode::signed_shr, a, b); }
inline Value operator<(Value a, Operand b) { return binary(Opcode::lt, a, b); }
inline Value operator<=(Value a, Operand b) { return binary(Opcode::le, a, b); }
inline Value operator>(Value a, Operand b) { return binary(Opcode::lt, b, a); }
inline Value operator>=(Value a, Operand b) { return binary(Opcode::le, b, a); }
inline Value unsigned_lt(Operand a, Operand b) { return binary(Opcode::unsigned_lt, a, b); }
inline Value equal(Value a, Operand b) { return binary(Opcode::eq, a, b); }
inline Value not_equal(Value a, Operand b) { return binary(Opcode::ne, a, b); }
inline Value is_nan(Value x) { return not_equal(x, x); }
inline Value operator~(Value x) { return x ^ -1; }
inline Value operator-(Value x) { return is_float(x.scalar()) ? unary(Opcode::neg, x) : 0 - x; }
inline Value abs(Value x) { return unary(Opcode::abs, x); }
inline Value sqrt(Value x) { return unary(Opcode::sqrt, x); }
inline Value floor(Value x) { return unary(Opcode::floor, x); }
inline Value round(Value x) { return unary(Opcode::round, x); }

Value select(Value condition, Operand if_true, Operand if_false);
Value mul_add(Operand a, Operand b, Operand c);
/// One instruction each. They give `a` if either is NaN.
inline Value min(Value a, Operand b) { return select(a > b, b, a); }
inline Value max(Value a, Operand b) { return select(a < b, b, a); }

Value convert(Value x, Scalar to);
Value unsigned_convert(Value x, Scalar to);
Value bitcast(Value x, Scalar to);
Value shuffle(Value x, std::vector<int64_t> lanes);
/// The lanes of `b` are numbered after those of `a`.
Value shuffle(Value a, Value b, std::vector<int64_t> lanes);
Value any(Value mask);
/// Combines the lanes of `x`, whose number is a power of two, in a fixed order.
Value combine_lanes(Value x, const std::function<Value(Value, Value)>& combine);
Value sum_of_lanes(Value x);
Value largest_lane(Value x);
Value offset(Value address, Operand count, int64_t bytes_each);

}  // namespace brz::kir
