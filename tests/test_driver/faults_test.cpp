#include "tests/test_driver/harness.h"

namespace {

constexpr const char* globals =
    ".extern .shared .align 4 .b8 dynamic[]; .const .b32 fixed; .shared .b32 second;";

// Runs 64 threads on 255 bytes, with 16 bytes of dynamic shared memory.
int outcome_of(const std::string& body) {
  start({.branch_limit = 1000});
  REQUIRE(launch(load(Snippet{body, "", globals}), allocate(255), 64, nullptr, 16) == 0);
  return cuCtxSynchronize();
}

void check_fault(const std::string& body, int code, const char* message) {
  INFO(body);
  CHECK(outcome_of(body) == code);
  CHECK_THAT(last_violation(), mentions(message));
  CUdeviceptr address = 0;
  CHECK(cuMemAlloc_v2(&address, 4) == code);
}

void check_legal(const std::string& body) {
  const int outcome = outcome_of(body);
  INFO(body << "\n" << last_violation());
  CHECK(outcome == 0);
}

const std::string write_own = "st.shared.u32 [%slot], %t;";
// Thread t's neighbour is in its warp, and its opposite in the other one.
const std::string find_others =
    "mov.u32 %r3, tile; xor.b32 %r1, %t, 1; mad.lo.u32 %r1, %r1, 4, %r3;"
    "xor.b32 %r2, %t, 32; mad.lo.u32 %r2, %r2, 4, %r3;";
const std::string read_neighbour = find_others + "ld.shared.u32 %r0, [%r1];";
const std::string read_opposite = find_others + "ld.shared.u32 %r0, [%r2];";
const std::string barrier = "bar.sync 0;";

}  // namespace

TEST_CASE("a fault names its kernel, thread and instruction") {
  check_fault("st.global.u32 [%own], 0;", 700, "offset 252 of an allocation of 255 bytes");
  start();
  CHECK(launch(load(Snippet{"st.global.u32 [%own], 0;"}), allocate(255), 64) == 0);
  CHECK(counters().violations == 0);
  CHECK(cuCtxSynchronize() == 700);
  CHECK_THAT(last_violation(),
             mentions("kernel 'k', block (0, 0, 0), thread (63, 0, 0), line 11: st.global.u32"));
}

TEST_CASE("every access is checked to the byte") {
  check_legal("ld.global.u8 %r0, [%base+254];");
  check_fault("ld.global.u8 %r0, [%base+255];", 700, "out of range");
  check_fault("ld.global.u8 %r0, [%base+-1];", 700, "offset -1");
  check_fault("mov.b64 %d0, 0; ld.u32 %r0, [%d0];", 700, "not device memory");
  check_fault("ld.global.u32 %r0, [%base+2];", 716, "misaligned");
  check_fault("ld.global.v4.u32 {%r0, %r1, %r2, %r3}, [%base+8];", 716, "of 16 bytes");
  check_fault("st.shared.u64 [%slot], %base;", 716, "misaligned");
  check_fault(".local .b32 stack[2]; st.local.u32 [stack+8], 0;", 700, "local address 8");
  check_fault("ld.param.u32 %r0, [argument+8];", 700, "parameter address 8");
  check_fault("cvta.const.u64 %d0, fixed; st.u32 [%d0], 0;", 700, "constant memory");
  check_fault("cvta.shared.u64 %d0, tile; ld.global.u32 %r0, [%d0];", 700, "not device memory");
  check_fault("st.shared.u32 [second], 0; st.shared.u32 [tile+256], 0;", 700, "out of range");
  check_legal("st.shared.u32 [dynamic+12], 0;");
  check_fault("st.shared.u32 [dynamic+16], 0;", 700, "out of range");
}

TEST_CASE("freed memory stays inaccessible") {
  start();
  const CUdeviceptr freed = allocate(4);
  CHECK(cuMemFree_v2(freed) == 0);
  allocate(4);
  CHECK(launch(load(Snippet{"ld.global.u32 %r0, [%base];"}), freed) == 0);
  CHECK(cuCtxSynchronize() == 700);
  CHECK_THAT(last_violation(), mentions("freed"));
}

TEST_CASE("shared memory must be written before it is read") {
  check_fault("ld.shared.u32 %r0, [%slot];", 719, "uninitialised");
  check_fault("st.shared.u8 [%slot], 0; ld.shared.u16 %h0, [%slot];", 719, "uninitialised");
  check_fault("red.shared.add.u32 [tile], 1;", 719, "uninitialised");

  start();
  CUfunction one_block_writes =
      load(Snippet{"mov.u32 %r0, %ctaid.x; setp.eq.u32 %p0, %r0, 1; @%p0 st.shared.u32 [tile], 0;"
                   "ld.shared.u32 %r0, [tile];"});
  CUdeviceptr unused = 0;
  void* parameters[] = {&unused};
  CHECK(cuLaunchKernel(one_block_writes, 3, 1, 1, 1, 1, 1, 0, nullptr, parameters, nullptr) == 0);
  CHECK(cuCtxSynchronize() == 719);
}

TEST_CASE("races in shared memory are faults") {
  const std::string filled = write_own + barrier;
  check_legal(filled + read_opposite + barrier + write_own);
  check_legal(write_own + "ld.shared.u32 %r0, [%slot];" + write_own);
  check_fault(filled + write_own + read_opposite, 719, "race");
  check_fault(filled + read_opposite + write_own, 719, "race");
  check_fault(write_own + read_neighbour, 719, "thread 1 wrote");
  check_fault(filled + read_neighbour + write_own, 719, "thread 1 read");
  check_fault(
      filled + "ld.shared.u32 %r0, [tile]; setp.eq.u32 %p0, %t, 63; @%p0 st.shared.u32 [tile], 1;",
      719, "other threads read");
  check_fault("st.shared.u32 [tile], %t;", 719, "race");
  check_legal("st.shared.u32 [tile], 7;");
  check_legal("mov.u32 %r0, tile; add.u32 %r0, %r0, %t; st.shared.u8 [%r0], %t;");

  const std::string warp_barrier = "bar.warp.sync -1;";
  check_legal(write_own + warp_barrier + read_neighbour + warp_barrier + write_own);
  check_fault(filled + write_own + warp_barrier + read_opposite, 719, "race");

  const std::string count = "red.shared.add.u32 [tile], 1;";
  check_legal(filled + count + barrier + read_opposite);
  check_fault(filled + count + "ld.shared.u32 %r0, [tile];", 719, "atomic");
}

TEST_CASE("threads must meet at the same barrier") {
  for (const std::string limit : {"5", "32"}) {
    const std::string split = "setp.lt.u32 %p0, %t, " + limit + ";";
    check_fault(split + "@%p0 bar.sync 0; @!%p0 bar.sync 0;", 715, "divergent barrier");
    check_legal(split + "@%p0 barrier.sync 0; @!%p0 barrier.sync 0;");
    check_fault(split + "@%p0 barrier.sync 0; @!%p0 barrier.sync 1;", 715, "divergent barrier");
    check_legal(split + "@%p0 ret; bar.sync 0;");
    check_legal(split + "@%p0 bra late; join: bar.sync 0; ret; late: bra join;");
  }
}

TEST_CASE("lanes must agree about a shuffle") {
  const std::string low_half = "mov.u32 %r1, %laneid; setp.lt.u32 %p0, %r1, 16;";
  check_legal(low_half + "@%p0 shfl.sync.bfly.b32 %r0, %t, 8, 31, 0xFFFF;");
  check_fault("shfl.sync.bfly.b32 %r0, %t, 8, 31, 0xFFFF;", 715, "outside its own mask");
  check_fault(low_half + "@%p0 shfl.sync.bfly.b32 %r0, %t, 16, 31, 0xFFFF;", 715,
              "outside the mask");
  check_fault(low_half + "@%p0 ret; shfl.sync.bfly.b32 %r0, %t, 16, 31, -1;", 715, "inactive");
  check_fault(low_half + "@%p0 shfl.sync.bfly.b32 %r0, %t, 1, 31, -1; bar.sync 0;", 715,
              "do not come");
  check_fault(low_half +
                  "@%p0 ret; mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32"
                  "{%r0,%r1,%r2,%r3}, {%t,%t,%t,%t}, {%t,%t}, {%t,%t,%t,%t};",
              715, "all 32 lanes");
}

TEST_CASE("traps and endless loops end the kernel") {
  check_fault("trap;", 719, "trapped");
  check_fault("again: bra again;", 702, "has not ended");
  check_fault("table: .branchtargets end, end; brx.idx %t, table; end:", 718, "branch 2 of 2");
}
