// Tensor-core instructions: mma.sync with f32 accumulators, and ldmatrix.
#include "tests/sim/instructions/addressing.h"
#include "tests/sim/instructions/formats.h"
#include "tests/sim/instructions/instructions.h"

namespace sim {
namespace {

void require_whole_warp(Mask lanes) {
  if (lanes == all_lanes) return;
  violate_in_lane(std::countr_zero(lanes), illegal_instruction,
                  {"all 32 lanes must take part, but lanes ", Piece::hex(~lanes),
                   " have exited or do not exist"});
}

// D = A B + C with 16 rows and 8 columns. Lane 4 g + t holds parts of rows g and g + 8 of A, C and
// D, and of column g of B.
struct MatrixProduct {
  std::array<Slot, 4> d;
  std::array<Slot, 4> a;
  std::array<Slot, 2> b;
  std::array<Slot, 4> c;
  Kind kind;
  u8 b_registers;

  // Writes the one or two elements of a register, `stride` apart.
  void unpack(u32 bits, float* to, int stride) const {
    if (kind == Kind::tf32) {
      *to = std::bit_cast<float>(bits >> tf32_padding << tf32_padding);
      return;
    }
    for (int half = 0; half < 2; ++half) {
      const auto element = static_cast<u16>(bits >> 16 * half);
      to[half * stride] = kind == Kind::bfloat ? bf16_value(element) : f16_value(element);
    }
  }

  void operator()(Warp& warp, Mask lanes) const {
    require_whole_warp(lanes);
    const int per_register = kind == Kind::tf32 ? 1 : 2;
    float left[16][16];
    float right[16][8];
    float sums[16][8];
    for (int lane = 0; lane < warp_size; ++lane) {
      const int g = lane / 4;
      const int t = lane % 4;
      for (int i = 0; i < b_registers; ++i) {
        const int k = (t + 4 * i) * per_register;
        unpack(warp.row<u32>(a[2 * i])[lane], &left[g][k], 1);
        unpack(warp.row<u32>(a[2 * i + 1])[lane], &left[g + 8][k], 1);
        unpack(warp.row<u32>(b[i])[lane], &right[k][g], 8);
      }
      for (int i = 0; i < 4; ++i)
        sums[g + 8 * (i / 2)][2 * t + i % 2] = warp.row<float>(c[i])[lane];
    }
    for (int k = 0; k < 4 * b_registers * per_register; ++k) {
      for (int m = 0; m < 16; ++m) {
        for (int n = 0; n < 8; ++n) sums[m][n] += left[m][k] * right[k][n];
      }
    }
    for (int i = 0; i < 4; ++i) {
      warp.compute<float>(d[i], lanes, [&](int lane) {
        return canonical(sums[lane / 4 + 8 * (i / 2)][2 * (lane % 4) + i % 2]);
      });
    }
  }
};

void multiply(Statement& s) {
  const int depth = 4 << s.expect_any({".m16n8k4", ".m16n8k8", ".m16n8k16"});
  s.expect(".row");
  s.expect(".col");
  const Type types[] = {s.take_type(), s.take_type(), s.take_type(), s.take_type()};
  const Type element = types[1];
  const int b_registers = depth * element.bits / 128;
  if (types[0] != f32_type || types[3] != f32_type || types[2] != element || element.is_pair ||
      !(element.is_half() || element.kind == Kind::tf32) || b_registers < 1 || b_registers > 2) {
    s.reject_as_unknown();
  }
  element.kind == Kind::ieee&& depth == 8 ? s.require(75, 65) : s.require(80, 70);
  s.expect_operands(4);
  MatrixProduct product = {.kind = element.kind, .b_registers = static_cast<u8>(b_registers)};
  for (int i = 0; i < 4; ++i) {
    product.d[i] = s.destination(s.elements(0, 4)[i], 32);
    product.c[i] = s.source(s.elements(3, 4)[i], 32);
    if (i < 2 * b_registers) product.a[i] = s.source(s.elements(1, 2 * b_registers)[i], 32);
    if (i < b_registers) product.b[i] = s.source(s.elements(2, b_registers)[i], 32);
  }
  s.emit(product, Flow::collective, s.constant(32, all_lanes));
}

// Lanes 8 i to 8 i + 7 give the addresses of the rows of matrix i, which has 8 by 8 halves.
void load_matrices(Statement& s) {
  s.require(75, 65);
  s.expect(".m8n8");
  s.expect(".b16");
  const int count = 1 << s.expect_any({".x1", ".x2", ".x4"});
  const bool transposes = s.accept(".trans");
  s.expect_operands(2);
  const Access access = decode_access(s, 1, s.take_space(), Use::read, 16);
  std::array<Slot, 4> results = {};
  for (int i = 0; i < count; ++i) results[i] = s.destination(s.elements(0, count)[i], 32);
  s.emit(
      [=](Warp& warp, Mask lanes) {
        require_whole_warp(lanes);
        const Mask addressing = all_lanes >> (warp_size - 8 * count);
        Places places;
        locate(access, warp, addressing, places);
        if (places.shared.lanes != addressing)
          violate(invalid_address_space, {"a row is not in shared memory"});
        warp.block->shared.check_read(places.shared);
        for (int i = 0; i < count; ++i) {
          const auto element = [&](int row, int column) -> u32 {
            if (transposes) std::swap(row, column);
            return reinterpret_cast<const u16*>(places.of_lane[8 * i + row])[column];
          };
          warp.compute<u32>(results[i], lanes, [&](int lane) {
            return element(lane / 4, lane % 4 * 2) | element(lane / 4, lane % 4 * 2 + 1) << 16;
          });
        }
      },
      Flow::collective, s.constant(32, all_lanes));
}

}  // namespace

bool decode_matrix(Statement& s) {
  if (!s.is("mma") && !s.is("ldmatrix")) return false;
  s.expect(".sync");
  s.expect(".aligned");
  s.is("mma") ? multiply(s) : load_matrices(s);
  return true;
}

}  // namespace sim
