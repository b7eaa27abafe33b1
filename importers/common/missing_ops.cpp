#include "importers/common/missing_ops.h"

#include <algorithm>
#include <span>

#include "support/error.h"

namespace brz {
namespace {

std::string list_nodes(std::span<const std::string_view> names) {
  const size_t shown = std::min<size_t>(names.size(), 5);
  return fmt::format(
      "node{} '{}'{}", names.size() == 1 ? "" : "s", join(names.first(shown), "', '"),
      shown == names.size() ? "" : fmt::format(" and {} more", names.size() - shown));
}

}  // namespace

void refuse_missing_ops(const MissingOps& missing, std::string_view advice) {
  if (missing.empty()) return;
  fail_unsupported("the model uses {} that Braze does not support:\n  {}{}{}",
                   missing.size() == 1 ? "an op" : fmt::format("{} ops", missing.size()),
                   join(missing, "\n  ",
                        [](const auto& entry) {
                          return fmt::format("{}: {}", entry.first, list_nodes(entry.second));
                        }),
                   advice.empty() ? "" : "\n  ", advice);
}

}  // namespace brz
