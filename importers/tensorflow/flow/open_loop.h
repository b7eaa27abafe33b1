#pragma once

#include <vector>

#include "ir/graph.h"

namespace brz::tf {

/// The innermost loop that is being imported. For its gradient, it pushes values onto lists in each
/// trip, even its weights. A list need hold only one of those, if that is made before the loop.
class OpenLoop {
 public:
  /// `current` points at this for as long as it lives.
  OpenLoop(Graph& graph, OpenLoop*& current)
      : outside_(graph.insertion()), current_(current), outer_(std::exchange(current, this)) {}
  OpenLoop(const OpenLoop&) = delete;
  OpenLoop& operator=(const OpenLoop&) = delete;
  ~OpenLoop() { current_ = outer_; }

  /// The value, made before the loop if it can be. Each import of the body gets the same one.
  Value hoisted(Value value);

  const Region* body = nullptr;

 private:
  Region& outside_;
  OpenLoop*& current_;
  OpenLoop* outer_;
  std::vector<const Node*> made_;
};

}  // namespace brz::tf
