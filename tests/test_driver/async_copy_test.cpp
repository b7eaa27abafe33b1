#include <numeric>

#include "tests/test_driver/harness.h"

namespace {

const std::string copy_own = "cp.async.ca.shared.global [%slot], [%own], 4;";
const std::string copy_other = "cp.async.ca.shared.global [%slot+128], [%own+128], 4;";
const std::string commit = "cp.async.commit_group;";
const std::string read_own = "ld.shared.u32 %r0, [%slot];";
const std::string read_other = "ld.shared.u32 %r0, [%slot+128];";
const std::string read_first = "ld.shared.u32 %r0, [tile];";

std::string wait(int groups) { return "cp.async.wait_group " + std::to_string(groups) + ";"; }

// Runs a warp on 256 bytes.
void check(const std::string& body, int code, const char* message = "") {
  start();
  INFO(body);
  REQUIRE(launch(load(Snippet{body}), allocate(256), 32) == 0);
  CHECK(cuCtxSynchronize() == code);
  CHECK_THAT(last_violation(), mentions(message));
}

}  // namespace

TEST_CASE("an asynchronous copy fills up with zeros") {
  start();
  const unsigned size = GENERATE(4, 8, 16);
  // Thread t takes t bytes. The last one that it takes ends the allocation, and 0 has no source.
  const unsigned threads = size + 1;
  const std::string bytes = std::to_string(size);
  std::vector<std::uint8_t> data(threads * size);
  std::iota(data.begin(), data.end(), 1);
  const CUdeviceptr address = upload(data);
  const std::string body =
      ".shared .align 16 .b8 rows[272]; mov.u32 %r1, rows; mad.lo.u32 %r1, %t, " + bytes +
      ", %r1; mad.wide.u32 %d0, %t, " + bytes +
      ", %base; setp.eq.u32 %p0, %t, 0; selp.b64 %d1, 3, %d0, %p0;"
      "cp.async.ca.shared.global [%r1], [%d1], " +
      bytes +
      ", %t; cp.async.wait_all;"
      "next: ld.shared.u8 %h0, [%r1]; st.global.u8 [%d0], %h0; add.u32 %r1, %r1, 1;"
      "add.u64 %d0, %d0, 1; cvt.u32.u64 %r2, %d0; rem.u32 %r2, %r2, " +
      bytes + "; setp.ne.u32 %p0, %r2, 0; @%p0 bra next;";
  REQUIRE(launch(load(Snippet{body}), address, threads) == 0);
  for (std::size_t i = 0; i < data.size(); ++i) data[i] = i % size < i / size ? data[i] : 0;
  CHECK(download<std::uint8_t>(address, data.size()) == data);
}

TEST_CASE("an asynchronous copy lands when its group is waited for") {
  const char* const early = "not waited for";
  check(copy_own + read_own, 719, early);
  check(copy_own + "st.shared.u32 [%slot], 0;", 719, early);
  check(copy_own + copy_own, 719, early);
  check(copy_own + wait(0) + read_own, 719, early);
  check(copy_own + commit + "bar.sync 0;" + read_own, 719, early);
  check(copy_own + commit + wait(0) + read_own, 0);
  check(copy_own + "cp.async.wait_all;" + read_own, 0);

  const std::string two_groups = copy_own + commit + copy_other + commit;
  check(two_groups + wait(1) + read_own, 0);
  check(two_groups + wait(1) + read_other, 719, early);
  check(two_groups + commit + wait(1) + read_other, 0);
  check(two_groups + "setp.lt.u32 %p0, %t, 9; @%p0 " + wait(0) + read_own, 719, early);
}

TEST_CASE("other threads need a barrier on both sides of an asynchronous copy") {
  const std::string filled = copy_own + commit + wait(0);
  check(filled + read_first, 719, "thread 0 wrote");
  check(copy_own + commit + "bar.sync 0;" + wait(0) + read_first, 719, "thread 0 wrote");
  check(filled + "bar.sync 0;" + read_first + copy_other, 0);
  check(filled + "bar.sync 0;" + read_first + copy_own, 719, "other threads read");
  check(filled + "bar.sync 0;" + read_first + "bar.sync 0;" + copy_own, 0);
}

TEST_CASE("both ends of an asynchronous copy are checked") {
  const std::string copy = "setp.eq.u32 %p0, %t, 0; @%p0 cp.async.cg.shared.global ";
  check(copy + "[tile+240], [%base+240], 16;", 0);
  check(copy + "[tile], [%base+256], 16, 1;", 700, "read of 1 bytes");
  check(copy + "[tile+256], [%base], 16, 0;", 700, "out of range");
  check(copy + "[tile+8], [%base], 16;", 716);
  check(copy + "[tile], [%base+8], 16, 8;", 716);
  check(copy + "[tile], [%base], 16, 17;", 715, "a source of 17 bytes");
  CUmodule module = nullptr;
  start();
  CHECK(cuModuleLoadData(&module, Snippet{copy + "[tile], [%base], 8;"}.ptx().c_str()) == 218);
}
