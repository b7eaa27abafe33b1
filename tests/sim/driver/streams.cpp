// Streams and events.
#include "tests/sim/driver/driver.h"

using namespace sim;

namespace {

using Clock = std::chrono::steady_clock;

Event& event_of(Driver& driver, CUevent handle) {
  driver.current_device();
  return look_up(driver.events, handle, "event");
}

// For calls that ask how far the work before an event has come.
const Event& observed_event(Driver& driver, CUevent handle) {
  const Event& event = event_of(driver, handle);
  if (event.captured) {
    const char* const reason = "the event was recorded in a capture";
    if (const auto capture = event.captured->capture.lock())
      capture->invalidate(captured_event, {reason});
    violate(invalid_value, {reason});
  }
  driver.captures.check_unsafe_call();
  return event;
}

// For the NULL stream, that includes the work of the blocking streams.
Point all_work_of(Driver& driver, CUstream handle) {
  const auto stream = driver.stream(handle);
  driver.captures.check_wait_for(*stream);
  if (stream->kind != StreamKind::null) return end_of(stream);
  driver.captures.check_use_of_null_stream(stream->device);
  return driver.scheduler.join_blocking(stream);
}

int elapsed_time(const char* function, float* milliseconds, CUevent start, CUevent end) {
  return call(function, Call::work, [&](Driver& driver) {
    const Event& first = observed_event(driver, start);
    const Event& last = observed_event(driver, end);
    if (!first.time || !last.time) violate(invalid_handle, {"an event was never recorded"});
    if (!first.is_timed || !last.is_timed)
      violate(invalid_handle, {"an event has timing turned off"});
    if (first.device != last.device)
      violate(invalid_handle, {"the events are on different devices"});
    if (!first.point.is_reached() || !last.point.is_reached()) decline(not_ready);
    required(milliseconds) =
        std::chrono::duration<float, std::milli>(*last.time - *first.time).count();
  });
}

}  // namespace

int cuStreamCreate(CUstream* stream, unsigned flags) {
  return call(__func__, Call::work, [&](Driver& driver) {
    const int device = driver.current_device().index;
    if (flags > 1) violate(invalid_value, {"unknown flags ", Piece::hex(flags)});
    required(stream) = new_handle<CUstream>();
    driver.streams[*stream] = driver.scheduler.add_stream(
        device, flags == 1 ? StreamKind::non_blocking : StreamKind::blocking);
  });
}

int cuStreamDestroy_v2(CUstream stream) {
  return call(__func__, Call::release, [&](Driver& driver) {
    driver.current_device();
    driver.captures.abandon(*look_up(driver.streams, stream, "stream"));
    driver.streams.erase(stream);
  });
}

int cuStreamQuery(CUstream stream) {
  return call(__func__, Call::work, [&](Driver& driver) {
    if (!poll(all_work_of(driver, stream))) decline(not_ready);
  });
}

int cuStreamSynchronize(CUstream stream) {
  return call(__func__, Call::wait,
              [&](Driver& driver) { run_until(all_work_of(driver, stream)); });
}

int cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags) {
  return call(__func__, Call::work, [&](Driver& driver) {
    if (flags != 0) violate(invalid_value, {"the flags must be 0"});
    const Event& awaited = event_of(driver, event);
    const auto queue = driver.stream(stream);
    if (awaited.captured) return driver.captures.wait(queue, *awaited.captured);
    const std::shared_ptr<Capture> capture = driver.captures.of(*queue);
    if (!capture) {
      driver.submit(queue, {.after = {awaited.point}});
    } else if (awaited.point.stream != nullptr) {
      capture->invalidate(capture_isolation, {"the event was recorded outside the capture"});
    }
  });
}

int cuEventCreate(CUevent* event, unsigned flags) {
  return call(__func__, Call::work, [&](Driver& driver) {
    constexpr unsigned disable_timing = 2;
    const int device = driver.current_device().index;
    if (flags > 3) violate(invalid_value, {"unknown flags ", Piece::hex(flags)});
    required(event) = new_handle<CUevent>();
    driver.events[*event] = {device, (flags & disable_timing) == 0};
  });
}

int cuEventDestroy_v2(CUevent event) {
  return call(__func__, Call::release, [&](Driver& driver) {
    event_of(driver, event);
    driver.events.erase(event);
  });
}

int cuEventRecord(CUevent event, CUstream stream) {
  return call(__func__, Call::work, [&](Driver& driver) {
    Event& recorded = event_of(driver, event);
    const auto queue = driver.stream(stream);
    if (queue->device != recorded.device) {
      violate(invalid_handle, {"the event is on device ", recorded.device,
                               ", and the stream on device ", queue->device});
    }
    if (const std::shared_ptr<Capture> capture = driver.captures.of(*queue)) {
      capture->require_valid();
      recorded.captured = {capture, capture->frontier_of(*queue)};
      return;
    }
    recorded.captured.reset();
    recorded.time = std::make_shared<Clock::time_point>();
    recorded.point =
        driver.submit(queue, {.run = [time = recorded.time] { *time = Clock::now(); }});
  });
}

int cuEventQuery(CUevent event) {
  return call(__func__, Call::work, [&](Driver& driver) {
    if (!poll(observed_event(driver, event).point)) decline(not_ready);
  });
}

int cuEventSynchronize(CUevent event) {
  return call(__func__, Call::wait,
              [&](Driver& driver) { run_until(observed_event(driver, event).point); });
}

int cuEventElapsedTime(float* milliseconds, CUevent start, CUevent end) {
  return elapsed_time(__func__, milliseconds, start, end);
}

int cuEventElapsedTime_v2(float* milliseconds, CUevent start, CUevent end) {
  return elapsed_time(__func__, milliseconds, start, end);
}
