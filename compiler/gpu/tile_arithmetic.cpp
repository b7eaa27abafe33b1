#include "compiler/gpu/tile_arithmetic.h"

#include <algorithm>

#include "compiler/gpu/threads.h"
#include "compiler/kernel/scalar_ops.h"

namespace brz::gpu {
namespace {

using kir::Scalar;

constexpr int kTileColumns = 64;

/// Both tiles are staged depth-major, so a thread finds its rows, and its columns, side by side.
class PerThread final : public TileArithmetic {
 public:
  PerThread(DType dtype, int rows)
      : TileArithmetic({rows, kTileColumns, kDepth}),
        dtype_(dtype),
        scalar_(kir::register_scalar(dtype)),
        width_(bit_width(scalar_) / 8),
        rows_per_thread_(rows / kThreadsAcross) {}

  DType read_dtype() const override { return dtype_; }
  kir::Value staged(kir::Value element) const override { return element; }
  int64_t staging_bytes() const override {
    return (pitch(Side::left) + pitch(Side::right)) * kDepth * width_;
  }

  Size staging_offset(Side side, const Size& across, const Size& depth) const override {
    return (depth * pitch(side) + across + (side == Side::right ? pitch(Side::left) * kDepth : 0)) *
           width_;
  }

  kir::Values zeros(kir::Builder& builder) const override {
    const kir::Value zero = like(kir::identity(builder, Op::add, dtype_), 0);
    return kir::Values(rows_per_thread_, splat(zero, kRun));
  }

  kir::Values multiply(const Site& site, const Size& thread, kir::Value staging,
                       kir::Values sums) const override {
    const auto load = [&](Side side, const Size& across, int depth, int lanes) {
      return site.builder().load(
          {scalar_, lanes}, site.address(staging, DType::u8, staging_offset(side, across, depth)),
          kir::Motion::none, {}, std::min(lanes * width_, kVectorBytes));
    };
    const int lanes = std::min(rows_per_thread_, kRun);
    for (int depth = 0; depth < kDepth; ++depth) {
      const kir::Value right = load(Side::right, first_column(thread), depth, kRun);
      for (int row = 0; row < rows_per_thread_; row += lanes) {
        const kir::Value left = load(Side::left, first_row(thread) + row, depth, lanes);
        for (int lane = 0; lane < lanes; ++lane) {
          sums[row + lane] =
              mul_add(lanes == 1 ? left : shuffle(left, {lane}), right, sums[row + lane]);
        }
      }
    }
    return sums;
  }

  void visit_sums(const Size& thread, const kir::Values& sums,
                  const SumVisitor& visit) const override {
    for (int row = 0; row < rows_per_thread_; ++row)
      visit(first_row(thread) + row, first_column(thread), sums[row]);
  }

 private:
  static constexpr int kDepth = 16;
  static constexpr int kThreadsAcross = 16;
  static constexpr int kRun = kTileColumns / kThreadsAcross;

  /// The extra elements spread the stores of one row over the banks, and keep vectors aligned.
  int64_t pitch(Side side) const {
    return (side == Side::left ? tile().rows : tile().columns) + kRun;
  }
  Size first_row(const Size& thread) const {
    return floor_div(thread, kThreadsAcross) * rows_per_thread_;
  }
  static Size first_column(const Size& thread) { return mod(thread, kThreadsAcross) * kRun; }

  DType dtype_;
  Scalar scalar_;
  int64_t width_;
  int rows_per_thread_;
};

/// Both tiles are staged with their depth contiguous. Counted in 32-bit words, the fragments of
/// m16n8k16 and of m16n8k8 then lie alike. The eight warps stand four down and two across.
class TensorCores final : public TileArithmetic {
 public:
  TensorCores(DType dtype, int rows)
      : TileArithmetic({rows, kTileColumns, static_cast<int>(kWords * kWord / byte_width(dtype))}),
        dtype_(dtype),
        fragments_down_(rows / 4 / kFragmentRows) {}

  DType read_dtype() const override { return dtype_ == DType::f32 ? DType::f32 : DType::u16; }

  kir::Value staged(kir::Value element) const override {
    if (dtype_ != DType::f32) return element;
    return element.builder->intrinsic("llvm.nvvm.f2tf32.rna", {{Scalar::i32}}, {element}).front();
  }

  int64_t staging_bytes() const override { return (tile().rows + tile().columns) * kPitch * kWord; }

  Size staging_offset(Side side, const Size& across, const Size& depth) const override {
    return (across + (side == Side::right ? tile().rows : 0)) * (kPitch * kWord) +
           depth * byte_width(dtype_);
  }

  kir::Values zeros(kir::Builder& builder) const override {
    return kir::Values(static_cast<size_t>(fragments_down_) * kFragmentsAcross * 4,
                       builder.real(Scalar::f32, 0));
  }

  kir::Values multiply(const Site& site, const Size& thread, kir::Value staging,
                       kir::Values sums) const override {
    const auto word = [&](Side side, const Size& across, int number) {
      const Size offset =
          staging_offset(side, across + group(thread), 0) + (mod(thread, 4) + number) * kWord;
      return site.builder().load({Scalar::i32}, site.address(staging, DType::u8, offset));
    };
    for (int step = 0; step < kWords; step += 8) {
      std::vector<kir::Values> rights;
      for (int across = 0; across < kFragmentsAcross; ++across) {
        const Size column = first_column(thread, across);
        rights.push_back({word(Side::right, column, step), word(Side::right, column, step + 4)});
      }
      for (int down = 0; down < fragments_down_; ++down) {
        const Size row = first_row(thread, down);
        const kir::Values left = {word(Side::left, row, step), word(Side::left, row + 8, step),
                                  word(Side::left, row, step + 4),
                                  word(Side::left, row + 8, step + 4)};
        for (int across = 0; across < kFragmentsAcross; ++across) {
          const auto fragment = sums.begin() + (4 * ((down * kFragmentsAcross) + across));
          kir::Values arguments = left;
          arguments.insert(arguments.end(), rights[across].begin(), rights[across].end());
          arguments.insert(arguments.end(), fragment, fragment + 4);
          std::ranges::copy(site.builder().intrinsic(
                                instruction(), std::vector<kir::Type>(4, {Scalar::f32}), arguments),
                            fragment);
        }
      }
    }
    return sums;
  }

  void visit_sums(const Size& thread, const kir::Values& sums,
                  const SumVisitor& visit) const override {
    for (int i = 0; i < std::ssize(sums); ++i) {
      const int fragment = i / 4;
      visit(first_row(thread, fragment / kFragmentsAcross) + group(thread) + (i % 4 < 2 ? 0 : 8),
            first_column(thread, fragment % kFragmentsAcross) + mod(thread, 4) * 2 + i % 2,
            sums[i]);
    }
  }

 private:
  static constexpr int64_t kWord = 4;
  static constexpr int kWords = 16;  // of depth in a tile
  /// With this pitch the 32 words of a fragment lie in 32 different banks.
  static constexpr int64_t kPitch = kWords + 4;
  static constexpr int kFragmentRows = 16;
  static constexpr int kFragmentColumns = 8;
  static constexpr int kFragmentsAcross = kTileColumns / 2 / kFragmentColumns;

  static Size group(const Size& thread) { return floor_div(mod(thread, kWarp), 4); }
  Size first_row(const Size& thread, int down) const {
    return (floor_div(thread, 2 * kWarp) * fragments_down_ + down) * kFragmentRows;
  }
  static Size first_column(const Size& thread, int across) {
    return (mod(floor_div(thread, kWarp), 2) * kFragmentsAcross + across) * kFragmentColumns;
  }

  std::string instruction() const {
    if (dtype_ == DType::f32) return "llvm.nvvm.mma.m16n8k8.row.col.tf32";
    return dtype_ == DType::f16 ? "llvm.nvvm.mma.m16n8k16.row.col.f32.f32"
                                : "llvm.nvvm.mma.m16n8k16.row.col.bf16";
  }

  DType dtype_;
  int fragments_down_;
};

}  // namespace

std::unique_ptr<TileArithmetic> per_thread_arithmetic(DType dtype, int rows) {
  return std::make_unique<PerThread>(dtype, rows);
}

std::unique_ptr<TileArithmetic> tensor_core_arithmetic(DType dtype, int rows) {
  return std::make_unique<TensorCores>(dtype, rows);
}

}  // namespace brz::gpu
