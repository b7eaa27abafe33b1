#include "tests/sim/instructions/instructions.h"

namespace sim {
namespace {

bool decode_arithmetic(Statement& s) {
  const std::optional<Type> type = s.peek_type();
  if (!type) return false;
  if (!type->is_float()) return decode_integer(s) || decode_bits(s);
  if (type->is_half()) return decode_half(s);
  if (type->kind != Kind::ieee) return false;
  return s.has(".approx") || s.has(".full") ? decode_approximation(s) : decode_float(s);
}

}  // namespace

void decode(Statement& s) {
  const bool is_known = decode_load_or_store(s) || decode_move(s) || decode_comparison(s) ||
                        decode_conversion(s) || decode_atomic(s) || decode_synchronization(s) ||
                        decode_matrix(s) || decode_async_copy(s) || decode_arithmetic(s);
  if (!is_known) s.reject_as_unknown();
}

}  // namespace sim
