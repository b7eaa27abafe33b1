// Reads the fields of protobuf messages in place. A malformed one throws a protozero::exception.
#pragma once

#include <cstring>
#include <optional>
#include <string_view>
#include <vector>

#include <protozero/pbf_reader.hpp>

#include "ir/error.h"
#include "ir/type.h"

namespace brz {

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

inline std::optional<Field> next_field(protozero::pbf_reader& message) {
  if (!message.next()) return std::nullopt;
  Field field{message.tag(), message.wire_type(), 0, {}};
  if (field.wire_type == protozero::pbf_wire_type::varint) {
    field.varint = message.get_int64();
  } else if (field.wire_type == protozero::pbf_wire_type::length_delimited) {
    const protozero::data_view view = message.get_view();
    field.payload = {view.data(), view.size()};
  } else {
    const char* const start = message.data().data();
    message.skip();
    field.payload = {start, message.data().data()};
  }
  return field;
}

template <class Visit>
void for_each_field(std::string_view bytes, const Visit& visit) {
  protozero::pbf_reader message(bytes.data(), bytes.size());
  while (const std::optional<Field> field = next_field(message)) visit(*field);
}

/// The one value of an attribute, which must be of this `kind`.
template <class T>
const T& only_element(const std::vector<T>& items, std::string_view name, std::string_view kind) {
  if (items.size() != 1) fail_invalid("the attribute '{}' must be {}", name, kind);
  return items.front();
}

}  // namespace brz
