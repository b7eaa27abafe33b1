#include "compiler/cpu/transposed_loads.h"

#include <algorithm>

#include "compiler/kernel/scalar_ops.h"

namespace brz {
namespace {

/// The two shuffles that swap squares of `size` between two vectors of `count` lanes.
std::pair<Ints, Ints> swapping_lanes(int64_t count, int64_t size) {
  Ints upper;
  Ints lower;
  for (int64_t lane = 0; lane < count; ++lane) {
    upper.push_back((lane & size) != 0 ? count + lane - size : lane);
    lower.push_back(upper.back() + size);
  }
  return {upper, lower};
}

/// Copies the lanes from `begin` to `end` of a vector in memory, and clears the others.
void copy_row(kir::Value to, kir::Value from, kir::Type type, kir::Value begin, kir::Value end) {
  kir::Builder& builder = *to.builder;
  const int64_t width = bit_width(type.scalar) / 8;
  const kir::Value is_whole = equal(end - begin, type.lanes);
  builder.when(is_whole, [&] { builder.store(to, builder.load(type, from)); });
  builder.when(~is_whole, [&] {
    builder.store(to, builder.zero(type));
    builder.for_each(begin, end, [&](kir::Value lane) {
      builder.store(offset(to, lane, width),
                    builder.load({type.scalar}, offset(from, lane, width)));
    });
  });
}

}  // namespace

// Swaps ever larger squares across the diagonal.
void transpose(kir::Values& rows) {
  const int64_t count = std::ssize(rows);
  for (int64_t size = 1; size < count; size *= 2) {
    const auto [upper, lower] = swapping_lanes(count, size);
    for (int64_t row = 0; row < count; ++row) {
      if ((row & size) != 0) continue;
      const kir::Value first = rows[row];
      rows[row] = shuffle(first, rows[row + size], upper);
      rows[row + size] = shuffle(first, rows[row + size], lower);
    }
  }
}

void store_transposed(kir::Values rows, kir::Value address, int64_t row_bytes) {
  transpose(rows);
  for (int64_t i = 0; i < std::ssize(rows); ++i)
    address.builder->store(offset(address, i, row_bytes), rows[i]);
}

// The steps of a transpose, each of which adds the two vectors that it makes.
kir::Value totals_of_lanes(kir::Values vectors) {
  const int64_t count = std::ssize(vectors);
  for (int64_t size = 1; size < count; size *= 2) {
    const auto [upper, lower] = swapping_lanes(count, size);
    for (int64_t i = 0; i < count; i += 2 * size) {
      const kir::Value other = vectors[i + size];
      vectors[i] = shuffle(vectors[i], other, upper) + shuffle(vectors[i], other, lower);
    }
  }
  return vectors.front();
}

bool is_transposed_load(const Survey::Access& access, const Loop& vectorized, int lanes,
                        const Loop& across) {
  if (access.is_store || !access.memory || access.is_picked || &vectorized == &across ||
      2 * estimate(across.extent()) <= lanes) {
    return false;
  }
  const std::optional<Size> leap = lane_stride(access.position, vectorized, lanes);
  return leap && provably_nonnegative(*leap) && !uses_symbol(*leap, *across.variable.as_symbol()) &&
         estimate(*leap) > lanes / 2 && lane_stride(access.position, across, lanes) == 1;
}

TransposedLoads::TransposedLoads(LoopNest& nest, const Survey& survey, KernelFrame& frame) {
  Loop& across = nest.outer[nest.across.value()];
  const Loop& vectorized = *std::ranges::max_element(nest.outer, {}, &Loop::lanes);
  for (const Survey::Access& access : survey.accesses) {
    if (is_transposed_load(access, vectorized, vectorized.lanes, across)) loads_.push_back(access);
  }
  variable_ = across.variable;
  block_ = across.variable = frame.fresh_index(ceil_div(across.extent(), vectorized.lanes));
}

void TransposedLoads::stage(const Site& site, const Survey::Access& load, kir::Value memory) const {
  kir::Builder& builder = site.builder();
  const int lanes = site.lanes();
  const DType dtype = load.memory.dtype();
  const int64_t width = byte_width(dtype);
  const kir::Value base = site.frame().operand(load.memory);
  Site corner = Site::inside(site);
  corner.define(variable_, block_ * lanes);
  const Site::Run run = corner.run_of(load.position).value();
  const kir::Type type{kir::memory_scalar(dtype), lanes};
  const Size count = element_count(load.memory.shape());
  const auto load_rows = [&](const std::function<kir::Value(int)>& address) {
    kir::Values rows;
    for (int row = 0; row < lanes; ++row) rows.push_back(builder.load(type, address(row)));
    return rows;
  };
  const auto staged_row = [&](kir::Operand row) { return offset(memory, row, lanes * width); };
  const auto inner_block = [&] {
    return load_rows(
        [&](int row) { return site.address(base, dtype, run.first + run.stride * row); });
  };
  // Such a block reaches past the tensor, with elements that are never used.
  const auto edge_block = [&] {
    builder.for_each(builder.index(0), builder.index(lanes), [&](kir::Value row) {
      const kir::Value first = site.value(run.first) + (row * site.value(run.stride));
      copy_row(staged_row(row), offset(base, first, width), type, max(-first, 0),
               min(site.value(count) - first, lanes));
    });
    return load_rows(staged_row);
  };
  kir::Values rows = builder.branch(
      site.holds({run.first, count - 1 - run.first - (run.stride + 1) * (lanes - 1)}), inner_block,
      edge_block);
  transpose(rows);
  for (int row = 0; row < lanes; ++row) builder.store(staged_row(row), rows[row]);
}

void TransposedLoads::emit_block(const Site& site, const std::function<void(Site&)>& body) const {
  const int64_t lanes = site.lanes();
  kir::Values memories;
  for (const Survey::Access& load : loads_) {
    memories.push_back(site.frame().scratch(lanes * lanes * byte_width(load.memory.dtype())));
    stage(site, load, memories.back());
  }
  const Size step = site.frame().fresh_index(lanes);
  kir::Builder& builder = site.builder();
  builder.for_each(builder.index(0), site.value(min(extent_of(variable_) - block_ * lanes, lanes)),
                   [&](kir::Value number) {
                     Site at = Site::inside(site);
                     at.bind(step, number);
                     at.define(variable_, block_ * lanes + step);
                     for (size_t i = 0; i < loads_.size(); ++i) {
                       const DType dtype = loads_[i].memory.dtype();
                       const kir::Value row =
                           builder.load({kir::memory_scalar(dtype), site.lanes()},
                                        at.address(memories[i], dtype, step * lanes));
                       at.remember(loads_[i].memory, loads_[i].index, kir::from_memory(dtype, row));
                     }
                     body(at);
                   });
}

}  // namespace brz
