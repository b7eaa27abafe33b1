#include "compiler/gpu/variants.h"

#include <algorithm>

namespace brz::gpu {

bool Variants::may_be_chosen(const Shape& conditions) const {
  const auto always_fails = [](const Size& slack) { return provably_lt(slack, 0); };
  const bool last_suits_all = !list_.empty() && list_.back().conditions.empty();
  return !last_suits_all && std::ranges::none_of(conditions, always_fails);
}

void Variants::add(Shape conditions, const std::function<Variant()>& write) {
  if (!may_be_chosen(conditions)) return;
  std::erase_if(conditions, provably_nonnegative);
  list_.push_back(write());
  list_.back().conditions = std::move(conditions);
}

void Variants::add_all(const Shape& conditions, const std::function<Variants()>& more) {
  if (!may_be_chosen(conditions)) return;
  Variants others = more();
  for (Variant& variant : others.list_) {
    Shape both = conditions;
    both.insert(both.end(), variant.conditions.begin(), variant.conditions.end());
    add(std::move(both), [&] { return std::move(variant); });
  }
}

}  // namespace brz::gpu
