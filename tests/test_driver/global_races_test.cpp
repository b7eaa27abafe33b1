#include "tests/test_driver/harness.h"

namespace {

// The threads work on 4096 zeroed words. %r15 is the block's index, and %p15 marks its thread 0.
void check(const std::string& body, unsigned blocks, const char* race = nullptr) {
  start();
  INFO(body);
  const Snippet snippet = {"mov.u32 %r15, %ctaid.x; setp.eq.u32 %p15, %t, 0;" + body};
  REQUIRE(launch_grid(load(snippet), upload(Words(4096)), blocks, 64) == 0);
  CHECK(cuCtxSynchronize() == (race != nullptr ? 719 : 0));
  CHECK_THAT(last_violation(), mentions(race != nullptr ? race : ""));
}

const std::string write_own = "st.global.u32 [%own], %t;";
const std::string read_first = "ld.global.u32 %r0, [%base];";
const std::string read_neighbour = "xor.b64 %d0, %own, 4; ld.global.u32 %r0, [%d0];";
const std::string barrier = "bar.sync 0;";
const std::string fence = "membar.gl;";

// Each of three blocks writes 64 words and counts itself. The last to arrive reads them all.
std::string last_block_sums(const std::string& before, const std::string& atomic,
                            const std::string& after, const std::string& load = "ld.global.cg") {
  return "mad.wide.u32 %d0, %r15, 256, %own; st.global.u32 [%d0+256], %t;" + before + "@%p15 " +
         atomic + ".global.add.u32 %r1, [%base], 1; @%p15 st.shared.u32 [tile], %r1;" + after +
         "ld.shared.u32 %r1, [tile]; setp.ne.u32 %p0, %r1, 2; @%p0 ret;" + load +
         ".u32 %r2, [%own+256];" + load + ".u32 %r2, [%own+512];" + load +
         ".u32 %r2, [%own+768]; @%p15 st.global.u32 [%base], 0;";
}

}  // namespace

TEST_CASE("threads of a block need a barrier between their accesses to global memory") {
  check("ld.global.u32 %r0, [%own];" + write_own + "ld.global.u32 %r0, [%own];", 1);
  check(write_own + read_neighbour, 1, "thread 1 wrote with no barrier");
  check(read_neighbour + write_own, 1, "thread 1 read with no barrier");
  check(read_first + "@%p15 st.global.u32 [%base], 1;", 1, "other threads read");
  check(write_own + barrier + read_first + barrier + write_own, 1);
  check(write_own + "bar.warp.sync -1;" + read_neighbour, 1);
  check(write_own + "bar.warp.sync -1;" + read_first, 1, "thread 0 wrote");
  check("st.global.u32 [%base], %t;", 1, "thread 0 wrote");
}

TEST_CASE("races in global memory are found to the byte") {
  const std::string own_byte = "cvt.u64.u32 %d0, %t; add.u64 %d0, %d0, %base;";
  check(write_own + barrier + own_byte + "st.global.u8 [%d0], 9;", 1);
  check(write_own + own_byte + "ld.global.u8 %r0, [%d0];", 1, "race");
  check("st.global.u8 [%own+3], 1; ld.global.v4.u32 {%r0, %r1, %r2, %r3}, [%base];", 1, "race");
  check("ld.global.v4.u32 {%r0, %r1, %r2, %r3}, [%base]; @%p15 st.global.u8 [%base+15], 1;", 1,
        "race");
  check("cp.async.ca.shared.global [%slot], [%base], 4;" + write_own, 1, "race");
}

TEST_CASE("blocks must not share what one of them writes") {
  check(read_first, 3);
  check("st.global.u32 [%own], %r15;", 2, "another block wrote");
  check("ld.global.u32 %r0, [%own]; setp.eq.u32 %p0, %r15, 0; @%p0 " + write_own, 2,
        "another block read");
  check(write_own, 3);
  check("st.global.u32 [%base], 7;", 3);
  check("red.global.add.u32 [%base], 1; ld.volatile.global.u32 %r0, [%base];", 3);
  check("st.relaxed.gpu.global.u32 [%base], %t;", 3);
  check("@%p15 red.global.add.u32 [%base], 1; @%p15 " + read_first, 2, "another block read");
}

TEST_CASE("what a launch reads through the read-only cache it must not write") {
  const std::string cached = "ld.global.nc.u32 %r0, [%own];";
  check(cached + "st.global.u32 [%own+256], %t;", 2);
  check(cached + barrier + write_own, 1, "read through ld.global.nc");
  check(write_own + barrier + cached, 1, "this launch wrote");
}

TEST_CASE("the last block to arrive may read what the others wrote") {
  check(last_block_sums(fence + barrier, "atom", fence + barrier), 3);
  check(last_block_sums(barrier + "@%p15 fence.acq_rel.gpu;", "atom", barrier + fence), 3);
  check(last_block_sums(barrier, "atom.acq_rel.gpu", barrier), 3);

  const char* const unreleased = "another block wrote with no fence";
  check(last_block_sums(barrier, "atom", fence + barrier), 3, unreleased);
  check(last_block_sums(fence, "atom", fence + barrier), 3, unreleased);
  check(last_block_sums("membar.cta;" + barrier, "atom", fence + barrier), 3, unreleased);
  check(last_block_sums("@%p15 " + fence + barrier, "atom", fence + barrier), 3, unreleased);
  check(last_block_sums(fence + barrier, "atom", barrier), 3, "a fence in this block");
  check(last_block_sums(fence + barrier, "atom", fence + barrier, "ld.global.nc"), 3, "nc");
}

TEST_CASE("the search for races in global memory can be turned off") {
  start({.finds_global_races = false});
  REQUIRE(launch(load(Snippet{"st.global.u32 [%base], %t;"}), allocate(4), 64) == 0);
  CHECK(cuCtxSynchronize() == 0);
}

TEST_CASE("a launch may outlast the clock that orders its accesses") {
  start();
  // Time wraps after 2^20 moments in a block of 32 warps, of which one goes on here.
  const Snippet snippet = {
      "setp.ge.u32 %p0, %t, 2; @%p0 ret; mov.u32 %r1, 0;"
      "again: st.global.u32 [%own], %r1; bar.warp.sync 3;" +
      read_neighbour +
      "bar.warp.sync 3; add.u32 %r1, %r1, 1; setp.lt.u32 %p0, %r1, 530000; @%p0 bra again;"};
  REQUIRE(launch(load(snippet), allocate(8), 1024) == 0);
  CHECK(cuCtxSynchronize() == 0);
}
