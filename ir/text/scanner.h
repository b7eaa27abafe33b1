// Splits the text form into words, numbers, strings and punctuation.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace brz {

/// Each call first skips white space and `#` comments.
class Scanner {
 public:
  explicit Scanner(std::string_view text);

  /// The next character, or 0 at the end.
  char peek();
  bool at_end();
  /// Consumes `mark` if it is next.
  bool accept(char mark);
  void expect(char mark);
  /// Consumes the identifier `word` if it is next.
  bool accept_word(std::string_view word);
  void expect_word(std::string_view word);

  std::string_view word();
  /// A string in quotes.
  std::string string();
  /// A string, or a run of identifier characters.
  std::string name();
  /// A run of the characters of numbers, `inf` and `true` included.
  std::string_view number();
  int64_t integer();

  /// The start of the next token.
  size_t position();
  /// Makes `location` point here until the next token is read.
  void blame(size_t position) { token_ = position; }
  /// `line:column` of the last token. Each letter is one column, and so is a tab.
  std::string location() const;
  [[noreturn]] void fail_expected(std::string_view what);

 private:
  template <class Belongs>
  std::string_view take_while(const Belongs& belongs);

  std::string_view text_;
  size_t next_ = 0;
  size_t token_ = 0;
};

}  // namespace brz
