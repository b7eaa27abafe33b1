#include "ir/text/scanner.h"

#include <algorithm>
#include <charconv>

#include "ir/text/names.h"
#include "support/error.h"
#include "support/utf8.h"

namespace brz {

Scanner::Scanner(std::string_view text) : text_(text) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  if (text_.starts_with(kByteOrderMark)) text_.remove_prefix(kByteOrderMark.size());
}

size_t Scanner::position() {
  while (next_ < text_.size()) {
    const char letter = text_[next_];
    if (letter == '#') {
      next_ = std::min(text_.find_first_of("\r\n", next_), text_.size());
    } else if (letter == ' ' || letter == '\t' || letter == '\r' || letter == '\n') {
      ++next_;
    } else {
      break;
    }
  }
  return next_;
}

bool Scanner::at_end() { return position() == text_.size(); }

char Scanner::peek() { return at_end() ? '\0' : text_[next_]; }

bool Scanner::accept(char mark) {
  if (peek() != mark) return false;
  token_ = next_++;
  return true;
}

void Scanner::expect(char mark) {
  if (!accept(mark)) fail_expected(fmt::format("'{}'", mark));
}

template <class Belongs>
std::string_view Scanner::take_while(const Belongs& belongs) {
  token_ = position();
  while (next_ < text_.size() && belongs(text_[next_])) ++next_;
  return text_.substr(token_, next_ - token_);
}

bool Scanner::accept_word(std::string_view word) {
  const std::string_view rest = text_.substr(position());
  if (!rest.starts_with(word)) return false;
  if (rest.size() > word.size() && continues_identifier(rest[word.size()])) return false;
  token_ = next_;
  next_ += word.size();
  return true;
}

void Scanner::expect_word(std::string_view word) {
  if (!accept_word(word)) fail_expected(fmt::format("'{}'", word));
}

std::string_view Scanner::word() {
  if (!starts_identifier(peek())) fail_expected("a name");
  return take_while(continues_identifier);
}

std::string Scanner::string() {
  expect('"');
  std::string text;
  while (next_ < text_.size() && text_[next_] != '\n' && text_[next_] != '\r') {
    const char letter = text_[next_++];
    if (letter == '"') return text;
    if (letter != '\\') {
      text += letter;
      continue;
    }
    const std::string_view escape = text_.substr(next_, 3);
    uint8_t code = 0;
    if (escape.starts_with('"') || escape.starts_with('\\')) {
      text += text_[next_++];
    } else if (escape.size() == 3 && escape[0] == 'x' &&
               std::from_chars(&escape[1], &escape[1] + 2, code, 16).ptr == &escape[1] + 2) {
      text += static_cast<char>(code);
      next_ += 3;
    } else {
      fail_invalid(R"(a string has an escape other than \", \\ and \xHH)");
    }
  }
  fail_invalid("a string does not end on its line");
}

std::string Scanner::name() {
  if (peek() == '"') return string();
  if (!continues_identifier(peek())) fail_expected("a name");
  return std::string(take_while(continues_identifier));
}

std::string_view Scanner::number() {
  const auto belongs = [](char letter) {
    return continues_identifier(letter) || letter == '-' || letter == '+';
  };
  if (!belongs(peek())) fail_expected("a number");
  return take_while(belongs);
}

int64_t Scanner::integer() {
  token_ = position();
  int64_t value = 0;
  const auto [stop, error] =
      std::from_chars(text_.data() + next_, text_.data() + text_.size(), value);
  if (error != std::errc()) fail_expected("an integer of 64 bits");
  next_ = stop - text_.data();
  return value;
}

std::string Scanner::location() const {
  int64_t line = 1;
  size_t line_start = 0;
  for (size_t at = 0; at < token_; ++at) {
    if (text_[at] != '\n' && text_[at] != '\r') continue;
    if (text_.substr(at, 2) != "\r\n") ++line;
    line_start = at + 1;
  }
  const size_t letters = from_utf8(text_.substr(line_start, token_ - line_start)).size();
  return fmt::format("{}:{}", line, letters + 1);
}

void Scanner::fail_expected(std::string_view what) {
  token_ = position();
  if (at_end()) fail_invalid("expected {}, but the text ends", what);
  constexpr size_t kShown = 16;
  const std::string_view rest = text_.substr(next_, kShown);
  fail_invalid("expected {}, not {}", what, quote(rest.substr(0, rest.find_first_of(" \t\r\n"))));
}

}  // namespace brz
