#include "ir/spelling.h"

#include <algorithm>
#include <cctype>
#include <numeric>

#include <fmt/core.h>

namespace brz {
namespace {

bool same_letter(unsigned char a, unsigned char b) { return std::tolower(a) == std::tolower(b); }

size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j <= b.size(); ++j) {
      const size_t replaced = diagonal + (same_letter(letter, b[j - 1]) ? 0 : 1);
      diagonal = row[j];
      row[j] = std::min({replaced, row[j] + 1, row[j - 1] + 1});
    }
  }
  return row.back();
}

}  // namespace

std::string spelling_hint(std::string_view name, const std::vector<std::string_view>& candidates) {
  const size_t tolerance = name.size() < 4 ? 1 : std::max<size_t>(2, name.size() / 3);
  size_t best_distance = tolerance + 1;
  std::string_view best;
  for (const std::string_view candidate : candidates) {
    size_t distance = edit_distance(name, candidate);
    if (name.size() > 3 && candidate.find(name) != std::string_view::npos) {
      distance = std::min(distance, tolerance);
    }
    if (distance < best_distance) {
      best_distance = distance;
      best = candidate;
    }
  }
  return best.empty() ? "" : fmt::format("; did you mean '{}'?", best);
}

}  // namespace brz
