#include "interpreter/kernels/kernels.h"

#include <algorithm>

#include "interpreter/kernels/opaque/images/image_decode.h"
#include "interpreter/kernels/opaque/texts/strings.h"
#include "interpreter/kernels/scalar/cast.h"
#include "ir/narrow.h"

namespace brz::kernels {
namespace {

Tensor bitcast(const Call& call) {
  const Tensor& x = call.operand(0);
  const int bits = significant_bits(call.result_dtype());
  if (bits >= significant_bits(x.dtype()))
    return Tensor::borrow(call.result_dtype(), x.dims(), x.data(), x.owner());
  Tensor result = call.allocate_result();
  const auto mask = static_cast<std::byte>((1 << bits) - 1);
  std::transform(x.data(), x.data() + x.count(), result.data(),
                 [&](std::byte code) { return code & mask; });
  return result;
}

Tensor check(const Call& call) {
  if (call.operand(0).int_at(0) == 0) fail_invalid("{}", message_of_check(call));
  return call.operand(0);
}

Tensor bind_size(const Call& call) {
  const int64_t size = call.operand(0).int_at(0);
  const std::string& symbol = call.node.defines.front();
  if (size < 0) fail_invalid("the size {} is {}, but a size cannot be negative", symbol, size);
  if (size > kMaxSymbolValue) {
    fail_invalid("the size {} is {}, but a size is at most {}", symbol, size, kMaxSymbolValue);
  }
  call.sizes.set(symbol, size);
  return {};
}

Tensor only_result(const Call& call) {
  const Op op = call.node.op;
  switch (op) {
    case Op::select: return select(call);
    case Op::cast: return convert(call.operand(0), call.result_dtype(), call.context);
    case Op::bitcast: return bitcast(call);
    case Op::constant: return call.node.tensor();
    case Op::iota: return iota(call);
    case Op::sizes: return sizes(call);
    case Op::reshape: return call.operand(0).reshaped(call.result_dims());
    case Op::transpose: return transpose(call);
    case Op::broadcast: return broadcast(call);
    case Op::slice: return slice(call);
    case Op::pad: return pad(call);
    case Op::concat: return concat(call);
    case Op::without_room: return without_room(call);
    case Op::gather: return gather(call);
    case Op::scatter: return scatter(call);
    case Op::reduce: return reduce(call);
    case Op::arg_reduce: return arg_reduce(call);
    case Op::reduce_window: return reduce_window(call);
    case Op::scan: return scan(call);
    case Op::dot: return dot(call);
    case Op::conv: return conv(call);
    case Op::check: return check(call);
    case Op::bind_size: return bind_size(call);
    case Op::nonzero: return nonzero(call);
    case Op::non_max_suppression: return non_max_suppression(call);
    case Op::dft: return dft(call);
    case Op::det: return det(call);
    case Op::image_decode: return image_decode(call);
    case Op::string_constant: return string_constant(call);
    case Op::string_concat: return string_concat(call);
    case Op::string_normalize: return string_normalize(call);
    case Op::string_lookup: return string_lookup(call);
    case Op::string_match: return string_match(call);
    case Op::string_cast: return string_cast(call);
    case Op::string_from_bytes: return string_from_bytes(call);
    case Op::string_map: return string_map(call);
    case Op::string_replace: return string_replace(call);
    case Op::string_hash: return string_hash(call);
    case Op::string_join: return string_join(call);
    case Op::string_format: return string_format(call);
    case Op::string_print: return string_print(call);
    case Op::transfer:
    case Op::copy: return call.operand(0);
    default: break;
  }
  if (!has_trait(op, Trait::elementwise)) fail_internal("the op has no kernel");
  return call.operands.size() == 1 ? unary(call) : binary(call);
}

}  // namespace

bool reads_elements(Op op) {
  return op != Op::reshape && op != Op::bitcast && op != Op::copy &&
         !has_trait(op, Trait::hands_over);
}

Results run(const Call& call) {
  try {
    switch (call.node.op) {
      case Op::with_room: return with_room(call);
      case Op::host_call: return host_call(call);
      case Op::top_k: return top_k(call);
      case Op::unique: return unique(call);
      case Op::string_split: return string_split(call);
      case Op::string_tokenize: return string_tokenize(call);
      case Op::string_bytes: return string_bytes(call);
      case Op::string_features: return string_features(call);
      default: return {only_result(call), {}};
    }
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::interrupted) throw;
    throw error.within(describe(call.node));
  }
}

}  // namespace brz::kernels
