#include "session/weight_store.h"

#include <algorithm>
#include <filesystem>
#include <list>
#include <mutex>

#include "ir/analysis/queries.h"
#include "ir/text/weights.h"
#include "support/files/file_copy.h"

namespace brz {
namespace {

/// A smaller file is kept whole.
constexpr uintmax_t kSmallestTrimmedFile = uintmax_t{2} << 20U;
/// A model may have a file for each tensor, and a process may have only 1024 open.
constexpr size_t kMostOpenFiles = 16;

}  // namespace

struct WeightStore::State {
  using Ranges = std::vector<std::string_view>;

  Ranges claimed() const {
    Ranges all;
    for (const Ranges& ranges : claims) all.insert(all.end(), ranges.begin(), ranges.end());
    return all;
  }

  void trim() {
    if (claims_on_all > 0 || files.empty()) return;
    const Ranges in_use = claimed();
    for (const auto& file : files) file->trim(in_use);
  }

  std::mutex mutex;
  std::vector<std::shared_ptr<FileCopy>> files;
  std::list<Ranges> claims;
  int claims_on_all = 1;  // the first is that of loading
};

WeightStore::WeightStore(bool may_defer)
    : state_(std::make_shared<State>()), may_defer_(may_defer) {}

void WeightStore::close() {
  const std::scoped_lock lock(state_->mutex);
  state_->files.clear();
}

FileBytes WeightStore::open(const std::string& path) {
  std::error_code error;
  if (!is_copyable(path) || std::filesystem::file_size(path, error) < kSmallestTrimmedFile)
    return read_file(path);
  const std::scoped_lock lock(state_->mutex);
  const FileCopy::Options options{.keeps_open = state_->files.size() < kMostOpenFiles,
                                  .may_defer = may_defer_};
  const auto& file = state_->files.emplace_back(std::make_shared<FileCopy>(path, options));
  return {file->bytes(), file};
}

void WeightStore::finish_loading() {
  const std::scoped_lock lock(state_->mutex);
  const bool is_all_claimed = state_->claims_on_all > 1;
  const State::Ranges claimed = state_->claimed();
  for (const auto& file : state_->files)
    file->trim(is_all_claimed ? State::Ranges{file->bytes()} : claimed);
  --state_->claims_on_all;
}

void WeightStore::note_constants(const Graph& graph) {
  const std::scoped_lock lock(state_->mutex);
  for (const auto& file : state_->files) {
    for_each_node(graph.body, [&](const Node& node) {
      if (node.op == Op::constant) file->mark_optional(bytes_of(node.tensor()));
    });
  }
}

WeightStore::Claim WeightStore::claim_all() {
  const auto release = [state = state_](const void* /*claim*/) {
    const std::scoped_lock lock(state->mutex);
    --state->claims_on_all;
    state->trim();
  };
  // Destroyed after the lock, so that a failure gives back what it has read.
  Claim claim;
  const std::scoped_lock lock(state_->mutex);
  claim = Claim(state_.get(), release);
  ++state_->claims_on_all;
  for (const auto& file : state_->files) file->restore();
  return claim;
}

WeightStore::Claim WeightStore::claim(const std::vector<Tensor>& tensors) {
  State::Ranges ranges(tensors.size());
  std::ranges::transform(tensors, ranges.begin(), bytes_of);
  std::unique_lock lock(state_->mutex);
  const auto entry = state_->claims.insert(state_->claims.end(), std::move(ranges));
  lock.unlock();
  return {state_.get(), [state = state_, entry](const void* /*claim*/) {
            const std::scoped_lock inner_lock(state->mutex);
            state->claims.erase(entry);
            state->trim();
          }};
}

}  // namespace brz
