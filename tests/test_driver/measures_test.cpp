#include "tests/test_driver/harness.h"

namespace {

// Of one launch on 16 KiB, whose kernel has 16 KiB of shared memory `wide`.
SimCudaLaunch measure(const std::string& body, unsigned blocks = 1, unsigned threads = 32) {
  start();
  sim_cuda_start_measuring();
  const Snippet snippet = {body, "", ".shared .align 128 .b8 wide[16384];"};
  REQUIRE(launch_grid(load(snippet), allocate(16384), blocks, threads) == 0);
  const int status = cuCtxSynchronize();
  INFO(body << "\n" << last_violation());
  REQUIRE(status == 0);
  SimCudaLaunch record;
  REQUIRE(sim_cuda_measured_launches() == 1);
  REQUIRE(sim_cuda_measured_launch(0, &record));
  return record;
}

// Thread t's place is at %d0 in global memory, and at %r0 in shared memory.
std::string strided(int bytes) {
  const std::string stride = std::to_string(bytes);
  return "mad.wide.u32 %d0, %t, " + stride + ", %base; mov.u32 %r0, wide; mad.lo.u32 %r0, %t, " +
         stride + ", %r0;";
}

std::int64_t conflicts(int stride, const std::string& access) {
  return measure(strided(stride) + access).bank_conflicts;
}

// The instructions that every snippet has.
constexpr int frame = 6;

}  // namespace

TEST_CASE("launches are measured only on request") {
  start();
  REQUIRE(launch(load(Snippet{}), 0) == 0);
  REQUIRE(cuCtxSynchronize() == 0);
  SimCudaLaunch record;
  CHECK(!sim_cuda_measured_launch(0, &record));

  record = measure("", 3, 40);
  CHECK(std::string(record.kernel) == "k");
  CHECK(record.blocks == 3);
  CHECK(record.threads_per_block == 40);
  CHECK(record.shared_bytes == 256);
  CHECK(record.warp_instructions == 3 * 2 * frame);
  CHECK(record.global_bytes == 0);
}

TEST_CASE("global memory moves in whole sectors for each request of a warp") {
  const std::string read = "ld.global.u32 %r1, [%d0];";
  CHECK(measure(strided(0) + read).global_bytes == 32);
  CHECK(measure(strided(4) + read).global_bytes == 128);
  CHECK(measure(strided(4) + "st.global.u32 [%d0+4], 0;").global_bytes == 160);
  CHECK(measure(strided(128) + read).global_bytes == 1024);
  CHECK(measure(strided(128) + "setp.lt.u32 %p0, %t, 3; @%p0 " + read).global_bytes == 96);
  CHECK(measure("and.b32 %r1, %t, 1; mad.wide.u32 %d0, %r1, 64, %base;" + read).global_bytes == 64);
  CHECK(measure(strided(16) + "cp.async.cg.shared.global [%r0], [%d0], 16;").global_bytes == 512);
  CHECK(measure(strided(16) + "cp.async.cg.shared.global [%r0], [%d0], 16, 0;").global_bytes == 0);

  const SimCudaLaunch repeated = measure(strided(4) + read + read, 3);
  CHECK(repeated.global_bytes == 6 * 128);
  CHECK(repeated.distinct_global_bytes == 128);
}

TEST_CASE("bank conflicts are the wavefronts beyond the least for the width") {
  const std::string word = "st.shared.u32 [%r0], 0;";
  CHECK(conflicts(0, word) == 0);
  CHECK(conflicts(4, word) == 0);
  CHECK(conflicts(8, word) == 1);
  CHECK(conflicts(128, word) == 31);
  CHECK(conflicts(132, word) == 0);
  CHECK(conflicts(2, "st.shared.u16 [%r0], 0;") == 0);
  CHECK(conflicts(8, "st.shared.u64 [%r0], 0;") == 0);
  CHECK(conflicts(16, "st.shared.u64 [%r0], 0;") == 2);

  const std::string copy = "cp.async.cg.shared.global [%r0], [%d0], 16;";
  CHECK(conflicts(16, copy) == 0);
  CHECK(conflicts(64, copy) == 4 * 3);
  CHECK(measure(strided(64) + copy).shared_wavefronts == 16);

  const std::string matrices = copy +
                               "cp.async.wait_all; bar.sync 0;"
                               "ldmatrix.sync.aligned.m8n8.x2.shared.b16 {%r1, %r2}, [%r0];";
  CHECK(conflicts(128, matrices) == 4 * 7 + 2 * 7);
  CHECK(conflicts(144, matrices) == 0);
}

TEST_CASE("instructions are counted for each thread, and by kind") {
  const SimCudaLaunch loop = measure(
      "mov.u32 %r1, 0; again: ld.global.u32 %r2, [%base]; fma.rn.f32 %r2, %r2, %r2, %r2;"
      "add.u32 %r1, %r1, 1; setp.le.u32 %p0, %r1, %t; @%p0 bra again;");
  CHECK(loop.longest_thread == frame + 1 + 32 * 5);
  CHECK(loop.fma_instructions == 32);
  CHECK(loop.memory_waits == 32);

  const SimCudaLaunch forked = measure(
      "setp.eq.u32 %p0, %t, 0; @%p0 bra first; mov.u32 %r0, 0; bra join;"
      "first: cvt.rn.f16x2.f32 %r0, %t, %t; join:"
      "mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32"
      "{%r0,%r1,%r2,%r3}, {%t,%t,%t,%t}, {%t,%t}, {%t,%t,%t,%t};");
  CHECK(forked.longest_thread == frame + 5);
  CHECK(forked.warp_instructions == frame + 6);
  CHECK(forked.mma_instructions == 1);
}
