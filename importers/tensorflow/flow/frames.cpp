#include "importers/tensorflow/flow/frames.h"

#include <algorithm>
#include <map>

#include "ir/limits.h"

namespace brz::tf {
namespace {

/// Each task comes after those that it reads, but for the edges that lead back in loops.
std::vector<int> sorted_tasks(const Body& body) {
  const size_t count = body.tasks.size();
  std::vector<std::vector<int>> users(count);
  std::vector<int> waiting(count);
  std::vector<int> order;
  for (int task = 0; task < std::ssize(body.tasks); ++task) {
    for (const int source : sources_of(body, body.tasks[task])) {
      users[source].push_back(task);
      ++waiting[task];
    }
    if (waiting[task] == 0) order.push_back(task);
  }
  for (size_t next = 0; next < order.size(); ++next) {
    for (const int user : users[order[next]]) {
      if (--waiting[user] == 0) order.push_back(user);
    }
  }
  if (order.size() == count) return order;
  // Going back from any task that still waits leads into a cycle.
  const auto waits = [&](int task) { return waiting[task] > 0; };
  auto task = static_cast<int>(std::ranges::max_element(waiting) - waiting.begin());
  for (std::vector<bool> seen(count); !seen[task];) {
    seen[task] = true;
    const std::vector<int> sources = sources_of(body, body.tasks[task]);
    task = *std::ranges::find_if(sources, waits);
  }
  fail_invalid("the graph has a cycle through {}", describe(*body.tasks[task].node));
}

class FrameFinder {
 public:
  explicit FrameFinder(const Body& body)
      : body_(body), found_{{Frames::Frame()}, std::vector<int>(body.tasks.size())} {}

  Frames run() {
    for (const int number : sorted_tasks(body_)) {
      const Task& task = body_.tasks[number];
      const std::vector<int> sources = sources_of(body_, task);
      int frame = sources.empty() ? 0 : frame_after(sources.front());
      for (const int source : sources) expect_in(frame, source, task);
      if (task.kind == Task::Kind::enter) frame = child(frame, *task.node);
      if (frame == 0 &&
          (task.kind == Task::Kind::exit || task.kind == Task::Kind::next_iteration)) {
        fail_invalid("{} is in no loop", describe(*task.node));
      }
      found_.frame_of[number] = frame;
      found_.frames[frame].tasks.push_back(number);
    }
    for (int number = 0; number < std::ssize(body_.tasks); ++number) {
      const Task& task = body_.tasks[number];
      if (const Edge* back = back_edge(body_, task))
        expect_in(found_.frame_of[number], back->task, task);
    }
    for (const Edge result : body_.results) {
      if (frame_after(result.task) == 0) continue;
      fail_invalid("{} is inside a loop, so it cannot be fetched",
                   describe(*body_.tasks[result.task].node));
    }
    return std::move(found_);
  }

 private:
  /// The frame of a task's outputs.
  int frame_after(int task) const {
    const int frame = found_.frame_of[task];
    return body_.tasks[task].kind == Task::Kind::exit ? found_.frames[frame].parent : frame;
  }

  void expect_in(int frame, int source, const Task& user) const {
    if (frame_after(source) == frame) return;
    fail_invalid(
        "{} has inputs from inside and outside the loop '{}'; a value in a loop cannot be fed",
        describe(*user.node), found_.frames[std::max(frame, frame_after(source))].name);
  }

  int child(int parent, const NodeDef& enter) {
    const AttrDef* name = find_attribute(enter.attributes, "frame_name");
    if (name == nullptr || name->texts.empty()) fail_invalid("{} names no loop", describe(enter));
    const auto [found, is_new] =
        children_.emplace(std::pair(parent, name->texts.front()), std::ssize(found_.frames));
    if (is_new) {
      const int depth = found_.frames[parent].depth + 1;
      if (depth > kMaxNesting) fail_unsupported("loops nest more than {} deep", kMaxNesting);
      found_.frames[parent].children.push_back(found->second);
      found_.frames.push_back({name->texts.front(), parent, depth});
    }
    return found->second;
  }

  const Body& body_;
  Frames found_;
  std::map<std::pair<int, std::string_view>, int> children_;
};

}  // namespace

Frames find_frames(const Body& body) { return FrameFinder(body).run(); }

std::vector<int> sources_of(const Body& body, const Task& task) {
  std::vector<int> sources = task.controls;
  const Edge* back = back_edge(body, task);
  for (const Edge& input : task.inputs) {
    if (&input != back) sources.push_back(input.task);
  }
  return sources;
}

const Edge* back_edge(const Body& body, const Task& task) {
  if (task.kind != Task::Kind::merge || task.inputs.size() != 2) return nullptr;
  const auto found = std::ranges::find(task.inputs, Task::Kind::next_iteration,
                                       [&](Edge input) { return body.tasks[input.task].kind; });
  return found == task.inputs.end() ? nullptr : &*found;
}

}  // namespace brz::tf
