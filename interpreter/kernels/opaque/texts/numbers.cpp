// Casts between numbers and texts.
#include <charconv>
#include <cmath>
#include <cstring>

#include "interpreter/kernels/opaque/texts/strings.h"
#include "ir/text/names.h"

namespace brz::kernels {
namespace {

/// A float has the fewest digits that tell it from its neighbours.
std::string number_text(const Tensor& x, int64_t position) {
  if (x.dtype() == DType::u64) return std::to_string(x.elements<uint64_t>()[position]);
  if (!is_float(x.dtype())) return std::to_string(x.int_at(position));
  const double value = x.double_at(position);
  if (std::isnan(value)) return "NaN";
  if (std::isinf(value)) return value > 0 ? "INF" : "-INF";
  return x.dtype() == DType::f64 ? fmt::format("{}", value)
                                 : fmt::format("{}", static_cast<float>(value));
}

/// Nothing unless all of `text` is one number in the type's range.
template <class Number, class... Format>
std::optional<Number> parse(std::string_view text, Format... format) {
  Number value{};
  const auto [stop, error] =
      std::from_chars(text.data(), text.data() + text.size(), value, format...);
  if (error != std::errc() || stop != text.data() + text.size()) return std::nullopt;
  return value;
}

std::string_view bare_number(std::string_view text) {
  text = stripped(text);
  return text.substr(text.starts_with('+') && !text.starts_with("+-") ? 1 : 0);
}

Tensor read_number(std::string_view given, DType dtype) {
  const std::string_view text = bare_number(given);
  // By way of a double, these would round twice.
  if (is_integer(dtype)) {
    if (const auto whole = parse<int64_t>(text)) return Tensor::from_ints(dtype, {}, {*whole});
    if (const auto whole = parse<uint64_t>(text); whole && dtype == DType::u64) {
      return Tensor::from_ints(dtype, {}, {static_cast<int64_t>(*whole)});
    }
  } else if (dtype == DType::f32) {
    if (const auto real = parse<float>(text)) return Tensor::from_doubles(dtype, {}, {*real});
  }
  if (const auto real = parse<double>(text)) return Tensor::from_doubles(dtype, {}, {*real});
  const auto extreme = parse<long double>(text);
  if (!extreme) fail_invalid("{} is not a number", quote(given));
  return Tensor::from_doubles(dtype, {}, {static_cast<double>(*extreme)});
}

/// An integer must be whole and in range. A float may be hexadecimal, as in C.
Tensor read_strictly(std::string_view given, DType dtype) {
  const std::string_view text = bare_number(given);
  if (is_integer(dtype)) {
    return with_type(dtype, [&]<class T>(T) {
      const std::optional<T> whole = parse<T>(text);
      if (!whole) fail_invalid("{} is not a number of the type {}", quote(given), dtype);
      return Tensor::from_ints(dtype, {}, {static_cast<int64_t>(*whole)});
    });
  }
  const std::string_view digits = text.substr(text.starts_with('-') ? 1 : 0);
  if (digits.starts_with("0x") || digits.starts_with("0X")) {
    if (const auto real = parse<double>(digits.substr(2), std::chars_format::hex))
      return Tensor::from_doubles(dtype, {}, {text.starts_with('-') ? -*real : *real});
  }
  return read_number(given, dtype);
}

}  // namespace

Tensor string_cast(const Call& call) {
  const Tensor& x = call.operand(0);
  if (x.dtype() != DType::string) {
    return make_texts(call, [&](int64_t i) { return number_text(x, i); });
  }
  Tensor result = call.allocate_result();
  const int64_t width = byte_width(result.dtype());
  const auto read = call.node.integer("strict") != 0 ? read_strictly : read_number;
  Poller poller(call.context);
  for (int64_t i = 0; i < x.count(); ++i) {
    poller.count(steps_for(text_at(x, i)));
    std::memcpy(result.data() + i * width, read(text_at(x, i), result.dtype()).data(), width);
  }
  return result;
}

}  // namespace brz::kernels
