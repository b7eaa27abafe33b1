#include "tests/test_driver/harness.h"

namespace {

CUfunction increment() {
  return load(
      Snippet{"ld.global.u32 %r0, [%own]; add.u32 %r0, %r0, 1; st.global.u32 [%own], %r0;"});
}

CUdeviceptr settled_zero() {
  const CUdeviceptr address = upload(Words{0});
  REQUIRE(cuCtxSynchronize() == 0);
  return address;
}

std::uint32_t read_on(CUstream stream, CUdeviceptr address) {
  std::uint32_t word = 0;
  REQUIRE(cuMemcpyDtoHAsync_v2(&word, address, 4, stream) == 0);
  REQUIRE(cuStreamSynchronize(stream) == 0);
  return word;
}

}  // namespace

TEST_CASE("the NULL stream is ordered with blocking streams only") {
  start();
  CHECK(read_on(new_stream(0), upload(Words{5})) == 5);
  CHECK(read_on(new_stream(1), upload(Words{5})) != 5);

  const CUdeviceptr word = settled_zero();
  CHECK(launch(increment(), word, 1, new_stream(1)) == 0);
  CHECK(launch(increment(), word, 1, new_stream(0)) == 0);
  CHECK(download(word, 1) == Words{1});
  CHECK(cuCtxSynchronize() == 0);
  CHECK(download(word, 1) == Words{2});
}

TEST_CASE("a wait takes the event as it is at the call") {
  start();
  const CUdeviceptr word = settled_zero();
  CUstream producer = new_stream();
  CUstream consumer = new_stream();
  CUevent event = new_event();
  CHECK(launch(increment(), word, 1, producer) == 0);
  CHECK(cuStreamWaitEvent(consumer, event, 0) == 0);
  CHECK(cuEventRecord(event, producer) == 0);
  CHECK(read_on(consumer, word) == 0);

  CHECK(cuStreamWaitEvent(consumer, event, 0) == 0);
  CHECK(launch(increment(), word, 1, producer) == 0);
  CHECK(cuEventRecord(event, producer) == 0);
  CHECK(cuStreamDestroy_v2(producer) == 0);
  CHECK(read_on(consumer, word) == 1);
  CHECK(cuEventSynchronize(event) == 0);
  CHECK(read_on(consumer, word) == 2);
}

TEST_CASE("pageable sources are staged, and pinned ones read late") {
  start();
  CUstream stream = new_stream();
  const CUdeviceptr word = allocate(4);
  void* pinned = nullptr;
  REQUIRE(cuMemHostAlloc(&pinned, 4, 0) == 0);
  std::uint32_t pageable = 0;
  for (auto* source : {&pageable, static_cast<std::uint32_t*>(pinned)}) {
    *source = 1;
    CHECK(cuMemcpyHtoDAsync_v2(word, source, 4, stream) == 0);
    *source = 2;
    CHECK(read_on(stream, word) == (source == pinned ? 2 : 1));
  }
  pageable = 0;
  CHECK(cuMemcpyDtoHAsync_v2(&pageable, word, 4, stream) == 0);
  CHECK(pageable == 0);
  CHECK(cuStreamSynchronize(stream) == 0);
  CHECK(pageable == 2);
}

TEST_CASE("polling finds work unfinished once") {
  start();
  CUstream stream = new_stream(0);
  CUstream polled = GENERATE(false, true) ? stream : nullptr;
  CHECK(cuStreamQuery(polled) == 0);
  CHECK(launch(increment(), allocate(4), 1, stream) == 0);
  CHECK(cuStreamQuery(polled) == 600);
  CHECK(cuStreamQuery(polled) == 0);
  CHECK(counters().violations == 0);
}

TEST_CASE("elapsed time needs two finished events with timing") {
  start();
  CUevent before = new_event();
  CUevent after = new_event();
  CUevent untimed = new_event(2);
  float milliseconds = -1;
  CHECK(cuEventElapsedTime(&milliseconds, before, after) == 400);
  for (CUevent event : {untimed, before, after}) CHECK(cuEventRecord(event, nullptr) == 0);
  CHECK(cuEventElapsedTime(&milliseconds, before, after) == 600);
  CHECK(cuEventQuery(after) == 600);
  CHECK(cuEventQuery(after) == 0);
  CHECK(cuEventElapsedTime(&milliseconds, untimed, after) == 400);
  CHECK(cuEventElapsedTime(&milliseconds, before, after) == 0);
  CHECK(milliseconds >= 0);
}

TEST_CASE("devices exchange data through peer copies and events") {
  CUcontext first = start({.devices = "80,90"});
  const CUdeviceptr source = settled_zero();
  CUstream producer = new_stream();
  CUevent produced = new_event();
  CUfunction foreign = increment();
  CHECK(launch(foreign, source, 1, producer) == 0);
  CHECK(cuEventRecord(produced, producer) == 0);

  CUcontext second = enter(1);
  const CUdeviceptr target = allocate(4);
  CUstream consumer = new_stream();
  CHECK(launch(foreign, target) == 201);
  CHECK(launch(increment(), target, 1, producer) == 400);
  CHECK(cuEventRecord(produced, consumer) == 400);
  CHECK(cuMemcpyPeerAsync(target, first, source, second, 4, consumer) == 1);

  CHECK(cuMemcpyPeerAsync(target, second, source, first, 4, consumer) == 0);
  CHECK(read_on(consumer, target) == 0);
  CHECK(cuStreamWaitEvent(consumer, produced, 0) == 0);
  CHECK(cuMemcpyPeerAsync(target, second, source, first, 4, consumer) == 0);
  CHECK(read_on(consumer, target) == 1);

  CHECK(cuMemsetD32_v2(target, 9, 1) == 0);
  CHECK(cuMemcpyPeer(source, first, target, second, 4) == 0);
  enter(0);
  CHECK(download(source, 1) == Words{9});
  CHECK(counters().bytes_between_devices == 12);
}

TEST_CASE("a kernel reaches another device's memory only with peer access") {
  CUcontext first = start({.devices = "80,80"});
  const CUdeviceptr word = settled_zero();
  enter(1);
  const bool is_enabled = GENERATE(false, true);
  if (is_enabled) {
    CHECK(cuCtxEnablePeerAccess(first, 0) == 0);
    CHECK(cuCtxEnablePeerAccess(first, 0) == 704);
  }
  CHECK(launch(increment(), word) == 0);
  CHECK(cuCtxSynchronize() == (is_enabled ? 0 : 700));
  CHECK(counters().violations == (is_enabled ? 0 : 1));
}

TEST_CASE("what pending work uses must not be released") {
  start();
  const CUdeviceptr words = allocate(8);
  CUmodule module = load(Snippet{}.ptx());
  CHECK(launch(function_in(module), words + 4) == 0);
  CHECK((GENERATE(false, true) ? cuMemFree_v2(words) : cuModuleUnload(module)) == 700);
  CHECK_THAT(last_violation(), mentions("pending work: kernel 'k'"));
  CHECK(cuCtxSynchronize() == 700);
}
