// An executable as an object file and a C header, which need no library at all.
#pragma once

#include <functional>
#include <map>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "compiler/object/labels.h"
#include "compiler/target.h"
#include "runtime/executable.h"

namespace brz {

struct ObjectOptions {
  std::string name;
  HostTarget target;  // the `checkable_target` that the executable was compiled for
  /// Conditions on the inputs' sizes, and whether the graph takes each to be other than 0.
  std::vector<std::pair<Size, bool>> guards;
  /// The inputs whose values the graph assumes, by name.
  std::map<std::string, Tensor> fixed_inputs;
  std::map<std::string, Labels> labels;  // by the name of their output
  /// Gives the results of a region. It packs the weights, so it must work for any target.
  std::function<std::vector<Tensor>(const Region&, std::span<const Tensor>)> evaluate;
};

struct ObjectFiles {
  std::string object;
  std::string header;
};

/// Throws, naming the nodes, if any of the work needs the runtime.
ObjectFiles write_object(const Executable& executable, const ObjectOptions& options);

/// Throws an error that gives the reason, and points to the runtime.
[[noreturn]] void refuse_object(const std::string& reason);

}  // namespace brz
