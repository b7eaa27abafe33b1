#include "tests/sim/ptx/tokens.h"

#include <bit>
#include <charconv>

namespace sim {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_letter(char c) { return (c | 0x20) >= 'a' && (c | 0x20) <= 'z'; }
bool continues_name(char c) { return is_letter(c) || is_digit(c) || c == '_' || c == '$'; }
bool starts_name(char c) { return (continues_name(c) && !is_digit(c)) || c == '%'; }

std::size_t length_of_token(std::string_view rest, int line) {
  const auto at = [rest](std::size_t i) { return i < rest.size() ? rest[i] : '\0'; };
  std::size_t end = 1;
  if (is_digit(rest[0])) {
    const auto is_exponent_sign = [&] {
      return (at(end) == '+' || at(end) == '-') && (at(end - 1) | 0x20) == 'e' &&
             rest.substr(0, end - 1).find_first_not_of("0123456789.") == std::string_view::npos;
    };
    while (continues_name(at(end)) || at(end) == '.' || is_exponent_sign()) ++end;
  } else if (starts_name(rest[0]) || rest[0] == '.') {
    while (continues_name(at(end)) || (at(end) == ':' && at(end + 1) == ':')) {
      end += at(end) == ':' ? 2 : 1;
    }
  } else if (rest[0] == '"') {
    end = rest.find('"', 1) + 1;
    if (end == 0) reject_line(line, {"a string does not end"});
  }
  return end;
}

template <class T, class... Base>
bool parse(std::string_view digits, T& value, Base... base) {
  const char* const end = digits.data() + digits.size();
  const auto [stop, error] = std::from_chars(digits.data(), end, value, base...);
  return error == std::errc() && stop == end;
}

std::optional<Literal> parse_literal(std::string_view word) {
  const char prefix = word.size() > 2 && word[0] == '0' ? static_cast<char>(word[1] | 0x20) : '\0';
  Literal literal;
  bool is_valid = false;
  if (prefix == 'f' || prefix == 'd') {
    literal.kind = prefix == 'f' ? Literal::f32 : Literal::f64;
    is_valid = word.size() == (prefix == 'f' ? 10 : 18) && parse(word.substr(2), literal.bits, 16);
  } else if (prefix != 'x' && word.find_first_of(".eE") != std::string_view::npos) {
    double value = 0;
    is_valid = parse(word, value);
    literal = {Literal::f64, std::bit_cast<u64>(value)};
  } else {
    if (word.ends_with('U')) word.remove_suffix(1);
    is_valid = prefix == 'x' || prefix == 'b'
                   ? parse(word.substr(2), literal.bits, prefix == 'x' ? 16 : 2)
                   : parse(word, literal.bits, word[0] == '0' ? 8 : 10);
  }
  return is_valid ? std::optional(literal) : std::nullopt;
}

}  // namespace

void reject_line(int line, Message message) {
  violate(invalid_ptx, {"line ", line, ": ", text(message)});
}

std::vector<Token> tokenize(std::string_view source) {
  std::vector<Token> tokens;
  tokens.reserve(source.size() / 4);
  int line = 1;
  while (!source.empty()) {
    std::size_t length = 1;
    if (source[0] == '\n') {
      ++line;
    } else if (source.starts_with("//")) {
      length = std::min(source.find('\n'), source.size());
    } else if (source.starts_with("/*")) {
      const std::size_t close = source.find("*/", 2);
      if (close == std::string_view::npos) reject_line(line, {"a comment does not end"});
      length = close + 2;
      for (const char c : source.substr(0, length)) line += c == '\n' ? 1 : 0;
    } else if (source[0] != ' ' && source[0] != '\t' && source[0] != '\r') {
      length = length_of_token(source, line);
      tokens.push_back({source.substr(0, length), line});
    }
    source.remove_prefix(length);
  }
  tokens.push_back({{}, line});
  return tokens;
}

u64 Literal::at_width(int width) const {
  if (kind == f64 && width == 32) {
    return std::bit_cast<u32>(static_cast<float>(std::bit_cast<double>(bits)));
  }
  if (kind == f32 && width == 64) {
    return std::bit_cast<u64>(double{std::bit_cast<float>(static_cast<u32>(bits))});
  }
  return bits;
}

bool Cursor::at_literal() const { return !at_end() && (is_digit(peek()[0]) || peek() == "-"); }

std::string_view Cursor::take() {
  if (at_end()) reject({"the text ends too early"});
  return token_++->text;
}

bool Cursor::accept(std::string_view wanted) {
  if (peek() != wanted) return false;
  ++token_;
  return true;
}

void Cursor::expect(std::string_view wanted) {
  if (!accept(wanted)) reject({"expected '", wanted, "', not '", peek(), "'"});
}

std::string_view Cursor::take_name() {
  if (!at_end() && !starts_name(peek()[0])) reject({"expected a name, not '", peek(), "'"});
  return take();
}

Literal Cursor::take_literal() {
  const bool is_negative = accept("-");
  const std::string_view word = take();
  std::optional<Literal> literal = is_digit(word[0]) ? parse_literal(word) : std::nullopt;
  if (!literal) reject({"expected a number, not '", word, "'"});
  if (is_negative && literal->kind == Literal::integer) literal->bits = -literal->bits;
  if (is_negative && literal->kind == Literal::f32) literal->bits ^= u64{1} << 31;
  if (is_negative && literal->kind == Literal::f64) literal->bits ^= u64{1} << 63;
  return *literal;
}

u32 Cursor::take_count() {
  const Literal literal = take_literal();
  if (literal.kind != Literal::integer || literal.bits >> 31 != 0) reject({"expected a count"});
  return static_cast<u32>(literal.bits);
}

void Cursor::skip_line() {
  for (const int current = line(); !at_end() && line() == current;) ++token_;
}

void Cursor::skip_past(std::string_view last) {
  while (take() != last) {
  }
}

void Cursor::skip_braces() {
  expect("{");
  for (int depth = 1; depth > 0;) {
    const std::string_view word = take();
    if (word == "{") ++depth;
    if (word == "}") --depth;
  }
}

}  // namespace sim
