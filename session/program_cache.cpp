#include "session/program_cache.h"

#include <algorithm>

namespace brz {

std::shared_ptr<const Program> ProgramCache::find(const std::vector<std::string>& fetches,
                                                  Arguments arguments) {
  const std::scoped_lock lock(mutex_);
  const auto found = std::ranges::find_if(programs_, [&](const auto& program) {
    return program->assumptions.hold_for(fetches, arguments);
  });
  if (found == programs_.end()) return nullptr;
  std::rotate(programs_.begin(), found, found + 1);
  return programs_.front();
}

void ProgramCache::insert(std::shared_ptr<const Program> program) {
  std::shared_ptr<const Program> dropped;  // destroyed after the lock is released
  const std::scoped_lock lock(mutex_);
  if (programs_.size() == kCapacity) {
    dropped = std::move(programs_.back());
    programs_.pop_back();
  }
  programs_.insert(programs_.begin(), std::move(program));
}

void ProgramCache::replace(const Program& old, const std::shared_ptr<const Program>& program) {
  const std::scoped_lock lock(mutex_);
  std::ranges::replace(programs_, &old, program, [](const auto& each) { return each.get(); });
}

std::shared_ptr<const Program> ProgramCache::latest() const {
  const std::scoped_lock lock(mutex_);
  return programs_.empty() ? nullptr : programs_.front();
}

std::vector<std::shared_ptr<const Program>> ProgramCache::all() const {
  const std::scoped_lock lock(mutex_);
  return programs_;
}

}  // namespace brz
