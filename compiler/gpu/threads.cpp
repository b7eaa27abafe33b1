#include "compiler/gpu/threads.h"

#include <algorithm>
#include <array>

namespace brz::gpu {

using kir::Scalar;

void barrier(kir::Builder& builder) {
  builder.intrinsic("llvm.nvvm.barrier.cta.sync.aligned.all", {},
                    {builder.integer(Scalar::i32, 0)});
}

kir::Value exchange(kir::Value x, Exchange kind, int amount) {
  kir::Builder& builder = *x.builder;
  const auto word = [&](kir::Value bits) {
    constexpr std::array kModes = {"bfly", "up", "idx"};
    const auto number = [&](int value) { return builder.integer(Scalar::i32, value); };
    return builder
        .intrinsic(fmt::format("llvm.nvvm.shfl.sync.{}.i32", kModes[static_cast<size_t>(kind)]),
                   {{Scalar::i32}},
                   {number(-1), bits, number(amount), number(kind == Exchange::up ? 0 : kWarp - 1)})
        .front();
  };
  if (bit_width(x.scalar()) == 64) {
    const kir::Value bits = bitcast(x, Scalar::i64);
    const kir::Value low = unsigned_convert(word(convert(bits, Scalar::i32)), Scalar::i64);
    return bitcast(
        low | (unsigned_convert(word(convert(bits >> 32, Scalar::i32)), Scalar::i64) << 32),
        x.scalar());
  }
  if (x.scalar() == Scalar::f32) return bitcast(word(bitcast(x, Scalar::i32)), Scalar::f32);
  return convert(word(unsigned_convert(x, Scalar::i32)), x.scalar());
}

Size bound_index(Site& site, const Size& extent, kir::Value value) {
  Size variable = site.frame().fresh_index(extent);
  site.bind(variable, value);
  return variable;
}

void enter_trips(Site& site, const std::vector<Loop>& loops, kir::Value flat) {
  const Shape trips = trips_of(loops);
  kir::Values positions;
  for (const Size& trip : delinearize(bound_index(site, element_count(trips), flat), trips))
    positions.push_back(site.value(trip));
  for (size_t i = 0; i < loops.size(); ++i) enter_trip(site, loops[i], positions[i], false);
}

void vectorize_last(std::vector<Loop>& loops, const Survey& survey, const Region& region) {
  if (loops.empty()) return;
  int64_t widest = 4;
  for (const Value result : region.results) widest = std::max(widest, byte_width(result.dtype()));
  const auto lanes = static_cast<int>(kVectorBytes / widest);
  const auto is_whole = [&](const Survey::Access& access) {
    const std::optional<Size> stride = lane_stride(access.position, loops.back(), lanes);
    return stride == Size(0) || stride == Size(1);
  };
  if (mod(loops.back().extent(), lanes) == 0 && std::ranges::all_of(survey.accesses, is_whole))
    loops.back().lanes = lanes;
}

bool is_more_contiguous(const Loop& a, const Loop& b, const Survey& survey) {
  const auto count = [&](const Loop& loop, const Loop& other) {
    return std::ranges::count_if(survey.accesses, [&](const Survey::Access& access) {
      return uses_symbol(access.position, *other.variable.as_symbol()) &&
             lane_stride(access.position, loop, 2) == Size(1);
    });
  };
  return count(a, b) > count(b, a);
}

}  // namespace brz::gpu
