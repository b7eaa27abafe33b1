// Reads the fields of protobuf messages in place. A malformed one throws a protozero::exception.
#pragma once

#include <cstring>
#include <optional>
#include <string_view>
#include <vector>

#include <protozero/exception.hpp>
#include <protozero/types.hpp>
#include <protozero/varint.hpp>

#include "ir/type.h"
#include "support/error.h"

namespace brz {

/// protozero lacks these two.
inline constexpr protozero::pbf_wire_type kGroupStart{3};
inline constexpr protozero::pbf_wire_type kGroupEnd{4};

/// One field of a message. Unlike protozero's getters, these check the wire type.
struct Field {
  uint32_t number;
  protozero::pbf_wire_type wire_type;
  int64_t varint;
  std::string_view payload;  // of every wire type but varint

  int64_t integer() const {
    if (wire_type != protozero::pbf_wire_type::varint)
      throw protozero::unknown_pbf_wire_type_exception();
    return varint;
  }

  std::string_view bytes() const {
    if (wire_type == protozero::pbf_wire_type::varint)
      throw protozero::unknown_pbf_wire_type_exception();
    return payload;
  }

  void append_to(Ints& integers) const {
    if (wire_type == protozero::pbf_wire_type::varint) integers.push_back(varint);
    const char* next = payload.data();
    const char* const end = next + payload.size();
    while (next != end) {
      integers.push_back(static_cast<int64_t>(protozero::decode_varint(&next, end)));
    }
  }

  void append_to(std::vector<float>& floats) const {
    for (size_t at = 0; at + sizeof(float) <= bytes().size(); at += sizeof(float)) {
      std::memcpy(&floats.emplace_back(), &payload[at], sizeof(float));
    }
  }
};

/// Removes a field from the front of `rest`. The start and the end of a group count as one each.
inline Field take_field(std::string_view& rest) {
  using enum protozero::pbf_wire_type;
  const char* next = rest.data();
  const char* const end = next + rest.size();
  const uint64_t tag = protozero::decode_varint(&next, end);
  if (tag >> 3U == 0 || tag > UINT32_MAX) throw protozero::invalid_tag_exception();
  Field field{static_cast<uint32_t>(tag >> 3U), static_cast<protozero::pbf_wire_type>(tag & 7U)};
  uint64_t length = 0;
  if (field.wire_type == varint) {
    field.varint = static_cast<int64_t>(protozero::decode_varint(&next, end));
  } else if (field.wire_type == length_delimited) {
    length = protozero::decode_varint(&next, end);
  } else if (field.wire_type == fixed32 || field.wire_type == fixed64) {
    length = field.wire_type == fixed32 ? 4 : 8;
  } else if (field.wire_type != kGroupStart && field.wire_type != kGroupEnd) {
    throw protozero::unknown_pbf_wire_type_exception();
  }
  if (length > static_cast<uint64_t>(end - next)) throw protozero::end_of_buffer_exception();
  field.payload = {next, length};
  rest = {next + length, end};
  return field;
}

/// Removes the next field from the front of `rest`. Groups are skipped, as no schema here has any.
inline std::optional<Field> next_field(std::string_view& rest) {
  std::vector<uint32_t> open_groups;
  while (!rest.empty() || !open_groups.empty()) {
    const Field field = take_field(rest);
    if (field.wire_type == kGroupStart) {
      open_groups.push_back(field.number);
    } else if (field.wire_type == kGroupEnd) {
      if (open_groups.empty() || open_groups.back() != field.number)
        throw protozero::invalid_tag_exception();
      open_groups.pop_back();
    } else if (open_groups.empty()) {
      return field;
    }
  }
  return std::nullopt;
}

/// A message that is not repeated may still come more than once. It is then the merge of those
/// pieces: their fields in a row, of which a list gets all and a single value the last.
using MessagePieces = std::vector<std::string_view>;

template <class Visit>
void for_each_field(std::string_view bytes, const Visit& visit) {
  while (const std::optional<Field> field = next_field(bytes)) visit(*field);
}

template <class Visit>
void for_each_field(const MessagePieces& message, const Visit& visit) {
  for (const std::string_view piece : message) for_each_field(piece, visit);
}

/// The pieces of the message that is field `number` of `outer`.
template <class Message>
MessagePieces inner_message(const Message& outer, uint32_t number) {
  MessagePieces pieces;
  for_each_field(outer, [&](const Field& field) {
    if (field.number == number) pieces.push_back(field.bytes());
  });
  return pieces;
}

/// The last value of a field of text, which is empty if it never comes.
inline std::string_view text_field(std::string_view message, uint32_t number) {
  const MessagePieces values = inner_message(message, number);
  return values.empty() ? "" : values.back();
}

/// The member of a `oneof` that is set: the last that came. Its number is 0 if none did.
struct Choice {
  Field last{};
  MessagePieces pieces;  // if it is a message

  void add(const Field& field) {
    if (field.number != last.number) pieces.clear();
    last = field;
    pieces.push_back(field.payload);
  }
};

/// The one value of an attribute, which must be of this `kind`.
template <class T>
const T& only_element(const std::vector<T>& items, std::string_view name, std::string_view kind) {
  if (items.size() != 1) fail_invalid("the attribute '{}' must be {}", name, kind);
  return items.front();
}

}  // namespace brz
