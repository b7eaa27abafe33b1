#include <bit>

#include "tests/test_driver/harness.h"

TEST_CASE("a module that cannot run is refused, with a log that says why") {
  struct Case {
    Snippet snippet;
    int code;
    const char* log;
  };
  const Case cases[] = {
      {{"frobnicate.b32 %r0;"}, 218, "line 11: unknown instruction 'frobnicate.b32'"},
      {{"add.odd.s32 %r0, %r0, 1;"}, 218, "unknown modifier '.odd'"},
      {{"add.s32 %r0, %d0, 1;"}, 218, "reads 32 bits from a register of 64"},
      {{"add.s32 %r0, %r0;"}, 218, "takes 3 operands"},
      {{"add.s32 %r16, %r0, 1;"}, 218, "unknown name '%r16'"},
      {{"bra nowhere;"}, 218, "unknown label 'nowhere'"},
      {{"call expf;", "", ".extern .func expf;"}, 218, "unresolved function 'expf'"},
      {{"call f;", "", ".func f { call f; }"}, 218, "recursive"},
      {{"add.bf16 %h0, %h0, %h0;"}, 218, "'add.bf16' needs .target sm_90"},
      {{"cvt.f32.bf16 %r0, %h0;"}, 218, "needs .version 7.1"},
      {{"max.NaN.f32 %r0, %r0, %r0;", "", "", ".version 7.0 .target sm_75"}, 218, "sm_80"},
      {{".shared .b8 more[49000];"}, 218, "static shared memory"},
      {{"", "", ".entry wide(.param .b8 bytes[4097]) { ret; }"}, 218, "4097 bytes of parameters"},
      {{.header = ".version 6.5 .target sm_80"}, 218, "needs .version 7.0"},
      {{.header = ".version 7.8 .target sm_90"}, 209, "sm_90 cannot run on a device of sm_86"},
      {{.header = ".version 8.6 .target sm_80"}, 222, "up to 8.5"},
      {{.header = "ELF"}, 200, "not PTX"},
  };
  start({.devices = "86", .driver_version = 12060});
  for (const Case& refused : cases) {
    char log[200] = {};
    int options[] = {5, 6};
    void* values[] = {log, std::bit_cast<void*>(sizeof log)};
    CUmodule module = nullptr;
    CHECK(cuModuleLoadDataEx(&module, refused.snippet.ptx().c_str(), 2, options, values) ==
          refused.code);
    CHECK_THAT(log, mentions(refused.log));
    CHECK(std::bit_cast<std::size_t>(values[1]) == std::string(log).size());
  }
  CHECK(counters().live_modules == 0);
  CHECK(cuCtxSynchronize() == 0);
}

TEST_CASE("text that is cut off anywhere is an error, and leaks nothing") {
  start({.memory_per_device = 8});
  const std::string whole =
      Snippet{"@%p0 bra end; /* */ mov.b64 {%r0, _}, %d0; end:", ".maxntid 32",
              ".global .u32 table[2] = {1, 2};"}
          .ptx();
  for (std::size_t size = whole.find(".visible") + 1; size < whole.rfind('}'); ++size) {
    CUmodule module = nullptr;
    REQUIRE(cuModuleLoadData(&module, whole.substr(0, size).c_str()) == 218);
  }
  load(whole);
}

TEST_CASE("a module's variables have their initial values") {
  start();
  const Snippet snippet = {
      "ld.global.u64 %d0, [pointer]; ld.u32 %r0, [%d0]; ld.const.u8 %r1, [bytes+2];"
      "add.u32 %r0, %r0, %r1; ld.global.u32 %r1, [words+8]; add.u32 %r0, %r0, %r1;",
      "",
      ".const .b8 bytes[] = {1, 2, 3}; .global .s32 words[3] = {-1, 40};"
      ".global .u64 pointer = generic(words)+4;"};
  CHECK(results_of(snippet, 1) == Words{43});

  CUmodule module = load(snippet.ptx());
  CUdeviceptr words = 0;
  std::size_t size = 0;
  CHECK(cuModuleGetGlobal_v2(&words, &size, module, "words") == 0);
  CHECK(download(words, size / 4) == Words{0xFFFFFFFF, 40, 0});
  CUfunction function = nullptr;
  CHECK(cuModuleGetFunction(&function, module, "other") == 500);
}

TEST_CASE("a launch must keep within every limit") {
  start();
  CUdeviceptr argument = allocate(4);
  void* parameters[] = {&argument};
  CUfunction plain = load(Snippet{});
  CHECK(cuLaunchKernel(plain, 0, 1, 1, 1, 1, 1, 0, nullptr, parameters, nullptr) == 1);
  CHECK_THAT(last_violation(), mentions("grid (0, 1, 1) is empty"));
  CHECK(cuLaunchKernel(plain, 1, 65536, 1, 1, 1, 1, 0, nullptr, parameters, nullptr) == 1);
  CHECK(cuLaunchKernel(plain, 1, 1, 1, 1, 1, 65, 0, nullptr, parameters, nullptr) == 1);
  CHECK(cuLaunchKernel(plain, 1, 1, 1, 33, 32, 1, 0, nullptr, parameters, nullptr) == 1);
  CHECK(cuLaunchKernel(plain, 1, 1, 1, 1, 1, 1, 0, nullptr, nullptr, nullptr) == 1);
  CHECK(cuLaunchKernel(plain, 1, 1, 1, 1, 1, 1, 0, nullptr, parameters, parameters) == 1);
  CHECK(launch(plain, argument, 0) == 1);
  CHECK(launch(load(Snippet{"", ".maxntid 64"}), argument, 65) == 1);
  CHECK(launch(load(Snippet{"", ".reqntid 64"}), argument, 32) == 1);
  CHECK(launch(load(Snippet{"", ".maxnreg 128"}), argument, 1024) == 701);
  CHECK(launch(plain, argument, 1, nullptr, 48 * 1024 - 255) == 1);
  CHECK(cuFuncSetAttribute(plain, 8, 163 * 1024) == 1);
  CHECK(counters().launches == 0);

  CHECK(cuFuncSetAttribute(plain, 8, 163 * 1024 - 256) == 0);
  CHECK(launch(plain, argument, 1024, nullptr, 163 * 1024 - 256) == 0);
  int most_threads = 0;
  CHECK(cuFuncGetAttribute(&most_threads, 0, load(Snippet{"", ".maxntid 16, 4"})) == 0);
  CHECK(most_threads == 64);
  CHECK(cuCtxSynchronize() == 0);
}
