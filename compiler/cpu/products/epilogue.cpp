#include "compiler/cpu/products/epilogue.h"

#include <algorithm>
#include <numeric>

#include "compiler/cpu/products/product_operands.h"
#include "compiler/kernel/loop_nest.h"
#include "compiler/kernel/scalar_ops.h"

namespace brz {
namespace {

/// Up to this many operations, a row is written out without a loop over its vectors.
constexpr int64_t kMaxUnrolledOperations = 384;
/// A formula of this many operations waits for its own results, unless `kInFlight` vectors overlap.
constexpr int64_t kLongChain = 14;
/// Rows overlap too only up to this length, since the narrow tiles that need it have few registers.
constexpr int64_t kLongestOverlapped = 48;
constexpr int kInFlight = 4;

}  // namespace

Epilogue::Epilogue(const Node& fusion, const Node& product, const Index& index,
                   const Index& variables)
    : region_(fusion.regions.front()),
      product_(product),
      survey_(
          Elements::survey(fusion, root_index(region_, product, index), variables, {}, &product)),

      elements_(region_) {}

void Epilogue::emit(Site& site, kir::Value element) {
  site.remember(product_.result(), std::nullopt, element);
  for (size_t i = 0; i < region_.results.size(); ++i)
    elements_.store_result(site, i, survey_.visits.at(region_.results[i].node).index);
}

bool Epilogue::stores_along(const Size& column, int lanes) const {
  return std::ranges::all_of(survey_.accesses, [&](const Survey::Access& access) {
    return !access.is_store || lane_stride(access.position, {column}, lanes) == 1;
  });
}

void Epilogue::prefetch(const Site& site, const Tile& tile, const Size& row, const Size& column,
                        const Size& first) const {
  for (const Survey::Access& access : survey_.accesses) {
    if (!access.memory || access.is_picked || row.is_constant() || column.is_constant() ||
        !uses_symbol(access.position, *row.as_symbol()) ||
        lane_stride(access.position, {column}, std::max(tile.lanes, 2)) != 1) {
      continue;
    }
    const DType dtype = access.memory.dtype();
    const kir::Value base =
        access.is_store ? site.frame().result(std::ranges::find(region_.results, access.memory) -
                                              region_.results.begin())
                        : site.frame().operand(access.memory);
    const kir::Value start = site.address(base, dtype, with(access.position, column, first));
    for (int64_t line = 0; line < tile.columns() * byte_width(dtype); line += kCacheLine)
      site.builder().prefetch(offset(start, line, 1));
  }
}

void Epilogue::emit_panel(const Site& site, const Tile& tile, const Size& column, const Size& first,
                          const std::function<void(const RowVisitor&)>& for_rows) {
  kir::Builder& builder = site.builder();
  const DType dtype = product_.type().dtype;
  const Size columns = extent_of(column);
  const auto emit_vector = [&](const Site& row, kir::Value sums, const Size& place, int lanes,
                               bool masked) {
    Site at = Site::inside(row);
    at.spread(column, first + place, lanes,
              masked ? row.value(columns - first - place) : kir::Value());
    emit(at, builder.load({kir::memory_scalar(dtype), lanes}, row.address(sums, dtype, place)));
  };
  const auto emit_at = [&](const Site& row, kir::Value sums, kir::Value number, bool masked) {
    Site at = Site::inside(row);
    const Size vector = at.bind_fresh(tile.vectors, number);
    emit_vector(at, sums, vector * tile.lanes, tile.lanes, masked);
  };

  // As one wide vector, the instructions of several interleave and hide each other's latency.
  const auto whole_panel = [&] {
    int lanes = tile.lanes * std::gcd(tile.vectors, 4);
    const auto splits = [&](const Survey::Access& access) {
      return !lane_stride(access.position, {column}, lanes);
    };
    while (lanes > tile.lanes && std::ranges::any_of(survey_.accesses, splits)) lanes /= 2;
    const auto whole_row = [&](const Site& row, kir::Value sums) {
      builder.interleave(tile.columns() / lanes, [&](int64_t number) {
        emit_vector(row, sums, number * lanes, lanes, false);
      });
    };
    const bool is_long = operations() >= kLongChain && operations() <= kLongestOverlapped;
    for_rows({whole_row, is_long ? std::max(kInFlight / tile.vectors, 1) : 1});
    return kir::Values();
  };
  // Some processors take tens of cycles for a masked store, so only the last vector has a mask.
  const auto any_panel = [&] {
    const kir::Value whole = site.value(min(floor_div(columns - first, tile.lanes), tile.vectors));
    const auto any_row = [&](const Site& row, kir::Value sums) {
      if (tile.vectors == 1) {
        // Loads would be hoisted out of a loop whose variable they do not use.
        builder.when(whole > 0, [&] { emit_vector(row, sums, 0, tile.lanes, false); });
      } else {
        builder.for_each(builder.index(0), whole,
                         [&](kir::Value number) { emit_at(row, sums, number, false); });
      }
      if (mod(columns, tile.lanes) == 0) return;
      builder.when(whole < tile.vectors, [&] {
        const kir::Value has_remainder = site.value(mod(columns, tile.lanes)) > 0;
        builder.when(has_remainder, [&] { emit_at(row, sums, whole, true); });
      });
    };
    for_rows({any_row, 1});
    return kir::Values();
  };

  if (operations() * tile.vectors > kMaxUnrolledOperations ||
      provably_lt(columns, tile.columns())) {
    any_panel();
  } else if (mod(columns, tile.columns()) == 0) {
    whole_panel();
  } else {
    builder.branch(site.holds({columns - first - tile.columns()}), whole_panel, any_panel);
  }
}

}  // namespace brz
