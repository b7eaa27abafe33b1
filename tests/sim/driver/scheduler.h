// Streams of deferred work. Nothing runs until the host waits for it or for what depends on it.
#pragma once

#include <deque>
#include <functional>

#include "tests/sim/control.h"
#include "tests/sim/machine/kernel.h"

namespace sim {

struct Stream;

// The moment when a stream has finished `count` operations.
struct Point {
  std::shared_ptr<Stream> stream;
  u64 count = 0;

  bool is_reached() const;
};

struct Operation {
  std::string description;
  std::function<void()> run;
  std::vector<u64> uses;  // addresses of allocations, and handles of modules
  std::vector<Point> after;
  std::function<void(SimCudaCounters&)> count;  // when it joins a stream, as often as it does
};

enum class StreamKind : u8 { null, blocking, non_blocking };

struct Stream {
  int device;
  StreamKind kind;
  std::deque<Operation> pending;
  u64 finished = 0;
  u64 polled = 0;
};

Point end_of(const std::shared_ptr<Stream>& stream);

// Runs what the point depends on, and nothing else.
void run_until(const Point& point);

// The first look at unfinished work finds it unfinished, and the next one finds it done.
bool poll(const Point& point);

class Scheduler {
 public:
  std::shared_ptr<Stream> add_stream(int device, StreamKind kind);
  Point enqueue(const std::shared_ptr<Stream>& stream, Operation operation);
  // When the NULL stream, and all that its device's blocking streams hold now, will be done.
  Point join_blocking(const std::shared_ptr<Stream>& null_stream);
  void finish_all_on(int device);
  void discard_all();
  const Operation* pending_user_of(u64 resource) const;

 private:
  std::vector<std::shared_ptr<Stream>> streams_;  // destroyed ones too, while they have work
};

}  // namespace sim
