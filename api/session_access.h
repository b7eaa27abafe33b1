#pragma once

#include <functional>
#include <memory>

#include "braze/session.h"
#include "importers/model.h"

namespace braze {

struct SessionAccess {
  /// A session for the model that `read` gives, which is called once the options are checked.
  static Session open(SessionOptions options,
                      const std::function<std::unique_ptr<brz::Model>()>& read);

  struct Source {
    const brz::Model& model;
    const SessionOptions& options;
    size_t graphs;  // that the session holds
  };
  static Source source_of(const Session& session);
};

}  // namespace braze
