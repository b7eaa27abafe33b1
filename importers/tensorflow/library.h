// The functions of a graph, each scheduled when it is first called.
#pragma once

#include <map>
#include <string_view>

#include "importers/common/missing_ops.h"
#include "importers/tensorflow/flow/schedule.h"

namespace brz::tf {

/// What a body and the functions that it calls have in them.
struct Survey {
  MissingOps missing;
  bool has_devices = false;
  bool asks_whether_set = false;  // of a variable
};

class Library {
 public:
  explicit Library(const GraphDef& graph);

  /// Null if there is none.
  const FunctionDef* find(std::string_view name) const;
  const FunctionDef& function(std::string_view name) const;
  const Schedule& schedule_of(const FunctionDef& function);

  Survey survey(const Body& body);

 private:
  Functions functions_;
  std::map<std::string_view, Schedule> schedules_;
};

}  // namespace brz::tf
