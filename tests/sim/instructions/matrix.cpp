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

using Halves = u16 __attribute__((vector_size(16)));
using Floats = float __attribute__((vector_size(32)));

// Eight rows of eight halves. That is how a register of 16-bit pairs lies in a warp.
using Tile = std::array<Halves, 8>;

Tile transposed(Tile tile) {
  for (int round = 0; round < 3; ++round) {
    const Tile old = tile;
    for (int i = 0; i < 4; ++i) {
      tile[2 * i] = __builtin_shufflevector(old[i], old[i + 4], 0, 8, 1, 9, 2, 10, 3, 11);
      tile[2 * i + 1] = __builtin_shufflevector(old[i], old[i + 4], 4, 12, 5, 13, 6, 14, 7, 15);
    }
  }
  return tile;
}

void add_product(Floats& sums, float factor, const Floats& row) {
  for (int i = 0; i < 8; ++i) sums[i] = std::fma(factor, float{row[i]}, float{sums[i]});
}

// Writes the values of a register's cells, or of a tile, in their order.
template <Kind Element>
void widen(const void* cells, float* __restrict values) {
  if constexpr (Element == Kind::tf32) {
    for (int i = 0; i < warp_size; ++i) {
      const u32 bits = static_cast<const u32*>(cells)[i];
      values[i] = std::bit_cast<float>(bits >> tf32_padding << tf32_padding);
    }
  } else {
    for (int i = 0; i < 2 * warp_size; ++i) {
      const u16 bits = static_cast<const u16*>(cells)[i];
      values[i] = Element == Kind::bfloat ? bf16_value(bits) : f16_value(bits);
    }
  }
}

// D = A B + C with 16 rows and 8 columns. Lane 4 g + t holds parts of rows g and g + 8 of A, C and
// D, and of column g of B.
struct Fragments {
  std::array<Slot, 4> d;
  std::array<Slot, 4> a;
  std::array<Slot, 2> b;
  std::array<Slot, 4> c;
  int b_registers;
};

template <Kind Element>
struct MatrixProduct : Fragments {
  static constexpr int depth = Element == Kind::tf32 ? 4 : 8;  // of one register

  // One register of C holds the even columns and the next one the odd, so rows are kept that way.
  static int column_at(int place) { return place % 4 * 2 + place / 4; }

  static void read_rows_of_b(const u32* cells, Floats* rows) {
    if constexpr (Element == Kind::tf32) {
      u32 by_row[warp_size];
      for (int i = 0; i < warp_size; ++i) by_row[i] = cells[column_at(i % 8) * depth + i / 8];
      widen<Element>(by_row, reinterpret_cast<float*>(rows));
    } else {
      Tile columns;
      for (int i = 0; i < 8; ++i)
        std::memcpy(&columns[i], cells + 4 * column_at(i), sizeof(Halves));
      widen<Element>(transposed(columns).data(), reinterpret_cast<float*>(rows));
    }
  }

  void operator()(Warp& warp, Mask lanes) const {
    require_whole_warp(lanes);
    Floats right[2][depth];
    for (int i = 0; i < b_registers; ++i) read_rows_of_b(warp.row<u32>(b[i]).cells, right[i]);
    u32 results[4][warp_size];
    for (int half = 0; half < 2; ++half) {
      Floats sums[8];
      for (int g = 0; g < 8; ++g) {
        for (int place = 0; place < 8; ++place) {
          sums[g][place] = warp.row<float>(c[2 * half + place / 4])[4 * g + place % 4];
        }
      }
      for (int i = 0; i < b_registers; ++i) {
        float left[8 * depth];
        widen<Element>(warp.row<u32>(a[2 * i + half]).cells, left);
#pragma GCC unroll 1  // so that the elements of A are broadcast from memory, not shuffled
        for (int k = 0; k < depth; ++k) {
          for (int g = 0; g < 8; ++g) add_product(sums[g], left[g * depth + k], right[i][k]);
        }
      }
      for (int g = 0; g < 8; ++g) {
        for (int place = 0; place < 8; ++place) {
          results[2 * half + place / 4][4 * g + place % 4] =
              to_cell(canonical(float{sums[g][place]}));
        }
      }
    }
    for (int i = 0; i < 4; ++i) warp.set(d[i], results[i], all_lanes);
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
  Fragments product = {.b_registers = b_registers};
  for (int i = 0; i < 4; ++i) {
    product.d[i] = s.destination(s.elements(0, 4)[i], 32);
    product.c[i] = s.source(s.elements(3, 4)[i], 32);
    if (i < 2 * b_registers) product.a[i] = s.source(s.elements(1, 2 * b_registers)[i], 32);
    if (i < b_registers) product.b[i] = s.source(s.elements(2, b_registers)[i], 32);
  }
  const auto emit = [&](auto action) {
    s.emit(action, Flow::collective, s.constant(32, all_lanes));
  };
  if (element.kind == Kind::ieee) emit(MatrixProduct<Kind::ieee>{product});
  if (element.kind == Kind::bfloat) emit(MatrixProduct<Kind::bfloat>{product});
  if (element.kind == Kind::tf32) emit(MatrixProduct<Kind::tf32>{product});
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
          Tile tile;
          for (int row = 0; row < 8; ++row) {
            std::memcpy(&tile[row], places.of_lane[8 * i + row], sizeof(Halves));
          }
          if (transposes) tile = transposed(tile);
          std::memcpy(warp.registers + results[i], tile.data(), sizeof tile);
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
