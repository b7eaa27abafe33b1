// Inputs and outputs in a host program's own device memory, on the test driver.
#include <bit>

#include "tests/api/support.h"
#include "tests/sim/control.h"
#include "tests/sim/driver/api.h"

namespace braze {
namespace {

constexpr int64_t kCount = 64;
constexpr int64_t kBytes = kCount * sizeof(float);

/// A matrix that starts `offset` bytes into an allocation.
class Buffer {
 public:
  Buffer(int gpu, float value, int64_t offset = 0) : gpu_(gpu), offset_(offset) {
    REQUIRE(cuInit(0) == 0);
    REQUIRE(cuDevicePrimaryCtxRetain(&context_, gpu) == 0);
    cuCtxSetCurrent(context_);
    REQUIRE(cuMemAlloc_v2(&start_, kBytes + offset) == 0);
    REQUIRE(cuMemcpyHtoD_v2(start_ + offset, Floats(kCount, value).data(), kBytes) == 0);
    cuCtxSynchronize();
  }
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer() {
    cuCtxSetCurrent(context_);
    cuMemFree_v2(start_);
    cuCtxSetCurrent(nullptr);
    cuDevicePrimaryCtxRelease_v2(gpu_);
  }

  Tensor tensor() const {
    return Tensor::borrow_on("cuda:" + std::to_string(gpu_), DType::f32, {kCount / 8, 8},
                             std::bit_cast<void*>(start_ + offset_));
  }

  bool holds(float value) const {
    Floats values(kCount);
    cuCtxSetCurrent(context_);
    REQUIRE(cuMemcpyDtoH_v2(values.data(), start_ + offset_, kBytes) == 0);
    return values == Floats(kCount, value);
  }

 private:
  int gpu_;
  int64_t offset_;
  CUcontext context_ = nullptr;
  CUdeviceptr start_ = 0;
};

SimCudaCounters counters() {
  SimCudaCounters now;
  sim_cuda_counters(&now);
  return now;
}

Session squaring(const SessionOptions& options) {
  Graph graph;
  const Expr x = graph.input("x", DType::f32, {"n", 8});
  graph.output("y", x * x);
  return Session(graph, options);
}

TEST_CASE("buffers on the model's GPU never pass through the host") {
  const int64_t offset = GENERATE(0, 4);
  const Session session = squaring({.fallback = false, .device = "cuda:0"});
  const Buffer in(0, 3, offset);
  const Buffer out(0, 0, offset);
  const SimCudaCounters before = counters();
  session.run_into({{"x", in.tensor()}}, {out.tensor()});
  const SimCudaCounters after = counters();
  CHECK(after.launches_on[0] > before.launches_on[0]);
  CHECK(after.bytes_to_host == before.bytes_to_host);
  CHECK(after.bytes_to_device == before.bytes_to_device);
  CHECK(out.holds(9));
  CHECK(in.holds(3));
  CHECK(after.violations == 0);
}

TEST_CASE("buffers may be anywhere, wherever the model runs") {
  const std::string device = GENERATE("cpu", "cuda:0", "cuda:1");
  const Session session = squaring({.fallback = false, .device = device});
  const Buffer first(0, 2);
  const Buffer second(1, 0);
  session.run_into({{"x", first.tensor()}}, {second.tensor()});
  CHECK(second.holds(4));
  session.run_into({{"x", second.tensor()}}, {second.tensor()});
  CHECK(values_of(session.run({{"x", second.tensor()}})[0]) == Floats(kCount, 256));
  const Tensor host = floats(Floats(kCount, 5), {kCount / 8, 8});
  session.run_into({{"x", host}}, {first.tensor()});
  session.run_into({{"x", first.tensor()}}, {host});
  CHECK(values_of(host) == Floats(kCount, 625));
  CHECK(session.report().clusters.at(0).device == device);
  CHECK(counters().violations == 0);
}

TEST_CASE("the host may read an input and an output that lie on a GPU") {
  Graph graph;
  const Expr x = graph.input("x", DType::f32, {"n", 8});
  const Expr twice = x + x;
  graph.output("twice", twice);
  const auto device = graph.on("cpu");
  graph.output("product", twice * x);
  const Session session(graph, {.fallback = false, .device = "cuda"});
  const Buffer in(0, 3);
  const Buffer first(0, 0);
  const Buffer second(0, 0);
  session.run_into({{"x", in.tensor()}}, {first.tensor(), second.tensor()});
  CHECK(first.holds(6));
  CHECK(second.holds(18));
  CHECK(counters().violations == 0);
}

TEST_CASE("the host takes over a failed launch, with the same buffers") {
  std::string logged;
  const Session session =
      squaring({.device = "cuda", .log = [&](LogLevel, std::string_view text) { logged = text; }});
  const Buffer in(0, 3);
  const Buffer out(0, 0);
  sim_cuda_fail_call("cuLaunchKernel", 1, 701);
  session.run_into({{"x", in.tensor()}}, {out.tensor()});
  CHECK(out.holds(9));
  CHECK_THAT(logged, mentions("the host takes over"));
}

TEST_CASE("a tensor on a GPU is not read as if it were on the host") {
  const Buffer buffer(1, 0);
  const Tensor tensor = buffer.tensor();
  CHECK(to_string(tensor) == "f32[8, 8] on cuda:1");
  CHECK_THROWS_WITH(tensor.elements<float>(), mentions("on cuda:1"));
  const Tensor nowhere = Tensor::borrow_on("cuda:5", DType::f32, {8, 8}, tensor.data());
  CHECK_THROWS_WITH(squaring({.mode = Mode::interpret}).run({{"x", nowhere}}),
                    mentions("there is no cuda:5"));
  CHECK_THROWS_WITH(Buffer(0, 0, 2).tensor(), mentions("multiple of 4"));
}

}  // namespace
}  // namespace braze
