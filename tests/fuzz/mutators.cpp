#include "tests/fuzz/mutators.h"

#include <algorithm>
#include <array>
#include <random>

#include <protozero/pbf_writer.hpp>

#include "importers/common/protobuf.h"
#include "ir/op.h"
#include "ir/text/names.h"
#include "runtime/artifact/container.h"
#include "runtime/artifact/encoding.h"
#include "tests/fuzz/harness.h"

namespace brz::fuzz {
namespace {

using protozero::pbf_wire_type;

class Dice {
 public:
  explicit Dice(unsigned seed) : engine_(seed) {}

  size_t below(size_t limit) { return engine_() % limit; }
  bool one_in(size_t count) { return below(count) == 0; }
  template <class List>
  auto& pick(List& list) {
    return list[below(list.size())];
  }

  int64_t integer() {
    static constexpr std::array<int64_t, 10> kEdges = {
        255,       65'536,           INT32_MAX,     INT32_MIN, int64_t{1} << 32,
        INT64_MAX, int64_t{1} << 62, INT64_MAX - 1, INT64_MIN, INT64_MIN + 1};
    if (one_in(3)) return pick(kEdges);
    return static_cast<int64_t>(one_in(4) ? below(30) : below(9) - 3);
  }

 private:
  std::mt19937 engine_;
};

/// 0 if it does not fit, which libFuzzer takes for a mutation that failed.
size_t store(std::string_view bytes, std::span<uint8_t> room) {
  if (bytes.size() > room.size()) return 0;
  std::ranges::copy(bytes, room.begin());
  return bytes.size();
}

void mutate_bytes(std::string& bytes) {
  const size_t size = bytes.size();
  bytes.resize(size + 16);
  bytes.resize(LLVMFuzzerMutate(reinterpret_cast<uint8_t*>(bytes.data()), size, bytes.size()));
}

/// The fields of a message and of those in it, in the order of the file. Whatever reads as a
/// message is taken for one.
class Fields {
 public:
  struct Entry {
    Field field;
    std::string_view whole;
    uint64_t path;   // the last few field numbers on the way to it
    int64_t parent;  // its position, or -1
  };

  explicit Fields(std::string_view message) : message_(message) { add(message, 0, -1, 0); }

  std::vector<Entry> entries;

  std::vector<const Entry*> with_path(uint64_t path) const {
    std::vector<const Entry*> found;
    for (const Entry& entry : entries) {
      if (entry.path == path) found.push_back(&entry);
    }
    return found;
  }

  /// The message with these bytes in place of a field, and with lengths that fit.
  std::string replacing(const Entry& entry, const std::string& bytes) const {
    const Entry* parent = entry.parent < 0 ? nullptr : &entries[entry.parent];
    std::string contents(parent != nullptr ? parent->field.payload : message_);
    const char* start = parent != nullptr ? parent->field.payload.data() : message_.data();
    contents.replace(entry.whole.data() - start, entry.whole.size(), bytes);
    return parent != nullptr ? replacing(*parent, encode(parent->field.number, contents))
                             : contents;
  }

  static std::string encode(uint32_t number, const std::string& payload) {
    std::string bytes;
    protozero::pbf_writer(bytes).add_bytes(number, payload);
    return bytes;
  }

 private:
  void add(std::string_view message, uint64_t path, int64_t parent, int depth) {
    const size_t before = entries.size();
    try {
      std::string_view rest = message;
      const char* start = message.data();
      while (const std::optional<Field> field = next_field(rest)) {
        const char* end = rest.data();
        const uint64_t own = ((path << 8U) | field->number) & 0xFF'FFFFU;
        entries.push_back({*field, {std::exchange(start, end), end}, own, parent});
        if (field->wire_type == pbf_wire_type::length_delimited && depth < 16)
          add(field->payload, own, std::ssize(entries) - 1, depth + 1);
      }
    } catch (const protozero::exception&) {
      entries.resize(before);
    }
  }

  std::string_view message_;
};

/// Sizes and axes often lie among a tensor's raw elements.
void replace_element(std::string& bytes, Dice& dice) {
  const size_t width = bytes.size() % 8 == 0 && !dice.one_in(4) ? 8 : 4;
  const int64_t value = dice.integer();
  std::memcpy(&bytes[dice.below(bytes.size() / width) * width], &value, width);
}

std::string with_other_value(const Fields::Entry& entry, Dice& dice) {
  const Field& field = entry.field;
  std::string bytes;
  if (field.wire_type == pbf_wire_type::varint) {
    protozero::pbf_writer(bytes).add_int64(field.number, dice.integer());
    return bytes;
  }
  if (field.wire_type != pbf_wire_type::length_delimited) {
    bytes = entry.whole;
    bytes[bytes.size() - 1 - dice.below(2)] = static_cast<char>(dice.below(256));
    return bytes;
  }
  bytes = field.payload;
  if (!bytes.empty() && bytes.size() % 4 == 0 && !dice.one_in(4)) {
    replace_element(bytes, dice);
  } else if (!bytes.empty() && dice.one_in(2)) {
    std::string varint;
    protozero::add_varint_to_buffer(&varint, dice.integer());
    bytes.replace(dice.below(bytes.size()), dice.below(2), varint);
  } else {
    mutate_bytes(bytes);
  }
  return Fields::encode(field.number, bytes);
}

/// Long graphs have mostly names, whose changes only break edges.
const Fields::Entry& pick_field(const Fields& fields, Dice& dice) {
  const Fields::Entry& first = dice.pick(fields.entries);
  return first.field.wire_type == pbf_wire_type::varint ? first : dice.pick(fields.entries);
}

std::vector<std::string_view> words_of(std::string_view text) {
  std::vector<std::string_view> words;
  for (auto next = text.begin(); next != text.end();) {
    const auto end = std::find_if_not(next + 1, text.end(), continues_identifier);
    if (*next == '%' || continues_identifier(*next)) words.emplace_back(next, end);
    next = *next == '%' || continues_identifier(*next) ? end : next + 1;
  }
  return words;
}

std::string other_word(std::string_view word, const std::vector<std::string_view>& words,
                       Dice& dice) {
  static constexpr std::array kSizes = {"n", "n*n", "n/2", "n%3", "n-1", "min(n,2)", "max(n,m)"};
  if (word[0] >= '0' && word[0] <= '9')
    return dice.one_in(5) ? dice.pick(kSizes) : std::to_string(dice.integer());
  if (parse_op(word)) return std::string(to_string(static_cast<Op>(dice.below(kOpCount))));
  if (parse_dtype(word))
    return std::string(to_string(static_cast<DType>(dice.below(size_t(DType::string) + 1))));
  std::string_view other = dice.pick(words);
  while ((other[0] == '%') != (word[0] == '%')) other = dice.pick(words);
  return std::string(other);
}

void change_text(std::string& text, Dice& dice) {
  const std::vector<std::string_view> words = words_of(text);
  if (words.empty() || dice.one_in(5)) return mutate_bytes(text);
  const std::string word(dice.pick(words));
  const size_t at = dice.pick(words).data() - text.data();
  if (dice.one_in(6)) {
    const size_t start = text.rfind('\n', at) + 1;
    const std::string line = text.substr(start, text.find('\n', at) - start);
    text.replace(start, line.size(), dice.one_in(2) ? "" : line + '\n' + line);
    return;
  }
  // A size or an element type is often right only if it changes in all its places.
  const std::string other = other_word(word, words, dice);
  std::vector<size_t> places;
  for (const std::string_view each : words) {
    if (each == word) places.push_back(each.data() - text.data());
  }
  if (!dice.one_in(3)) places = {dice.pick(places)};
  for (; !places.empty(); places.pop_back()) text.replace(places.back(), word.size(), other);
}

}  // namespace

size_t mutate_protobuf(std::span<uint8_t> room, size_t size, unsigned seed) {
  Dice dice(seed);
  const Fields fields(as_text(room.data(), size));
  if (fields.entries.empty() || dice.one_in(10))
    return LLVMFuzzerMutate(room.data(), size, room.size());
  const Fields::Entry& entry = pick_field(fields, dice);
  std::string bytes;
  switch (dice.below(6)) {
    case 0: break;
    case 1: bytes.append(entry.whole).append(entry.whole); break;
    case 2: {
      const auto alike = fields.with_path(entry.path);
      bytes = dice.pick(alike)->whole;
      break;
    }
    default: bytes = with_other_value(entry, dice);
  }
  return store(fields.replacing(entry, bytes), room);
}

size_t cross_protobuf(std::string_view message, std::string_view donor, std::span<uint8_t> room,
                      unsigned seed) {
  Dice dice(seed);
  const Fields fields(message);
  const Fields offered(donor);
  if (fields.entries.empty()) return 0;
  const Fields::Entry& entry = dice.pick(fields.entries);
  const auto alike = offered.with_path(entry.path);
  if (alike.empty()) return 0;
  std::string bytes(dice.pick(alike)->whole);
  if (dice.one_in(3)) bytes += entry.whole;
  return store(fields.replacing(entry, bytes), room);
}

size_t mutate_text(std::span<uint8_t> room, size_t size, unsigned seed) {
  Dice dice(seed);
  std::string text(as_text(room.data(), size));
  change_text(text, dice);
  return store(text, room);
}

size_t mutate_artifact(std::span<uint8_t> room, size_t size, unsigned seed) {
  Dice dice(seed);
  std::vector<std::pair<SectionKind, std::string>> sections;
  try {
    const Container container(as_text(room.data(), size));
    using enum SectionKind;
    for (const SectionKind kind : {interface, graph, weights, plan}) {
      for (const std::string_view bytes : container.all(kind)) sections.emplace_back(kind, bytes);
    }
  } catch (const Error&) {
    sections.clear();
  }
  if (sections.empty() || dice.one_in(50)) return LLVMFuzzerMutate(room.data(), size, room.size());

  auto& [kind, bytes] = dice.one_in(2) ? sections.back() : dice.pick(sections);
  if (kind == SectionKind::graph) {
    change_text(bytes, dice);
  } else if (bytes.empty() || dice.one_in(3)) {
    mutate_bytes(bytes);
  } else {
    Encoder number;
    number.integer(dice.integer());
    bytes.replace(dice.below(bytes.size()), 1, number.take());
  }
  ContainerWriter writer;
  for (auto& [each_kind, contents] : sections) writer.add(each_kind, std::move(contents));
  std::string file;
  for (const std::string_view piece : writer.finish()) file += piece;
  return store(file, room);
}

}  // namespace brz::fuzz
