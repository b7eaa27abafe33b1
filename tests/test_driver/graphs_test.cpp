#include <thread>

#include "tests/test_driver/harness.h"

namespace {

enum Mode { global, thread_local_only, relaxed };

// A stream that has begun to capture, and things to use in it.
struct Capturing {
  explicit Capturing(Mode mode = thread_local_only, unsigned stream_flags = 1)
      : stream(new_stream(stream_flags)) {
    REQUIRE(cuMemHostAlloc(reinterpret_cast<void**>(&pinned), 4, 0) == 0);
    REQUIRE(cuCtxSynchronize() == 0);
    REQUIRE(cuStreamBeginCapture_v2(stream, mode) == 0);
  }

  CUgraphExec finish() const {
    CUgraph graph = nullptr;
    CUgraphExec executable = nullptr;
    REQUIRE(cuStreamEndCapture(stream, &graph) == 0);
    REQUIRE(cuGraphInstantiateWithFlags(&executable, graph, 0) == 0);
    REQUIRE(cuGraphDestroy(graph) == 0);
    return executable;
  }

  void check_ends_without_graph(int code) const {
    auto* graph = reinterpret_cast<CUgraph>(stream);
    CHECK(cuStreamEndCapture(stream, &graph) == code);
    CHECK(graph == nullptr);
    CHECK(counters().live_graphs == 0);
    CHECK(cuStreamSynchronize(stream) == 0);
  }

  CUcontext context = start();
  CUmodule module = load(
      Snippet{"ld.global.u32 %r0, [%own]; add.u32 %r0, %r0, 1; st.global.u32 [%own], %r0;"}.ptx());
  CUfunction increment = function_in(module);
  CUdeviceptr words = upload(Words{0, 0});
  CUstream stream;
  CUstream other = new_stream();
  CUevent event = new_event();
  std::uint32_t* pinned = nullptr;
};

}  // namespace

TEST_CASE("a graph replays its kernels, copies and memsets") {
  const Capturing c;
  CHECK(cuMemcpyHtoDAsync_v2(c.words, c.pinned, 4, c.stream) == 0);
  CHECK(launch(c.increment, c.words, 1, c.stream) == 0);
  CHECK(cuMemcpyDtoDAsync_v2(c.words + 4, c.words, 4, c.stream) == 0);
  CHECK(cuMemsetD32Async(c.words, 77, 1, c.stream) == 0);
  CHECK(cuMemcpyDtoHAsync_v2(c.pinned, c.words + 4, 4, c.stream) == 0);
  CUgraphExec graph = c.finish();
  CHECK(download(c.words, 2) == Words{0, 0});
  CHECK(counters().launches == 0);
  CHECK(counters().live_graphs == 1);

  sim_cuda_start_measuring();
  *c.pinned = 5;
  CHECK(cuGraphLaunch(graph, c.stream) == 0);
  CHECK(cuGraphLaunch(graph, c.other) == 0);
  CHECK(cuGraphExecDestroy(graph) == 0);
  CHECK(cuGraphLaunch(graph, c.stream) == 400);
  CHECK(*c.pinned == 5);
  CHECK(cuStreamSynchronize(c.other) == 0);
  CHECK(*c.pinned == 7);
  CHECK(download(c.words, 2) == Words{77, 7});
  CHECK(counters().launches == 2);
  CHECK(counters().bytes_within_device == 8);
  CHECK(counters().live_graphs == 0);
  SimCudaLaunch record;
  REQUIRE(sim_cuda_measured_launch(1, &record));
  CHECK(record.in_graph);
}

TEST_CASE("a call that cannot be captured invalidates the capture") {
  const Capturing c(thread_local_only, 0);
  CUdeviceptr address = 0;
  std::uint32_t pageable = 0;
  switch (GENERATE(0, 1, 2, 3, 4, 5, 6, 7, 8)) {
    case 0: CHECK(cuStreamSynchronize(c.stream) == 900); break;
    case 1: CHECK(cuStreamQuery(c.stream) == 900); break;
    case 2: CHECK(cuCtxSynchronize() == 900); break;
    case 3: CHECK(cuMemAlloc_v2(&address, 4) == 900); break;
    case 4: CHECK(cuMemFree_v2(c.words) == 900); break;
    case 5: CHECK(cuMemcpyHtoDAsync_v2(c.words, &pageable, 4, c.stream) == 900); break;
    case 6: CHECK(launch(c.increment, c.words) == 906); break;
    case 7:
      CHECK(cuEventRecord(c.event, c.stream) == 0);
      CHECK(cuEventSynchronize(c.event) == 907);
      break;
    default:
      CHECK(cuEventRecord(c.event, c.other) == 0);
      CHECK(cuStreamWaitEvent(c.stream, c.event, 0) == 905);
  }
  int status = 0;
  CHECK(cuStreamIsCapturing(c.stream, &status) == 0);
  CHECK(status == 2);
  CHECK(launch(c.increment, c.words, 1, c.stream) == 901);
  c.check_ends_without_graph(901);
  CHECK(counters().violations == 1);
}

TEST_CASE("the mode of a capture decides what other threads may do") {
  const Mode mode = GENERATE(global, thread_local_only, relaxed);
  const Capturing c(mode);
  int allocated = 0;
  int ended = 0;
  std::thread([&] {
    CUdeviceptr address = 0;
    CUgraph graph = nullptr;
    cuCtxSetCurrent(c.context);
    allocated = cuMemAlloc_v2(&address, 4);
    ended = cuStreamEndCapture(c.stream, &graph);
  }).join();
  CHECK(allocated == (mode == global ? 900 : 0));
  CHECK(ended == (mode == relaxed ? 0 : 908));
}

TEST_CASE("a capture begins once, and not in the NULL stream") {
  const Capturing c;
  CUgraph graph = nullptr;
  CHECK(cuStreamBeginCapture_v2(nullptr, relaxed) == 900);
  CHECK(cuStreamBeginCapture_v2(c.stream, relaxed) == 401);
  CHECK(cuStreamEndCapture(c.other, &graph) == 401);
  CHECK(counters().live_graphs == 1);
  CHECK(cuGraphLaunch(c.finish(), c.stream) == 0);
}

TEST_CASE("a forked capture must join again, and its branches are not ordered") {
  const Capturing c;
  CHECK(cuEventRecord(c.event, c.stream) == 0);
  CHECK(cuStreamWaitEvent(c.other, c.event, 0) == 0);
  CHECK(cuMemsetD32Async(c.words, 10, 1, c.stream) == 0);
  CHECK(launch(c.increment, c.words, 2, c.other) == 0);
  if (GENERATE(false, true)) return c.check_ends_without_graph(904);
  CHECK(cuEventRecord(c.event, c.other) == 0);
  CHECK(cuStreamWaitEvent(c.stream, c.event, 0) == 0);
  CHECK(launch(c.increment, c.words, 2, c.stream) == 0);
  CHECK(cuGraphLaunch(c.finish(), nullptr) == 0);
  CHECK(download(c.words, 2) == Words{11, 2});
}

TEST_CASE("what a graph uses must outlive its launches") {
  const Capturing c;
  CHECK(launch(c.increment, c.words, 1, c.stream) == 0);
  CHECK(cuMemcpyDtoHAsync_v2(c.pinned, c.words, 4, c.stream) == 0);
  CUgraphExec graph = c.finish();
  const bool is_pending = GENERATE(false, true);
  if (is_pending) CHECK(cuGraphLaunch(graph, c.stream) == 0);
  const int expected = is_pending ? 700 : 0;
  switch (GENERATE(0, 1, 2)) {
    case 0: CHECK(cuMemFree_v2(c.words) == expected); break;
    case 1: CHECK(cuMemFreeHost(c.pinned) == expected); break;
    default: CHECK(cuModuleUnload(c.module) == expected);
  }
  CHECK(cuGraphLaunch(graph, c.stream) == 700);
  CHECK_THAT(last_violation(), mentions(is_pending ? "pending work" : "the graph uses is gone"));
}

TEST_CASE("the end of a capture that is made to fail leaves nothing behind") {
  const Capturing c;
  sim_cuda_fail_call("cuStreamEndCapture", 1, 2);
  c.check_ends_without_graph(2);
}

TEST_CASE("a pointer tells where it points") {
  const Capturing c;
  unsigned type = 0;
  int device = -1;
  CUdeviceptr start = 0;
  CHECK(cuPointerGetAttribute(&type, 2, c.words + 7) == 0);
  CHECK(type == 2);
  CHECK(cuPointerGetAttribute(&device, 9, c.words) == 0);
  CHECK(device == 0);
  CHECK(cuPointerGetAttribute(&start, 11, c.words + 7) == 0);
  CHECK(start == c.words);
  CHECK(cuPointerGetAttribute(&type, 2, reinterpret_cast<CUdeviceptr>(c.pinned)) == 0);
  CHECK(type == 1);
  CHECK(cuPointerGetAttribute(&type, 2, c.words + 8) == 1);
  CHECK(cuPointerGetAttribute(&type, 2, reinterpret_cast<CUdeviceptr>(&type)) == 1);
  CHECK(counters().violations == 0);
}
