// Finds the loop that each node is in, from the Enter and Exit nodes around it.
#pragma once

#include <string_view>
#include <vector>

#include "importers/tensorflow/flow/body.h"

namespace brz::tf {

struct Frames {
  struct Frame {
    std::string_view name;
    int parent = -1;
    int depth = 0;
    std::vector<int> tasks;  // Enter and Exit nodes are in the loop that they belong to
    std::vector<int> children;
  };

  std::vector<Frame> frames;  // the first is the body itself
  std::vector<int> frame_of;  // by task
};

/// Throws if the body has a cycle that is no loop, or an edge that skips an Enter or Exit.
Frames find_frames(const Body& body);

/// The tasks that this one waits for: its controls and its inputs, without a `back_edge`.
std::vector<int> sources_of(const Body& body, const Task& task);

/// The NextIteration that a loop's Merge reads, or null for any other task.
const Edge* back_edge(const Body& body, const Task& task);

}  // namespace brz::tf
