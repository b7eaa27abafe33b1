#include "runtime/artifact/encoding.h"

#include "support/error.h"

namespace brz {
namespace {

constexpr uint64_t kMore = 0x80;
constexpr unsigned kBitsPerByte = 7;

}  // namespace

void Encoder::integer(int64_t value) {
  const auto bits = static_cast<uint64_t>(value);
  uint64_t rest = value < 0 ? ~(bits << 1U) : bits << 1U;
  for (; rest >= kMore; rest >>= kBitsPerByte) bytes_ += static_cast<char>(rest | kMore);
  bytes_ += static_cast<char>(rest);
}

void Encoder::text(std::string_view value) {
  count(value.size());
  bytes_ += value;
}

void Encoder::integers(const std::vector<int64_t>& values) {
  list(values, [&](int64_t value) { integer(value); });
}

void Encoder::texts(const std::vector<std::string>& values) {
  list(values, [&](const std::string& value) { text(value); });
}

int64_t Decoder::integer() {
  uint64_t bits = 0;
  for (unsigned shift = 0; shift < 64 && !rest_.empty(); shift += kBitsPerByte) {
    const auto byte = static_cast<uint8_t>(rest_.front());
    rest_.remove_prefix(1);
    bits |= (byte & (kMore - 1)) << shift;
    if (byte < kMore) return static_cast<int64_t>((bits & 1U) != 0 ? ~(bits >> 1U) : bits >> 1U);
  }
  fail_invalid("a section ends inside a number");
}

size_t Decoder::index(size_t limit) {
  const int64_t value = integer();
  if (static_cast<uint64_t>(value) >= limit) fail_invalid("the number {} is out of range", value);
  return static_cast<size_t>(value);
}

std::string_view Decoder::view() {
  const size_t length = index(rest_.size());
  if (length > rest_.size()) fail_invalid("a section ends inside a text");
  const std::string_view value = rest_.substr(0, length);
  rest_.remove_prefix(length);
  return value;
}

std::vector<int64_t> Decoder::integers() {
  return list([&] { return integer(); });
}

std::vector<std::string> Decoder::texts() {
  return list([&] { return text(); });
}

}  // namespace brz
