#include "compiler/gpu/products/tensor_cores.h"

#include <array>
#include <numeric>

namespace brz::gpu {
namespace {

using kir::Scalar;

/// Tensor cores cut an f32's last 13 bits off. Growing it first, by between 0.36 and 0.72 of the
/// last place that stays, makes that a rounding without bias. Unlike `cvt.rna`, which is several
/// instructions before sm_90, this is one, and it too keeps NaNs and what tf32 holds exactly.
kir::Value rounded_to_tf32(kir::Value word) {
  constexpr double kGrowth = 1 + 0x1.7p-12;
  return bitcast(bitcast(word, Scalar::f32) * kGrowth, Scalar::i32);
}

std::string mma_for(DType dtype) {
  const std::string_view type = dtype == DType::f32 ? "tf32" : to_string(dtype);
  return fmt::format(
      "mma.sync.aligned.m16n8k{0}.row.col.f32.{1}.{1}.f32 {{$0, $1, $2, $3}}, {{$4, $5, $6, $7}}, "
      "{{$8, $9}}, {{$10, $11, $12, $13}}",
      kSliceBytes / byte_width(dtype), type);
}

}  // namespace

/// `ldmatrix` cannot transpose 32-bit elements. A plain vector then serves several groups, whose
/// members take turns in the tile.
int WarpOperand::interleaved_groups() const {
  return tile.is_along_depth || tile.width() == 2 ? 1 : std::gcd(groups, 4);
}

Size WarpOperand::place(int group, const Size& member) const {
  const int together = interleaved_groups();
  return first + (group / together * kGroup + member) * together + group % together;
}

kir::Values WarpOperand::load(const Site& site, const Stage& stage, const Size& lane,
                              int slice) const {
  kir::Builder& builder = site.builder();
  const int64_t half = kSliceBytes / 2 / tile.width();
  kir::Values words(static_cast<size_t>(2) * groups);
  if (const int together = interleaved_groups(); together > 1) {
    for (int group = 0; group < groups; group += together) {
      for (const int which : {0, 1}) {
        const kir::Value address = stage.address(site, tile, place(group, floor_div(lane, 4)),
                                                 (2 * slice + which) * half + mod(lane, 4));
        const kir::Value vector =
            builder.load({Scalar::i32, together}, address, kir::Motion::none, {}, 4 * together);
        for (int i = 0; i < together; ++i) words[(2 * (group + i)) + which] = shuffle(vector, {i});
      }
    }
    return words;
  }
  // Each eight lanes name the lines of one matrix. The order is the one in which `mma` wants the
  // words in neighbouring registers.
  const Size odd_matrix = mod(floor_div(lane, 8), 2);
  const Size late_matrix = floor_div(lane, 16);
  const bool is_left = side == Side::left;
  for (int group = 0; group < groups; group += 2) {
    Size across = first + (group + (is_left ? odd_matrix : late_matrix)) * kGroup;
    Size depth = (2 * slice + (is_left ? late_matrix : odd_matrix)) * half;
    (tile.is_along_depth ? across : depth) += mod(lane, 8);
    kir::Values four = builder.ptx(
        fmt::format("ldmatrix.sync.aligned.m8n8.x4{}.shared.b16 {{$0, $1, $2, $3}}, [$4]",
                    tile.is_along_depth ? "" : ".trans"),
        std::vector<kir::Type>(4, {Scalar::i32}),
        {shared_address(stage.address(site, tile, across, depth))});
    if (is_left) std::swap(four[1], four[2]);
    std::ranges::copy(four, words.begin() + (2 * group));
  }
  return words;
}

void multiply_groups(DType dtype, std::span<const kir::Value> left,
                     std::span<const kir::Value> right, std::span<kir::Value> sums) {
  const auto as_operand = [&](kir::Value word) {
    return dtype == DType::f32 ? rounded_to_tf32(word) : word;
  };
  for (size_t row = 0; row < left.size(); row += 4) {
    for (size_t column = 0; column < right.size(); column += 2) {
      const size_t upper = (row / 2 * right.size()) + column;
      const std::array places = {upper, upper + 1, upper + right.size(), upper + right.size() + 1};
      kir::Values arguments = {as_operand(left[row]),     as_operand(left[row + 2]),
                               as_operand(left[row + 1]), as_operand(left[row + 3]),
                               as_operand(right[column]), as_operand(right[column + 1])};
      for (const size_t place : places) arguments.push_back(sums[place]);
      const kir::Values results = left[row].builder->ptx(
          mma_for(dtype), std::vector<kir::Type>(4, {Scalar::f32}), arguments);
      for (size_t i = 0; i < places.size(); ++i) sums[places[i]] = results[i];
    }
  }
}

}  // namespace brz::gpu
