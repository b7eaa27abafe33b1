// Numbers and texts as bytes. docs/artifacts.md describes the encoding.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace brz {

class Encoder {
 public:
  void integer(int64_t value);
  void count(size_t value) { integer(static_cast<int64_t>(value)); }
  void flag(bool value) { integer(value ? 1 : 0); }
  void text(std::string_view value);

  template <class Range, class Write>
  void list(const Range& items, const Write& write) {
    count(std::size(items));
    for (const auto& item : items) write(item);
  }
  void integers(const std::vector<int64_t>& values);
  void texts(const std::vector<std::string>& values);

  std::string take() { return std::move(bytes_); }

 private:
  std::string bytes_;
};

/// Throws where the bytes end early.
class Decoder {
 public:
  explicit Decoder(std::string_view bytes) : rest_(bytes) {}

  bool at_end() const { return rest_.empty(); }
  int64_t integer();
  /// A number from 0 to below `limit`.
  size_t index(size_t limit);
  bool flag() { return index(2) != 0; }
  /// Points into the bytes.
  std::string_view view();
  std::string text() { return std::string(view()); }

  template <class Read>
  auto list(const Read& read) {
    const size_t count = index(rest_.size());  // each item takes a byte, and so does the count
    std::vector<decltype(read())> items;
    items.reserve(count);
    for (size_t i = 0; i < count; ++i) items.push_back(read());
    return items;
  }
  std::vector<int64_t> integers();
  std::vector<std::string> texts();

 private:
  std::string_view rest_;
};

}  // namespace brz
