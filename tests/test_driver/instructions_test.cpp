#include <bit>
#include <cfenv>
#include <cmath>
#include <functional>

#include "tests/test_driver/harness.h"

namespace {

constexpr const char* newest = ".version 8.8 .target sm_120";

void check_all(std::initializer_list<std::pair<const char*, std::uint32_t>> cases) {
  start({.devices = "120"});
  for (const auto& [body, expected] : cases) {
    INFO(body);
    CHECK(results_of({body, "", "", newest}, 1)[0] == expected);
  }
}

void check_lanes(const char* body, const std::function<std::uint32_t(unsigned)>& expected,
                 const char* globals = "") {
  start({.devices = "120"});
  Words wanted(64);
  for (unsigned t = 0; t < 64; ++t) wanted[t] = expected(t);
  INFO(body);
  CHECK(results_of({body, "", globals, newest}, 64) == wanted);
}

}  // namespace

TEST_CASE("integer instructions at their edges") {
  check_all({
      {"shl.b32 %r0, 1, 32;", 0},
      {"shr.s32 %r0, -8, 40;", 0xFFFFFFFF},
      {"shr.u16 %h0, 0x8000, 15; cvt.u32.u16 %r0, %h0;", 1},
      {"add.s16 %h0, 0x7FFF, 1; cvt.s32.s16 %r0, %h0;", 0xFFFF8000},
      {"mul.hi.s32 %r0, -2, 0x40000000;", 0xFFFFFFFF},
      {"mul.hi.u64 %d0, -1, 7; cvt.u32.u64 %r0, %d0;", 6},
      {"mul.wide.s16 %r0, -3, 1000;", 0U - 3000},
      {"mul24.lo.s32 %r0, 0x7FFFFFFF, 2;", 0xFFFFFFFE},
      {"add.sat.s32 %r0, 0x7FFFFFFF, 1;", 0x7FFFFFFF},
      {"add.cc.u32 %r1, -1, 1; addc.u32 %r0, 4, 0;", 5},
      {"sub.cc.u32 %r1, 0, 1; subc.cc.u32 %r1, 0, 0; subc.u32 %r0, 4, 0;", 3},
      {"rem.s32 %r0, -7, 2;", 0xFFFFFFFF},
      {"div.s32 %r0, 1, 0;", 0x5A5A5A5A},
      {"max.s16x2 %r0, 0xFFFF0001, 0x00028000;", 0x00020001},
      {"dp4a.s32.u32 %r0, 0xFF020304, 0xFF010101, 1000;", 1000 - 255 + 9},
      {"bfe.s32 %r0, 0x0F00, 8, 4;", 0xFFFFFFFF},
      {"bfe.u32 %r0, 0xF0000000, 28, 8;", 15},
      {"bfi.b32 %r0, 0xAB, 0x11111111, 4, 4;", 0x111111B1},
      {"bfind.s32 %r0, -16;", 3},
      {"brev.b32 %r0, 3;", 0xC0000000},
      {"clz.b64 %r0, 1;", 63},
      {"prmt.b32 %r0, 0x44332281, 0x88776655, 0x7841;", 0x88FF5522},
      {"shf.l.wrap.b32 %r0, 0x80000000, 1, 33;", 3},
      {"shf.r.clamp.b32 %r0, 1, 2, 40;", 2},
      {"lop3.b32 %r0, 0xF0, 0xCC, 0xAA, 0x1E;", 0x1E},
      {"szext.clamp.s32 %r0, 0x80, 8;", 0xFFFFFF80},
      {"bmsk.clamp.b32 %r0, 4, 8;", 0xFF0},
      {"mov.b64 %d0, {1, 2}; mov.b64 {%h0, %h1, %h2, %h3}, %d0; mov.b32 %r0, {%h2, %h0};", 0x10002},
      {"st.global.u8 [%own], 0x80; ld.global.s8 %d0, [%own]; mov.b64 {_, %r0}, %d0;", 0xFFFFFFFF},
  });
}

TEST_CASE("floating-point instructions at their edges") {
  check_all({
      {"add.rp.f32 %r0, 1.0, 1e-20;", 0x3F800001},
      {"add.rm.f32 %r0, 1.0, -1e-20;", 0x3F7FFFFF},
      {"div.rz.f32 %r1, 1.0, 3.0; div.rn.f32 %r2, 1.0, 3.0; sub.s32 %r0, %r2, %r1;", 1},
      {"fma.rn.f32 %r0, 0f3F800001, 0f3F800001, 0fBF800002;", 0x28800000},
      {"mul.f32 %r0, 0f00800000, 0.5;", 0x00400000},
      {"mul.ftz.f32 %r0, 0f00800000, -0.5;", 0x80000000},
      {"add.sat.f32 %r0, 0.75, 0.75;", 0x3F800000},
      {"sub.f32 %r0, 0f7F800000, 0f7F800000;", 0x7FFFFFFF},
      {"min.f32 %r0, 0f7FC00000, 2.0;", 0x40000000},
      {"min.NaN.f32 %r0, 2.0, 0f7FC00000;", 0x7FFFFFFF},
      {"min.f32 %r0, 0.0, -0.0;", 0x80000000},
      {"max.f32 %r0, -0.0, 0.0, -1.0;", 0},
      {"copysign.f32 %r0, -1.0, 2.0;", 0xC0000000},
      {"mov.b64 %d0, {1.0, 2.0}; mul.rn.f32x2 %d0, %d0, %d0; mov.b64 {_, %r0}, %d0;", 0x40800000},
      {"add.f16x2 %r0, 0x7BFF3C00, 0x7BFF1000;", 0x7C003C00},
      // 1.5 * (1 + 2^-7) is a tie, which only the tiny addend breaks.
      {"fma.rn.bf16 %h0, 0x3FC0, 0x3F81, 0x8080; cvt.u32.u16 %r0, %h0;", 0x3FC1},
      {"add.rn.f32.f16 %r0, 0x3C00, 1.0;", 0x40000000},
      {"set.ltu.u32.f32 %r0, 0f7FC00000, 1.0;", 0xFFFFFFFF},
      {"set.ne.f32.f32 %r0, 0f7FC00000, 1.0;", 0},
      {"setp.lt.f16x2 %p0|%p1, 0x3C004000, 0x40003C00; selp.b32 %r0, 1, 0, %p0; @%p1 add.u32 %r0, "
       "%r0, 2;",
       2},
      {"mov.pred %p0, 1; @%p0 setp.eq.u32 %p0|%p1, 1, 2; selp.b32 %r0, 1, 0, %p1;", 1},
      {"st.global.u32 [%own], 1; red.global.add.f32 [%own], 0f00000001; ld.global.u32 %r0, [%own];",
       0},
  });
}

TEST_CASE("conversions at their edges") {
  check_all({
      {"cvt.rzi.s32.f32 %r0, 3e9;", 0x7FFFFFFF},
      {"cvt.rzi.u32.f32 %r0, -1.5;", 0},
      {"cvt.rni.s32.f32 %r0, 2.5;", 2},
      {"cvt.rmi.s32.f64 %r0, -2.5;", 0U - 3},
      {"cvt.rzi.s32.f32 %r0, 0f7FC00000;", 0},
      {"cvt.rzi.s32.f64 %r0, 0d7FF8000000000000;", 0x80000000},
      {"cvt.rzi.u64.f32 %d0, 0f7FC00000; mov.b64 {_, %r0}, %d0;", 0x80000000},
      {"cvt.sat.s8.s32 %r0, -200;", 0xFFFFFF80},
      {"cvt.sat.u16.s32 %r0, 70000;", 0xFFFF},
      {"cvt.rn.f32.u64 %r0, 0x8000008000000001;", 0x5F000001},
      {"cvt.rz.f32.s32 %r0, 0x7FFFFFFF;", 0x4EFFFFFF},
      {"cvt.rn.f16x2.f32 %r0, 65520.0, 0f33000001;", 0x7C000001},
      {"cvt.rz.f16x2.f32 %r0, 1e9, 0f337FFFFF;", 0x7BFF0000},
      {"cvt.rn.relu.satfinite.f16x2.f32 %r0, 1e9, -1.0;", 0x7BFF0000},
      {"cvt.rn.bf16x2.f32 %r0, 0f3F808000, 0f3F818000;", 0x3F803F82},
      {"cvt.rn.f16x2.f32 %r0, 0fFFC00001, 65519.0;", 0x7FFF7BFF},
      {"cvt.rn.bf16x2.f32 %r0, 0fFF800001, 0f7F7FFFFF;", 0x7FFF7F80},
      {"cvt.f32.f16 %r0, 0x8001;", 0xB3800000},
      {"cvt.rna.tf32.f32 %r0, 0f3F801000;", 0x3F802000},
      {"cvt.rn.tf32.f32 %r0, 0f3F801000;", 0x3F800000},
      {"cvt.rpi.f32.f32 %r0, -0.5;", 0x80000000},
  });
}

TEST_CASE("approximate instructions are wrong, but within their bounds") {
  struct Case {
    std::string instruction;
    double (*exact)(double);
    double relative;
    double absolute;
  };
  const Case cases[] = {
      {"rcp.approx.f32 %r0, %r1;", [](double x) { return 1 / x; }, 0x1p-23, 0},
      {"div.full.f32 %r0, %r1, 3.0;", [](double x) { return x / 3; }, 0x1p-22, 0},
      {"ex2.approx.ftz.f32 %r0, %r1;", [](double x) { return std::exp2(x); }, 0x1p-22, 0},
      {"sqrt.approx.f32 %r0, %r1;", [](double x) { return std::sqrt(x); }, 0x1p-23, 0},
      {"rsqrt.approx.f32 %r0, %r1;", [](double x) { return 1 / std::sqrt(x); }, std::exp2(-22.9),
       0},
      {"tanh.approx.f32 %r0, %r1;", [](double x) { return std::tanh(x); }, 0x1p-11, 0},
      {"lg2.approx.f32 %r0, %r1;", [](double x) { return std::log2(x); }, 0x1p-22, 0x1p-22},
      {"sin.approx.f32 %r0, %r1;", [](double x) { return std::sin(x); }, 0, std::exp2(-20.5)},
  };
  start();
  for (const Case& tested : cases) {
    INFO(tested.instruction);
    const Words results = results_of(
        {"cvt.rn.f32.u32 %r1, %t; fma.rn.f32 %r1, %r1, 0.015625, 0.125;" + tested.instruction},
        256);
    int moved = 0;
    for (int t = 0; t < 256; ++t) {
      const double exact = tested.exact(t / 64.0 + 0.125);
      const auto result = std::bit_cast<float>(results[t]);
      REQUIRE(std::fabs(result - exact) <=
              std::max(tested.relative * std::fabs(exact), tested.absolute));
      moved += result != static_cast<float>(exact) ? 1 : 0;
    }
    CHECK(moved > 16);
  }
}

TEST_CASE("the caller's rounding mode neither affects a kernel nor is changed by it") {
  start();
  std::fesetround(FE_UPWARD);
  const Words sum =
      results_of({"add.f32 %r0, 0f3F800000, 0f00800000; add.rz.f32 %r1, %r0, %r0;"}, 1);
  const int mode = std::fegetround();
  std::fesetround(FE_TONEAREST);
  CHECK(sum == Words{0x3F800000});
  CHECK(mode == FE_UPWARD);
}

TEST_CASE("lanes exchange values") {
  check_lanes("shfl.sync.up.b32 %r0, %t, 3, 0, -1;",
              [](unsigned t) { return t % 32 < 3 ? t : t - 3; });
  check_lanes("shfl.sync.down.b32 %r0|%p0, %t, 2, 0x181F, -1; @!%p0 mov.u32 %r0, 99;",
              [](unsigned t) { return t % 8 < 6 ? t + 2 : 99; });
  check_lanes("shfl.sync.idx.b32 %r0, %t, 21, 0x101F, -1;",
              [](unsigned t) { return t / 16 * 16 + 5; });
  check_lanes("setp.lt.u32 %p0, %t, 36; vote.sync.ballot.b32 %r0, !%p0, -1;",
              [](unsigned t) { return t < 32 ? 0 : ~15U; });
  check_lanes("setp.lt.u32 %p0, %t, 36; vote.sync.all.pred %p0, %p0, -1; selp.b32 %r0, 1, 0, %p0;",
              [](unsigned t) { return t < 32 ? 1 : 0; });
  check_lanes("and.b32 %r1, %t, 1; match.any.sync.b32 %r0, %r1, -1;",
              [](unsigned t) { return 0x55555555U << t % 2; });
  check_lanes(
      "div.u32 %r1, %t, 40; cvt.u64.u32 %d0, %r1; match.all.sync.b64 %r0|%p0, %d0, -1;"
      "@!%p0 add.u32 %r0, %r0, 7; griddepcontrol.wait;",
      [](unsigned t) { return t < 32 ? ~0U : 7; });
  check_lanes("redux.sync.add.u32 %r0, %t, -1;", [](unsigned t) { return t < 32 ? 496 : 1520; });
  check_lanes("setp.lt.u32 %p0, %t, 36; bar.red.popc.u32 %r0, 0, %p0;",
              [](unsigned) { return 36; });
}

TEST_CASE("lanes that part meet again") {
  check_lanes(
      "and.b32 %r1, %t, 1; setp.eq.u32 %p0, %r1, 0; @%p0 bra late; mov.u32 %r1, 1;"
      "join: shfl.sync.bfly.b32 %r0, %r1, 1, 31, -1; bra end; late: mov.u32 %r1, 2; bra join; end:",
      [](unsigned t) { return t % 2 + 1; });
  check_lanes(
      "rem.u32 %r1, %t, 3; table: .branchtargets a, b, c; mov.u32 %r0, 0; brx.idx %r1, table;"
      "a: add.u32 %r0, %r0, 1; b: add.u32 %r0, %r0, 1; c: activemask.b32 %r1; and.b32 %r0, %r0, "
      "%r1;",
      [](unsigned t) { return 2 - t % 3; });
  check_lanes(
      "{ .param .b32 x; .param .b32 y; st.param.b32 [x], %t; st.param.b32 [y], 7;"
      "setp.lt.u32 %p0, %t, 40; @%p0 call (y), twice, (x); ld.param.b32 %r0, [y]; }",
      [](unsigned t) { return t < 40 ? 2 * t : 7; },
      ".func (.param .b32 out) twice(.param .b32 in) { .reg .b32 %r0; ld.param.b32 %r0, [in];"
      "add.u32 %r0, %r0, %r0; st.param.b32 [out], %r0; ret; }");
}

TEST_CASE("each lane's generic address may be in another space") {
  check_lanes(
      ".local .b32 stack; cvta.local.u64 %d0, stack; cvt.u64.u32 %d1, %slot; cvta.shared.u64 %d1, "
      "%d1;"
      "rem.u32 %r1, %t, 3; setp.eq.u32 %p0, %r1, 1; setp.eq.u32 %p1, %r1, 2;"
      "@%p0 mov.b64 %d0, %d1; @%p1 mov.b64 %d0, %own; st.u32 [%d0], %t; ld.u32 %r0, [%d0];"
      "isspacep.shared %p2, %d0; @%p2 add.u32 %r0, %r0, 100;",
      [](unsigned t) { return t % 3 == 1 ? t + 100 : t; });
}
