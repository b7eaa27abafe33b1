#include <cmath>

#include "ir/analysis/contents.h"
#include "ir/builder.h"
#include "passes/cleanup/simplify_rules.h"

namespace brz {
namespace {

/// Whether `x op number` is `x`. Adding +0 is not: it turns -0 into +0.
bool is_right_identity(Op op, DType dtype, double number) {
  switch (op) {
    case Op::add: return number == 0 && (!is_float(dtype) || std::signbit(number));
    case Op::sub: return number == 0 && !std::signbit(number);
    case Op::mul:
    case Op::div:
    case Op::pow: return number == 1;
    case Op::bit_and: return dtype == DType::boolean && number == 1;
    case Op::bit_or:
    case Op::bit_xor:
    case Op::shl:
    case Op::shr: return number == 0;
    case Op::min: return std::isinf(number) && number > 0;
    case Op::max: return std::isinf(number) && number < 0;
    default: return false;
  }
}

bool has_exact_reciprocal(DType dtype, double number) {
  constexpr int kSafeExponent = 13;  // within the normal range of every float type
  int exponent = 0;
  return is_float(dtype) && std::abs(std::frexp(number, &exponent)) == 0.5 &&
         std::abs(exponent) <= kSafeExponent;
}

Value with_constant(Op op, Value x, double number) {
  if (is_right_identity(op, x.dtype(), number)) return x;
  if (op == Op::mul && number == 0 && is_integer(x.dtype())) return full(x.graph(), x.type(), 0);
  if (op == Op::div && has_exact_reciprocal(x.dtype(), number)) return x * (1 / number);
  if (op == Op::pow && number == 2) return x * x;
  if (op == Op::pow && number == 3 && accumulator_dtype(x.dtype()) == x.dtype()) return x * x * x;
  return {};
}

/// Whether `wide` holds every value of `narrow`.
bool widens(DType narrow, DType wide) {
  if (narrow == DType::boolean) return true;
  if (byte_width(wide) <= byte_width(narrow)) return false;
  return is_float(wide) || (is_integer(narrow) && (is_signed(wide) || is_unsigned(narrow)));
}

Value simplify_cast(Value x, DType dtype) {
  if (x.dtype() == dtype) return x;
  if (x.op() != Op::cast) return {};
  const Value source = x.node->operands.front();
  if (!widens(source.dtype(), x.dtype())) return {};
  // An integer that passed through a float saturates, where a direct cast would wrap.
  if (is_integer(source.dtype()) && is_float(x.dtype()) && dtype != source.dtype()) return {};
  return cast(source, dtype);
}

/// Computes on the operands of broadcasts, where there are fewer elements.
Value before_broadcast(const Node& node) {
  Values sources;
  Shape shape;
  for (const Value operand : node.operands) {
    if (operand.op() != Op::broadcast) return {};
    sources.push_back(operand.node->operands.front());
    shape = broadcast_shapes(shape, sources.back().shape());
  }
  if (element_count(shape) == element_count(node.type().shape)) return {};
  // It would spell out again what `name_long_sizes` has named, and is unlikely to be smaller.
  for (int64_t back = 1; back <= std::ssize(shape); ++back) {
    const Atom* size = shape[shape.size() - back].as_atom();
    const bool is_named = node.result().dim(-back).as_symbol() != nullptr;
    if (is_named && size != nullptr && size->kind == Atom::Kind::broadcast) return {};
  }
  return broadcast_to(rebuild_elementwise(node, sources), node.type().shape);
}

Value by_algebra(const Node& node) {
  const Value first = node.operands.front();
  if (node.op == Op::cast) return simplify_cast(first, node.type().dtype);
  if (node.op == Op::bitcast) return first.dtype() == node.type().dtype ? first : Value();
  if (node.op == Op::neg || node.op == Op::bit_not) {
    return first.op() == node.op ? first.node->operands.front() : Value();
  }
  if (node.op == Op::select) {
    if (const auto condition = splat_number(first)) return node.operands[*condition != 0 ? 1 : 2];
    return node.operands[1] == node.operands[2] ? node.operands[1] : Value();
  }
  if (node.operands.size() != 2) return {};
  if (const auto number = splat_number(node.operands[1]))
    return with_constant(node.op, first, *number);
  if (const auto number = splat_number(first); number && has_trait(node.op, Trait::commutative)) {
    return with_constant(node.op, node.operands[1], *number);
  }
  return {};
}

}  // namespace

Value rebuild_elementwise(const Node& node, const Values& operands) {
  switch (node.op) {
    case Op::cast: return cast(operands[0], node.type().dtype);
    case Op::bitcast: return bitcast(operands[0], node.type().dtype);
    case Op::select: return select(operands[0], operands[1], operands[2]);
    default:
      return operands.size() == 1 ? apply(node.op, operands[0])
                                  : apply(node.op, operands[0], operands[1]);
  }
}

Value simplify_elementwise(const Node& node) {
  const Value simpler = by_algebra(node);
  return simpler ? simpler : before_broadcast(node);
}

}  // namespace brz
