#include "cli/files/pickled_texts.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <utility>

namespace brz {
namespace {

enum class Action : uint8_t {
  text,
  remember,
  recall,
  start_list,
  end_array,
  global,
  arrange,
  other
};

/// One of pickle's instructions, with the bytes of the number that follows it.
struct Instruction {
  char code;
  size_t bytes;
  Action action;
};

/// Those that protocols 3 to 5 use for an array of strings.
constexpr auto kInstructions = [] {
  using enum Action;
  return std::to_array<Instruction>({
      {'C', 1, text},        {'B', 4, text},       {'\x8E', 8, text},  {'\x8C', 1, text},
      {'X', 4, text},        {'\x8D', 8, text},    {'q', 1, remember}, {'r', 4, remember},
      {'\x94', 0, remember}, {'h', 1, recall},     {'j', 4, recall},   {']', 0, start_list},
      {'t', 0, end_array},   {'c', 0, global},     {'(', 0, arrange},  {'a', 0, arrange},
      {'e', 0, arrange},     {'\x95', 8, arrange}, {'\x80', 1, other}, {'K', 1, other},
      {'M', 2, other},       {'J', 4, other},      {'N', 0, other},    {')', 0, other},
      {'\x85', 0, other},    {'\x86', 0, other},   {'\x87', 0, other}, {'\x88', 0, other},
      {'\x89', 0, other},    {'\x93', 0, other},   {'R', 0, other},    {'b', 0, other},
  });
}();

}  // namespace

std::optional<std::vector<std::string>> pickled_texts(std::string_view pickle) {
  const auto take = [&](size_t count) {
    return std::exchange(pickle, pickle.substr(std::min(count, pickle.size()))).substr(0, count);
  };
  // The elements are the pickle's only list. A value that is no text is held as nothing.
  std::optional<std::vector<std::string>> elements;
  std::vector<std::optional<std::string_view>> remembered;
  std::optional<std::string_view> latest;
  while (!pickle.empty()) {
    const auto* const instruction =
        std::ranges::find(kInstructions, take(1)[0], &Instruction::code);
    if (instruction == kInstructions.end() || instruction->bytes > pickle.size()) break;
    uint64_t number = 0;
    std::memcpy(&number, take(instruction->bytes).data(), instruction->bytes);
    if (instruction->action == Action::remember) remembered.push_back(latest);
    if (instruction->action == Action::remember || instruction->action == Action::arrange) continue;
    latest.reset();
    switch (instruction->action) {
      case Action::text: latest = take(number); break;
      case Action::recall:
        latest = number < remembered.size() ? remembered[number] : std::nullopt;
        break;
      case Action::global: take(pickle.find('\n', pickle.find('\n') + 1) + 1); break;
      case Action::end_array:
        if (elements) return elements;
        break;
      default: break;
    }
    if (elements && !latest) break;
    if (elements) elements->emplace_back(*latest);
    if (instruction->action == Action::start_list) elements.emplace();
  }
  return std::nullopt;
}

}  // namespace brz
