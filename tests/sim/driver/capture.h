// Stream capture, which records work as a graph, and the calls that it forbids.
#pragma once

#include <thread>

#include "tests/sim/driver/scheduler.h"
#include "tests/sim/error.h"

namespace sim {

using NodeIndices = std::vector<std::size_t>;

struct Graph {
  struct Node {
    Operation operation;
    NodeIndices after;
    const void* handle = nullptr;  // of a node that was added by itself
  };

  int device;
  std::vector<Node> nodes;
  const char* released_kind = nullptr;  // of something that a node uses and that is gone

  void note_release(u64 resource, const char* kind);
};

enum class CaptureMode : u8 { global, thread_local_only, relaxed };

struct Capture {
  Graph graph;
  const Stream* origin;
  CaptureMode mode;
  std::thread::id thread;
  // The origin and the streams that events have drawn in, each with what its next node follows.
  std::vector<std::pair<std::shared_ptr<Stream>, NodeIndices>> streams;
  bool is_invalidated = false;

  NodeIndices& frontier_of(const Stream& stream);
  void require_valid() const;
  [[noreturn]] void invalidate(int code, Message message);
  void add(const Stream& stream, Operation operation);
};

// What an event stands for when a capturing stream records it.
struct CapturedPoint {
  std::weak_ptr<Capture> capture;
  NodeIndices nodes;
};

class Captures {
 public:
  void begin(const std::shared_ptr<Stream>& stream, CaptureMode mode);
  Graph end(const Stream& stream);
  void wait(const std::shared_ptr<Stream>& stream, const CapturedPoint& point);

  // Null if the stream is not capturing.
  std::shared_ptr<Capture> of(const Stream& stream) const;

  // Each of these is a violation, and invalidates the capture, if one that it would disturb is on.
  void check_unsafe_call() const;
  void check_use_of_null_stream(int device) const;
  void check_wait_for(const Stream& stream) const;
  void check_wait_for_device(int device) const;

  void note_release(u64 resource, const char* kind) const;
  void abandon(const Stream& destroyed);
  std::size_t abandon_all_on(int device);  // says how many there were
  std::size_t size() const { return open_.size(); }

 private:
  std::vector<std::shared_ptr<Capture>> open_;
};

}  // namespace sim
