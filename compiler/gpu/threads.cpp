#include "compiler/gpu/threads.h"

#include <algorithm>
#include <array>

namespace brz::gpu {

using kir::Scalar;

void barrier(kir::Builder& builder) {
  builder.intrinsic("llvm.nvvm.barrier.cta.sync.aligned.all", {},
                    {builder.integer(Scalar::i32, 0)});
}

kir::Value holds_in_block(kir::Value vote) {
  kir::Builder& builder = *vote.builder;
  return builder
      .intrinsic("llvm.nvvm.barrier.cta.red.and.aligned.all", {{Scalar::i1}},
                 {builder.integer(Scalar::i32, 0), vote})
      .front();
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

kir::Value host_number(const Site& site, const Size& size) {
  return size.is_constant() ? site.builder().integer(Scalar::i32, size.constant())
                            : convert(site.frame().number(size), Scalar::i32);
}

kir::Value take_digit(const Site& site, kir::Value& number, const Size& base) {
  if (base == 1) return like(number, 0);
  const kir::Value divisor = host_number(site, max(base, 1));
  const kir::Value whole =
      std::exchange(number, binary(kir::Opcode::unsigned_div, number, divisor));
  return whole - (number * divisor);
}

Index grid_index(Site& site, kir::Value number, const Shape& counts) {
  Index index(counts.size());
  for (size_t axis = counts.size(); axis-- > 0;) {
    const bool is_highest = element_count(Shape(counts.begin(), counts.begin() + axis)) == 1;
    const kir::Value digit = is_highest ? number : take_digit(site, number, counts[axis]);
    index[axis] = bound_index(site, counts[axis], unsigned_convert(digit, Scalar::i64));
  }
  return index;
}

Kernel for_each_thread(Site& site, const Size& count,
                       const std::function<void(const Size&)>& body) {
  KernelFrame& frame = site.frame();
  const kir::Value thread = (frame.block() * kBlockThreads) + frame.thread();
  site.builder().when(thread < site.value(count), [&] { body(bound_index(site, count, thread)); });
  return frame.finish_grid(ceil_div(count, kBlockThreads), kBlockThreads);
}

Index bind_delinearized(Site& site, const Size& flat, const Shape& shape) {
  Index index = delinearize(flat, shape);
  for (size_t i = 0; i < index.size(); ++i)
    index[i] = bound_index(site, shape[i], site.value(index[i]));
  return index;
}

int trips_in_flight(const Survey& survey) {
  // Above this, the time goes into arithmetic and not into waiting.
  constexpr int64_t kMostOperations = 100;
  return survey.operations > kMostOperations ? 1 : 4;
}

kir::Values scalars_of(kir::Value vector) {
  if (vector.lanes() == 1) return {vector};
  kir::Values scalars;
  for (int lane = 0; lane < vector.lanes(); ++lane) scalars.push_back(shuffle(vector, {lane}));
  return scalars;
}

kir::Value vector_of(std::span<const kir::Value> scalars) {
  const auto lanes = static_cast<int>(scalars.size());
  kir::Value vector = splat(scalars.front(), lanes);
  for (int lane = 1; lane < lanes; ++lane) {
    Ints picks = all_axes(lanes);
    picks[lane] = lanes;
    vector = shuffle(vector, splat(scalars[lane], lanes), std::move(picks));
  }
  return vector;
}

bool is_aligned_run(const Size& position, const Loop& loop, int lanes) {
  if (mod(loop.extent(), lanes) != 0 || lane_stride(position, loop, lanes) != Size(1)) return false;
  const std::string& name = *loop.variable.as_symbol();
  const Size first = Size::index(name + "trip", floor_div(loop.extent(), lanes)) * lanes;
  return mod(substitute(position, name, first), lanes) == 0;
}

int vector_lanes(const Loop& loop, const Survey& survey, int64_t least_width) {
  int64_t widest = least_width;
  for (const Survey::Access& access : survey.accesses) {
    if (access.memory && uses_symbol(access.position, *loop.variable.as_symbol()))
      widest = std::max(widest, byte_width(access.memory.dtype()));
  }
  auto lanes = static_cast<int>(kVectorBytes / widest);
  const auto is_whole = [&](const Survey::Access& access) {
    const std::optional<Size> stride = lane_stride(access.position, loop, lanes);
    return stride == Size(0) || stride == Size(1);
  };
  while (lanes > 1 &&
         (mod(loop.extent(), lanes) != 0 || !std::ranges::all_of(survey.accesses, is_whole))) {
    lanes /= 2;
  }
  return lanes;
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
