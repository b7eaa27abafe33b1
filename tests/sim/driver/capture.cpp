#include "tests/sim/driver/capture.h"

#include <algorithm>

namespace sim {
namespace {

bool precede_all_nodes(const NodeIndices& last, const Graph& graph) {
  std::vector<bool> is_followed(graph.nodes.size());
  for (const std::size_t index : last) is_followed[index] = true;
  for (const Graph::Node& node : graph.nodes) {
    for (const std::size_t index : node.after) is_followed[index] = true;
  }
  return std::find(is_followed.begin(), is_followed.end(), false) == is_followed.end();
}

}  // namespace

void Graph::note_release(u64 resource, const char* kind) {
  for (const Node& node : nodes) {
    if (std::ranges::count(node.operation.uses, resource) != 0) released_kind = kind;
  }
}

NodeIndices& Capture::frontier_of(const Stream& stream) {
  const auto is_it = [&](const auto& entry) { return entry.first.get() == &stream; };
  return std::ranges::find_if(streams, is_it)->second;
}

void Capture::require_valid() const {
  if (is_invalidated) decline(capture_invalidated);
}

void Capture::invalidate(int code, Message message) {
  is_invalidated = true;
  violate(code, message);
}

void Capture::add(const Stream& stream, Operation operation) {
  require_valid();
  NodeIndices& frontier = frontier_of(stream);
  graph.nodes.push_back({std::move(operation), frontier});
  frontier = {graph.nodes.size() - 1};
}

void Captures::begin(const std::shared_ptr<Stream>& stream, CaptureMode mode) {
  if (stream->kind == StreamKind::null) {
    violate(capture_unsupported, {"the NULL stream cannot be captured"});
  }
  if (of(*stream)) violate(illegal_state, {"the stream is capturing already"});
  open_.push_back(std::make_shared<Capture>(
      Capture{{stream->device}, stream.get(), mode, std::this_thread::get_id(), {{stream, {}}}}));
}

Graph Captures::end(const Stream& stream) {
  const std::shared_ptr<Capture> capture = of(stream);
  if (!capture) violate(illegal_state, {"the stream is not capturing"});
  if (capture->origin != &stream) {
    capture->invalidate(capture_unmatched, {"the capture began in another stream"});
  }
  if (capture->mode != CaptureMode::relaxed && capture->thread != std::this_thread::get_id()) {
    capture->invalidate(capture_wrong_thread, {"the capture began in another thread"});
  }
  std::erase(open_, capture);
  capture->require_valid();
  if (!precede_all_nodes(capture->frontier_of(stream), capture->graph)) {
    violate(capture_unjoined, {"a forked stream has work that the first does not wait for"});
  }
  return std::move(capture->graph);
}

void Captures::wait(const std::shared_ptr<Stream>& stream, const CapturedPoint& point) {
  const std::shared_ptr<Capture> capture = point.capture.lock();
  if (!capture) violate(invalid_value, {"the event was recorded in a capture that has ended"});
  capture->require_valid();
  const std::shared_ptr<Capture> own = of(*stream);
  if (own && own != capture) own->invalidate(capture_merge, {"the event is of another capture"});
  if (stream->kind == StreamKind::null || stream->device != capture->graph.device) {
    capture->invalidate(capture_unsupported, {"this stream cannot join the capture"});
  }
  if (!own) capture->streams.emplace_back(stream, NodeIndices());
  NodeIndices& frontier = capture->frontier_of(*stream);
  frontier.insert(frontier.end(), point.nodes.begin(), point.nodes.end());
}

std::shared_ptr<Capture> Captures::of(const Stream& stream) const {
  for (const std::shared_ptr<Capture>& capture : open_) {
    for (const auto& [member, frontier] : capture->streams) {
      if (member.get() == &stream) return capture;
    }
  }
  return nullptr;
}

void Captures::check_unsafe_call() const {
  for (const std::shared_ptr<Capture>& capture : open_) {
    const bool is_own = capture->thread == std::this_thread::get_id();
    if (capture->mode == CaptureMode::global ||
        (capture->mode == CaptureMode::thread_local_only && is_own)) {
      capture->invalidate(capture_unsupported, {"not allowed while ", is_own ? "this" : "another",
                                                " thread captures a stream"});
    }
  }
}

void Captures::check_use_of_null_stream(int device) const {
  for (const std::shared_ptr<Capture>& capture : open_) {
    for (const auto& [member, frontier] : capture->streams) {
      if (member->device != device || member->kind != StreamKind::blocking) continue;
      capture->invalidate(capture_implicit, {"the NULL stream would wait for a capturing stream"});
    }
  }
}

void Captures::check_wait_for(const Stream& stream) const {
  if (const std::shared_ptr<Capture> capture = of(stream)) {
    capture->invalidate(capture_unsupported, {"the stream is capturing"});
  }
  check_unsafe_call();
}

void Captures::check_wait_for_device(int device) const {
  for (const std::shared_ptr<Capture>& capture : open_) {
    if (capture->graph.device != device) continue;
    capture->invalidate(capture_unsupported, {"a stream of the context is capturing"});
  }
  check_unsafe_call();
}

void Captures::note_release(u64 resource, const char* kind) const {
  for (const std::shared_ptr<Capture>& capture : open_) capture->graph.note_release(resource, kind);
}

void Captures::abandon(const Stream& destroyed) {
  std::erase_if(open_, [&](const auto& capture) { return capture->origin == &destroyed; });
}

std::size_t Captures::abandon_all_on(int device) {
  return std::erase_if(open_, [&](const auto& capture) { return capture->graph.device == device; });
}

}  // namespace sim
