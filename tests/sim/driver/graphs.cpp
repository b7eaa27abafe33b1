// Graphs: making them, capturing them from streams, and launching them.
#include "tests/sim/driver/driver.h"

using namespace sim;

namespace {

// The newest node that is ready goes first: it is the likeliest to lack an edge from an older one.
NodeIndices order_of(const Graph& graph) {
  std::vector<NodeIndices> followers(graph.nodes.size());
  std::vector<std::size_t> waits(graph.nodes.size());
  NodeIndices ready;
  for (std::size_t i = 0; i < graph.nodes.size(); ++i) {
    for (const std::size_t earlier : graph.nodes[i].after) followers[earlier].push_back(i);
    waits[i] = graph.nodes[i].after.size();
    if (waits[i] == 0) ready.push_back(i);
  }
  NodeIndices order;
  while (!ready.empty()) {
    order.push_back(ready.back());
    ready.pop_back();
    for (const std::size_t later : followers[order.back()]) {
      if (--waits[later] == 0) ready.push_back(later);
    }
  }
  return order;
}

}  // namespace

int cuStreamBeginCapture_v2(CUstream stream, int mode) {
  return call(__func__, Call::work, [&](Driver& driver) {
    if (mode < 0 || mode > 2) violate(invalid_value, {"unknown mode of capture ", mode});
    driver.captures.begin(driver.stream(stream), static_cast<CaptureMode>(mode));
  });
}

int cuStreamIsCapturing(CUstream stream, int* status) {
  return call(__func__, Call::query, [&](Driver& driver) {
    const std::shared_ptr<Capture> capture = driver.captures.of(*driver.stream(stream));
    required(status) = 0;
    if (capture) *status = capture->is_invalidated ? 2 : 1;
  });
}

int cuStreamEndCapture(CUstream stream, CUgraph* graph) {
  CUgraph made = nullptr;
  const int result = call(__func__, Call::release, [&](Driver& driver) {
    required(graph);
    Graph captured = driver.captures.end(*driver.stream(stream));
    made = new_handle<CUgraph>();
    driver.graphs.emplace(made, std::move(captured));
  });
  // A call that was made to fail ends the capture, but gives no graph.
  if (result != success && made != nullptr) {
    inspect([&](Driver& driver) { driver.graphs.erase(made); });
  }
  if (graph != nullptr) *graph = result == success ? made : nullptr;
  return result;
}

int cuGraphCreate(CUgraph* graph, unsigned flags) {
  return call(__func__, Call::work, [&](Driver& driver) {
    if (flags != 0) violate(invalid_value, {"the flags must be 0"});
    const int device = driver.current_device().index;
    required(graph) = new_handle<CUgraph>();
    driver.graphs.emplace(*graph, Graph{device});
  });
}

int cuGraphDestroy(CUgraph graph) {
  return call(__func__, Call::release, [&](Driver& driver) {
    driver.require_current(look_up(driver.graphs, graph, "graph").device, "graph");
    driver.graphs.erase(graph);
  });
}

int cuGraphInstantiateWithFlags(CUgraphExec* executable, CUgraph graph, unsigned long long flags) {
  return call(__func__, Call::work, [&](Driver& driver) {
    const Graph& source = look_up(driver.graphs, graph, "graph");
    driver.require_current(source.device, "graph");
    if (flags != 0) violate(invalid_value, {"the flags must be 0"});
    required(executable) = new_handle<CUgraphExec>();
    driver.executable_graphs.emplace(*executable, ExecutableGraph{source});
  });
}

int cuGraphExecDestroy(CUgraphExec executable) {
  return call(__func__, Call::release, [&](Driver& driver) {
    driver.require_current(look_up(driver.executable_graphs, executable, "graph").device, "graph");
    driver.executable_graphs.erase(executable);
  });
}

int cuGraphLaunch(CUgraphExec executable, CUstream stream) {
  return call(__func__, Call::work, [&](Driver& driver) {
    ExecutableGraph& graph = look_up(driver.executable_graphs, executable, "graph");
    driver.require_current(graph.device, "graph");
    const auto queue = driver.stream(stream);
    if (queue->device != graph.device) {
      violate(invalid_handle, {"the stream is on device ", queue->device,
                               ", and the graph on device ", graph.device});
    }
    if (const std::shared_ptr<Capture> capture = driver.captures.of(*queue)) {
      capture->invalidate(capture_unsupported, {"the launch of a graph cannot be captured"});
    }
    if (graph.released_kind != nullptr) {
      violate(illegal_address, {"the ", graph.released_kind, " that the graph uses is gone"});
    }
    Point last = driver.submit(queue, {.after = {graph.last_launch}});
    for (const std::size_t index : order_of(graph)) {
      last = driver.submit(queue, graph.nodes[index].operation);
    }
    graph.last_launch = last;
  });
}
