#pragma once

#include <functional>
#include <memory>

#include "braze/session.h"
#include "ir/model/model.h"
#include "runtime/cpu/thread_pool.h"
#include "session/weight_store.h"

namespace braze {

struct SessionAccess {
  using ReadModel = std::function<std::unique_ptr<brz::Model>(const brz::OpenFile&)>;

  /// A session for the model that `read` gives, which is called once the options are checked.
  static Session open(SessionOptions options, const ReadModel& read,
                      brz::ThreadPool::OpenMp open_mp = {});

  struct Source {
    const brz::Model& model;
    const SessionOptions& options;
    size_t graphs;  // how many programs the session holds
    brz::WeightStore::Claim weights;
  };
  static Source source_of(const Session& session);
  /// See tools::run_partly_into.
  static void run_partly_into(const Session& session, std::span<const Input> inputs,
                              std::span<const Tensor> variables,
                              std::span<std::optional<Tensor>> outputs, const RunOptions& options);
  static Tensor view_variable(const Session& session, std::string_view name);
  static std::vector<std::string> written_variables(const Session& session);
};

}  // namespace braze
