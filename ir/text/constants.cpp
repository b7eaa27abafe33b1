#include "ir/text/constants.h"

#include <charconv>
#include <cstring>

#include "ir/narrow.h"

namespace brz {
namespace {

constexpr int64_t kMaxListedElements = 256;
constexpr std::string_view kHexDigits = "0123456789abcdef";

template <class Number>
Number read_number(std::string_view text, DType dtype) {
  Number value{};
  const char* end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, value);
  if (stop != end || error != std::errc()) fail_invalid("'{}' is no value of {}", text, dtype);
  return value;
}

Tensor read_scalar(std::string_view text, DType dtype) {
  if (dtype == DType::boolean && (text == "true" || text == "false")) {
    return Tensor::from_ints(dtype, {}, {text == "true" ? 1 : 0});
  }
  // Reading an f32 as a double first could round twice.
  if (dtype == DType::f32)
    return Tensor::from_doubles(dtype, {}, {read_number<float>(text, dtype)});
  if (is_float(dtype) || is_narrow_float(dtype))
    return Tensor::from_doubles(dtype, {}, {read_number<double>(text, dtype)});
  const int64_t value = dtype == DType::u64
                            ? static_cast<int64_t>(read_number<uint64_t>(text, dtype))
                            : read_number<int64_t>(text, dtype);
  Tensor scalar = Tensor::from_ints(dtype, {}, {value});
  if (scalar.int_at(0) != value) fail_invalid("'{}' is no value of {}", text, dtype);
  return scalar;
}

int64_t static_count(const Type& type) {
  if (!is_static(type.shape)) fail_invalid("a constant cannot be {}", type);
  return element_count(type.shape).constant();
}

}  // namespace

std::string number_text(const Tensor& tensor, int64_t position) {
  const DType dtype = tensor.dtype();
  if (is_narrow(dtype) || dtype == DType::f64) return fmt::format("{}", tensor.double_at(position));
  if (is_float(dtype)) return fmt::format("{}", static_cast<float>(tensor.double_at(position)));
  const int64_t value = tensor.int_at(position);
  if (dtype == DType::boolean) return value != 0 ? "true" : "false";
  return dtype == DType::u64 ? std::to_string(static_cast<uint64_t>(value)) : std::to_string(value);
}

std::string constant_text(const Tensor& tensor) {
  if (tensor.count() <= kMaxListedElements) {
    std::vector<std::string> numbers;
    numbers.reserve(tensor.count());
    for (int64_t i = 0; i < tensor.count(); ++i) numbers.push_back(number_text(tensor, i));
    if (tensor_from_numbers(tensor.type(), {numbers.begin(), numbers.end()}) == tensor) {
      return tensor.rank() == 0 ? numbers.front() : fmt::format("[{}]", join(numbers));
    }
  }
  std::string text = "bytes \"";
  text.reserve((2 * tensor.bytes()) + 8);
  for (const std::byte byte : std::span(tensor.data(), tensor.bytes())) {
    text += kHexDigits[static_cast<size_t>(byte) >> 4U];
    text += kHexDigits[static_cast<size_t>(byte) & 15U];
  }
  return text + '"';
}

Tensor tensor_from_numbers(const Type& type, const std::vector<std::string_view>& numbers) {
  const int64_t count = static_count(type);
  if (numbers.size() != 1 && std::ssize(numbers) != count) {
    fail_invalid("{} has {} elements, not {}", type, count, numbers.size());
  }
  Tensor tensor = Tensor::allocate(type.dtype, to_dims(type.shape));
  const int64_t width = byte_width(type.dtype);
  Tensor element;
  for (int64_t i = 0; i < count; ++i) {
    if (i < std::ssize(numbers)) element = read_scalar(numbers[i], type.dtype);
    std::memcpy(tensor.data() + (i * width), element.data(), width);
  }
  return tensor;
}

Tensor tensor_from_hex(const Type& type, std::string_view digits) {
  const int64_t bytes = checked_mul(static_count(type), byte_width(type.dtype));
  if (digits.size() % 2 != 0 || std::ssize(digits) / 2 != bytes) {
    fail_invalid("{} takes {} bytes, but there are {} digits", type, bytes, digits.size());
  }
  Tensor tensor = Tensor::allocate(type.dtype, to_dims(type.shape));
  for (int64_t i = 0; i < bytes; ++i) {
    const char* pair = digits.data() + (2 * i);
    uint8_t byte = 0;
    if (std::from_chars(pair, pair + 2, byte, 16).ptr != pair + 2 ||
        (type.dtype == DType::boolean && byte > 1) || byte >> significant_bits(type.dtype) != 0) {
      fail_invalid("'{}' is no byte of {}", std::string_view(pair, 2), type.dtype);
    }
    tensor.data()[i] = std::byte{byte};
  }
  return tensor;
}

std::optional<AttributeValue> default_attribute(const Node& node, std::string_view name) {
  if (node.operands.empty()) return std::nullopt;
  const int64_t rank = node.operands.front().rank();
  const auto axes =
      static_cast<size_t>(node.op == Op::conv ? std::max<int64_t>(rank - 2, 0) : rank);
  if (name == "strides" || name == "dilations" || name == "steps") return Ints(axes, 1);
  if (name == "interior") return Ints(axes, 0);
  if (name == "low" || name == "high" || name == "starts") return Shape(axes, 0);
  if (name == "groups") return int64_t{1};
  return std::nullopt;
}

}  // namespace brz
