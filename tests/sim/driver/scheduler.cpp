#include "tests/sim/driver/scheduler.h"

#include <algorithm>

namespace sim {

bool Point::is_reached() const { return stream == nullptr || stream->finished >= count; }

Point end_of(const std::shared_ptr<Stream>& stream) {
  return {stream, stream->finished + stream->pending.size()};
}

void run_until(const Point& point) {
  while (!point.is_reached()) {
    const Operation& operation = point.stream->pending.front();
    for (const Point& earlier : operation.after) run_until(earlier);
    if (operation.run) operation.run();
    point.stream->pending.pop_front();
    ++point.stream->finished;
  }
}

bool poll(const Point& point) {
  if (point.is_reached()) return true;
  if (point.stream->polled < point.count) {
    point.stream->polled = point.count;
    return false;
  }
  run_until(point);
  return true;
}

std::shared_ptr<Stream> Scheduler::add_stream(int device, StreamKind kind) {
  std::erase_if(streams_, [](const std::shared_ptr<Stream>& stream) {
    return stream.use_count() == 1 && stream->pending.empty();
  });
  return streams_.emplace_back(std::make_shared<Stream>(Stream{device, kind}));
}

Point Scheduler::enqueue(const std::shared_ptr<Stream>& stream, Operation operation) {
  if (stream->kind != StreamKind::non_blocking) {
    const StreamKind rival =
        stream->kind == StreamKind::null ? StreamKind::blocking : StreamKind::null;
    for (const std::shared_ptr<Stream>& other : streams_) {
      if (other->device == stream->device && other->kind == rival && !other->pending.empty()) {
        operation.after.push_back(end_of(other));
      }
    }
  }
  stream->pending.push_back(std::move(operation));
  return end_of(stream);
}

Point Scheduler::join_blocking(const std::shared_ptr<Stream>& null_stream) {
  enqueue(null_stream, {});
  // A marker that adds nothing is taken back, or polling would chase it for ever.
  std::deque<Operation>& pending = null_stream->pending;
  const auto is_same = [](const Point& a, const Point& b) {
    return a.stream == b.stream && a.count == b.count;
  };
  const std::vector<Point>& added = pending.back().after;
  if (added.empty() ||
      (pending.size() > 1 && std::ranges::equal(added, pending.end()[-2].after, is_same))) {
    pending.pop_back();
  }
  return end_of(null_stream);
}

void Scheduler::finish_all_on(int device) {
  // The newest stream goes first: its work is the likeliest to lack a wait for an older one's.
  for (std::size_t i = streams_.size(); i-- > 0;) {
    if (streams_[i]->device == device) run_until(end_of(streams_[i]));
  }
}

void Scheduler::discard_all() {
  for (const std::shared_ptr<Stream>& stream : streams_) {
    stream->finished += stream->pending.size();
    stream->pending.clear();
  }
}

const Operation* Scheduler::pending_user_of(u64 resource) const {
  for (const std::shared_ptr<Stream>& stream : streams_) {
    for (const Operation& operation : stream->pending) {
      if (std::count(operation.uses.begin(), operation.uses.end(), resource) != 0)
        return &operation;
    }
  }
  return nullptr;
}

}  // namespace sim
