#include "cli/files/npy.h"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cstring>
#include <optional>

#include <fmt/format.h>

#include "braze/error.h"
#include "cli/files/pickled_texts.h"
#include "support/utf8.h"

namespace brz {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::string_view kMagic = "\x93NUMPY";

struct ElementFormat {
  braze::DType dtype;
  std::string_view code;  // a kind and a width in bytes
  int64_t width() const { return code[1] - '0'; }
};

constexpr auto kFormats = [] {
  using enum braze::DType;
  return std::to_array<ElementFormat>({{boolean, "b1"},
                                       {i8, "i1"},
                                       {i16, "i2"},
                                       {i32, "i4"},
                                       {i64, "i8"},
                                       {u8, "u1"},
                                       {u16, "u2"},
                                       {u32, "u4"},
                                       {u64, "u8"},
                                       {f16, "f2"},
                                       {bf16, "V2"},
                                       {f32, "f4"},
                                       {f64, "f8"},
                                       {f8e5m2, "f1"}});
}();

struct Header {
  ElementFormat format;
  bool big_endian;
  bool fortran_order;
  std::vector<int64_t> shape;
  /// For an array of texts, the length of each. It is first read as an array of letters.
  std::optional<int64_t> letters;
};

[[noreturn]] void fail(std::string_view source, std::string_view fault,
                       braze::ErrorKind kind = braze::ErrorKind::invalid) {
  throw braze::Error(kind, fmt::format("{} {}", source, fault));
}

std::string_view skip(std::string_view text, std::string_view characters) {
  return text.substr(std::min(text.find_first_not_of(characters), text.size()));
}

/// The header, a Python dictionary, from the value of `key` on.
std::string_view value_of(std::string_view header, std::string_view key, std::string_view source) {
  const size_t at = header.find(key);
  if (at == std::string_view::npos) fail(source, fmt::format("has no '{}' in its header", key));
  return skip(skip(header.substr(at + key.size()), "'\""), ": ");
}

std::vector<int64_t> parse_shape(std::string_view text, std::string_view source) {
  std::vector<int64_t> shape;
  if (!text.starts_with('(')) fail(source, "has a damaged shape in its header");
  // Python 2 wrote an L after each size.
  for (text = skip(text, "( "); !text.starts_with(')'); text = skip(text, "L, ")) {
    int64_t size = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), size);
    if (error != std::errc() || size < 0) fail(source, "has a damaged shape in its header");
    shape.push_back(size);
    text.remove_prefix(end - text.data());
  }
  return shape;
}

std::string_view advice_for(std::string_view code) {
  if (code == "V1") return "that does not say which 1-byte type they are, so use an ONNX .pb file";
  return "Braze takes bools, integers, floats of 16 to 64 bits, and texts";
}

Header parse_header(std::string_view text, std::string_view source) {
  std::string_view description = skip(value_of(text, "descr", source), "'\"");
  if (description.starts_with('[')) {
    fail(source, "holds records, which Braze does not take", braze::ErrorKind::unsupported);
  }
  description = description.substr(0, description.find_first_of("'\""));
  std::string_view code = skip(description, "<>|=");
  std::optional<int64_t> letters;
  if (code.starts_with('U') || code.starts_with('S')) {
    std::from_chars(code.data() + 1, code.data() + code.size(), letters.emplace(-1));
    if (*letters < 0) fail(source, "has a damaged element type in its header");
    code = code.starts_with('U') ? "u4" : "u1";
  }
  const auto format = std::ranges::find(kFormats, code, &ElementFormat::code);
  if (format == kFormats.end()) {
    fail(source,
         fmt::format("has elements of NumPy's type '{}'; {}", description, advice_for(code)),
         braze::ErrorKind::unsupported);
  }
  return {*format, description.starts_with('>'),
          value_of(text, "fortran_order", source).starts_with("True"),
          parse_shape(value_of(text, "shape", source), source), letters};
}

/// Removes the first `count` bytes of `contents`, and returns them.
std::string_view take(std::string_view& contents, size_t count, std::string_view source) {
  if (contents.size() < count) fail(source, "is cut short in its header");
  const std::string_view taken = contents.substr(0, count);
  contents.remove_prefix(count);
  return taken;
}

void check_length(const Header& header, size_t available, std::string_view source) {
  // Doubles cannot overflow here, and are exact for any length that a file can have.
  double needed = static_cast<double>(header.format.width()) * header.letters.value_or(1);
  for (const int64_t size : header.shape) needed = size == 0 ? 0 : needed * size;
  if (needed <= static_cast<double>(available)) return;
  fail(source, fmt::format("is cut short: {}[{}] takes {:.0f} bytes, and it has {}",
                           to_string(header.format.dtype), fmt::join(header.shape, ", "), needed,
                           available));
}

void copy_from_fortran_order(const char* from, const braze::Tensor& tensor, const Header& header) {
  const std::vector<int64_t>& shape = header.shape;
  const int64_t width = header.format.width() * header.letters.value_or(1);
  auto* to = static_cast<char*>(tensor.data());
  for (int64_t position = 0; position * width < tensor.byte_count(); ++position) {
    int64_t rest = position;
    int64_t row_major = 0;
    for (const int64_t size : shape) {
      row_major = row_major * size + rest % size;
      rest /= size;
    }
    std::memcpy(to + row_major * width, from + position * width, width);
  }
}

/// NumPy fills texts up with zeros.
braze::Tensor join_letters(const braze::Tensor& letters, const Header& header,
                           std::string_view source) {
  const int64_t length = *header.letters;
  if (length == 0) fail(source, "has a damaged element type in its header");
  std::vector<std::string> texts;
  for (int64_t start = 0; start < letters.element_count(); start += length) {
    if (letters.dtype() == braze::DType::u8) {
      texts.emplace_back(static_cast<const char*>(letters.data()) + start, length);
    } else {
      const auto codes = letters.elements<uint32_t>().subspan(start, length);
      if (std::ranges::max(codes) > kLastCodePoint) fail(source, "has a text that is not Unicode");
      texts.push_back(to_utf8(std::u32string(codes.begin(), codes.end())));
    }
    texts.back().erase(texts.back().find_last_not_of('\0') + 1);
  }
  return braze::Tensor::from_strings(header.shape, std::move(texts));
}

braze::Tensor parse_objects(std::vector<int64_t> shape, std::string_view pickle,
                            std::string_view source) {
  std::optional<std::vector<std::string>> texts = pickled_texts(pickle);
  if (!texts) {
    fail(source, "is cut short, or has pickled objects other than str and bytes",
         braze::ErrorKind::unsupported);
  }
  return braze::Tensor::from_strings(std::move(shape), std::move(*texts));
}

/// As u32[texts, the most letters].
braze::Tensor split_letters(const braze::Tensor& tensor) {
  std::vector<std::u32string> texts;
  int64_t length = 1;
  for (int64_t i = 0; i < tensor.element_count(); ++i) {
    length = std::max(length, std::ssize(texts.emplace_back(from_utf8(tensor.string_at(i)))));
  }
  auto letters = braze::Tensor::allocate(braze::DType::u32, {std::ssize(texts), length});
  auto next = letters.elements<uint32_t>().begin();
  for (std::u32string& text : texts) {
    text.resize(length);
    next = std::ranges::copy(text, next).out;
  }
  return letters;
}

std::string header_text(std::string_view description, const std::vector<int64_t>& shape) {
  std::string text = fmt::format("{{'descr': '{}', 'fortran_order': False, 'shape': ({}{}), }}",
                                 description, fmt::join(shape, ", "), shape.size() == 1 ? "," : "");
  // The elements start at a multiple of 64 bytes.
  const size_t unpadded = kMagic.size() + 4 + text.size() + 1;
  text.append((64 - unpadded % 64) % 64, ' ').push_back('\n');
  const std::string version_and_length = {1, 0, static_cast<char>(text.size() & 0xFFU),
                                          static_cast<char>(text.size() >> 8U)};
  return std::string(kMagic) + version_and_length + text;
}

}  // namespace

bool looks_like_npy(std::string_view contents) { return contents.starts_with(kMagic); }

braze::Tensor parse_npy(std::string_view contents, std::string_view source) {
  if (!looks_like_npy(contents)) fail(source, "is not a NumPy array");
  const int version = static_cast<unsigned char>(take(contents, 8, source)[kMagic.size()]);
  if (version < 1 || version > 3) {
    fail(source, fmt::format("is in version {} of NumPy's format; Braze reads 1 to 3", version),
         braze::ErrorKind::unsupported);
  }
  uint32_t header_length = 0;
  const std::string_view length_bytes = take(contents, version == 1 ? 2 : 4, source);
  std::memcpy(&header_length, length_bytes.data(), length_bytes.size());
  const std::string_view text = take(contents, header_length, source);
  if (skip(value_of(text, "descr", source), "'\"|").starts_with('O'))
    return parse_objects(parse_shape(value_of(text, "shape", source), source), contents, source);
  const Header header = parse_header(text, source);
  check_length(header, contents.size(), source);

  std::vector<int64_t> shape = header.shape;
  if (header.letters) shape.push_back(*header.letters);
  auto tensor = braze::Tensor::allocate(header.format.dtype, std::move(shape));
  const int64_t width = header.format.width();
  auto* const begin = static_cast<char*>(tensor.data());
  char* const end = begin + tensor.byte_count();
  if (header.fortran_order && begin != end) {
    copy_from_fortran_order(contents.data(), tensor, header);
  } else {
    std::memcpy(begin, contents.data(), tensor.byte_count());
  }
  if (header.big_endian) {
    for (char* element = begin; element != end; element += width) {
      std::reverse(element, element + width);
    }
  }
  if (tensor.dtype() == braze::DType::boolean) {
    std::transform(begin, end, begin, [](char byte) { return byte != 0; });
  }
  return header.letters ? join_letters(tensor, header, source) : tensor;
}

NpyFile format_npy(const braze::Tensor& tensor) {
  if (tensor.dtype() == braze::DType::string) {
    const braze::Tensor letters = split_letters(tensor);
    return {header_text(fmt::format("<U{}", letters.shape()[1]), tensor.shape()), letters};
  }
  // NumPy cannot read the 'f1' that it writes for f8e5m2.
  if (tensor.dtype() > braze::DType::f64) return {header_text("|V1", tensor.shape()), tensor};
  const auto& format = *std::ranges::find(kFormats, tensor.dtype(), &ElementFormat::dtype);
  const char order = format.width() == 1 ? '|' : '<';
  return {header_text(fmt::format("{}{}", order, format.code), tensor.shape()), tensor};
}

}  // namespace brz
