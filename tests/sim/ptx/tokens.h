// PTX text as a sequence of tokens. Each ".name" is a token of its own.
#pragma once

#include <optional>

#include "tests/sim/error.h"
#include "tests/sim/machine/kernel.h"

namespace sim {

struct Token {
  std::string_view text;  // empty at the end
  int line;
};

std::vector<Token> tokenize(std::string_view source);

[[noreturn]] void reject_line(int line, Message message);

struct Literal {
  enum Kind : u8 { integer, f32, f64 };
  Kind kind = integer;
  u64 bits = 0;

  // Floating literals are converted to the width at which they are used.
  u64 at_width(int width) const;
};

// A position among tokens. Copy it to come back later.
class Cursor {
 public:
  explicit Cursor(const Token* token = nullptr) : token_(token) {}

  std::string_view peek() const { return token_->text; }
  int line() const { return token_->line; }
  bool at_end() const { return peek().empty(); }
  bool at_directive() const { return peek().starts_with('.'); }
  bool at_literal() const;

  std::string_view take();
  bool accept(std::string_view wanted);
  void expect(std::string_view wanted);
  std::string_view take_name();
  Literal take_literal();
  u32 take_count();

  void skip_line();
  void skip_past(std::string_view last);
  void skip_braces();

  [[noreturn]] void reject(Message message) const { reject_line(line(), message); }

 private:
  const Token* token_;
};

}  // namespace sim
