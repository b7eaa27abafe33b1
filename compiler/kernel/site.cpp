#include "compiler/kernel/site.h"

#include <algorithm>

#include "compiler/kernel/scalar_ops.h"

namespace brz {
namespace {

using kir::Scalar;

const std::string& lane_name() {
  static const std::string name = fmt::format("{}lane", kIndexPrefix);
  return name;
}

}  // namespace

Site::Site(KernelFrame& frame, const Site* outer)
    : frame_(frame),
      outer_(outer),
      lanes_(outer->lanes_),
      mask_(outer->mask_),
      conditional_(outer->conditional_) {}

void Site::bind(const Size& variable, kir::Value value) {
  if (const std::string* name = variable.as_symbol()) bound_.emplace_back(*name, value);
}

Size Site::bind_fresh(const Size& extent, kir::Value value) {
  Size variable = frame_.fresh_index(extent);
  bind(variable, value);
  return variable;
}

void Site::for_each(const Size& variable, const std::function<void(Site&)>& body) const {
  builder().for_each(builder().index(0), value(extent_of(variable)), [&](kir::Value number) {
    Site inner = Site::inside(*this);
    inner.bind(variable, number);
    body(inner);
  });
}

void Site::define(const Size& variable, Size meaning) {
  if (const std::string* name = variable.as_symbol())
    defined_.emplace_back(*name, std::move(meaning));
}

Size Site::lane() const { return Size::index(lane_name(), lanes_); }

kir::Value Site::first_lanes(kir::Value count) const {
  return builder().iota({Scalar::i32, lanes_}) < convert(max(min(count, lanes_), 0), Scalar::i32);
}

void Site::spread(const Size& variable, const Size& first, int lanes, kir::Value count) {
  lanes_ = lanes;
  bind(lane(), builder().iota({Scalar::i32, lanes}));
  define(variable, first + lane());
  if (count && lanes > 1) mask_ = first_lanes(count);
}

void Site::restrict(kir::Value condition) {
  conditional_ = true;
  if (condition.lanes() > 1) mask_ = mask_ ? mask_ & condition : condition;
}

/// Site by site, so that the divisions of one definition cancel before the next is put in.
Size Site::resolve(Size size) const {
  if (outer_ != nullptr) size = outer_->resolve(std::move(size));
  const auto is_used = [&](const auto& entry) { return uses_symbol(size, entry.first); };
  if (std::ranges::none_of(defined_, is_used)) return size;
  return substitute(size, [&](const std::string& name) -> std::optional<Size> {
    const auto found = std::ranges::find(defined_, name, &std::pair<std::string, Size>::first);
    return found != defined_.end() ? std::optional(found->second) : std::nullopt;
  });
}

kir::Value Site::find(const std::string& name) const {
  for (const Site* site = this; site != nullptr; site = site->outer_) {
    for (const auto& [bound_name, value] : site->bound_) {
      if (bound_name == name) return value;
    }
  }
  return frame_.symbol(name);
}

SizeValues Site::sizes() const {
  return {builder(), [this](const std::string& name) { return find(name); }};
}

kir::Value Site::value(const Size& size) const { return sizes().value(resolve(size)); }

kir::Value Site::address(kir::Value base, DType dtype, const Size& position) const {
  return sizes().address(base, resolve(position), byte_width(dtype));
}

bool Site::has_vector_variable(const Size& resolved) const {
  std::vector<std::string> names;
  collect_symbols(resolved, names);
  return std::ranges::any_of(names, [&](const std::string& name) {
    return name != lane_name() && find(name).lanes() > 1;
  });
}

std::optional<Site::Run> Site::as_run(const Size& resolved) const {
  if (lanes_ == 1) return Run{resolved, 0};
  if (has_vector_variable(resolved)) return std::nullopt;
  const std::optional<Size> stride = linear_coefficient(resolved, lane_name());
  if (!stride) return std::nullopt;
  return Run{resolved - *stride * lane(), *stride};
}

kir::Value Site::is_nonnegative(const Size& resolved) const {
  const std::optional<Run> run = as_run(resolved);
  if (!run || (run->stride != 1 && run->stride != -1)) return sizes().value(resolved) >= 0;
  // A boundary that lies between two vectors is a plain branch.
  const Size vector = floor_div(resolved, lanes_);
  if (!uses_symbol(vector, lane_name())) return sizes().value(vector) >= 0;
  return run->stride == 1 ? ~first_lanes(sizes().value(-run->first))
                          : first_lanes(sizes().value(run->first + 1));
}

kir::Value Site::holds(const Shape& slacks) const {
  kir::Value all = builder().integer(Scalar::i1, 1);
  for (const Size& slack : slacks) {
    const Size resolved = resolve(slack);
    if (!provably_nonnegative(resolved)) all = all & is_nonnegative(resolved);
  }
  return all;
}

kir::Value Site::gather(kir::Value base, DType dtype, const Size& resolved,
                        kir::Motion motion) const {
  kir::Value positions = splat(sizes().value(resolved), lanes_);
  if (mask_) positions = select(mask_, positions, 0);
  return builder().gather(kir::memory_scalar(dtype), base, positions, motion);
}

/// Only a GPU needs to know, and only there do all tensors start on a whole vector.
int64_t Site::alignment(const Run& run, DType dtype) const {
  constexpr int64_t kTensorAlignment = 16;
  if (!frame_.on_gpu() || lanes_ == 1 || mask_ || mod(run.first, lanes_) != 0) return 0;
  return std::min(lanes_ * byte_width(dtype), kTensorAlignment);
}

kir::Value Site::load_run(kir::Value base, DType dtype, const Run& run, kir::Motion motion) const {
  const Scalar scalar = kir::memory_scalar(dtype);
  const kir::Value first = sizes().address(base, run.first, byte_width(dtype));
  if (run.stride == 0) return builder().load({scalar}, first, motion);
  if (run.stride == 1)
    return builder().load({scalar, lanes_}, first, motion, mask_, alignment(run, dtype));
  if (!run.stride.is_constant()) {
    // It may turn out to be 1, as the stride of a run-time broadcast mostly does.
    return builder()
        .branch(
            equal(sizes().value(run.stride), 1),
            [&] { return kir::Values{load_run(base, dtype, {run.first, 1}, motion)}; },
            [&] {
              return kir::Values{gather(base, dtype, run.first + run.stride * lane(), motion)};
            })
        .front();
  }
  if (mask_) return gather(base, dtype, run.first + run.stride * lane(), motion);
  const int64_t stride = run.stride.constant();
  if (std::abs(stride) > kMaxShuffledStride || frame_.on_gpu())
    return gather(first, dtype, lane() * stride, motion);
  return load_every(stride, first, dtype, motion);
}

kir::Value Site::load_every(int64_t stride, kir::Value first, DType dtype,
                            kir::Motion motion) const {
  const Scalar scalar = kir::memory_scalar(dtype);
  const int64_t reach = std::abs(stride) * (lanes_ - 1);
  if (stride > 1 && stride % 2 == 1 && stride < lanes_) {
    // With an odd stride the elements lie in different lanes, so cheap blends collect them. The
    // last vector is read early, as it would pass the end.
    const auto vector_at = [&](int64_t start) {
      return builder().load({scalar, lanes_}, offset(first, start, byte_width(dtype)), motion);
    };
    kir::Value collected = vector_at(0);
    for (int64_t start = lanes_; start + lanes_ <= reach; start += lanes_) {
      Ints blend;
      for (int lane = 0; lane < lanes_; ++lane)
        blend.push_back((start + lane) % stride == 0 ? lanes_ + lane : lane);
      collected = shuffle(collected, vector_at(start), blend);
    }
    const int64_t last = reach + 1 - lanes_;
    Ints order;
    for (int64_t at = 0; at <= reach; at += stride)
      order.push_back(at >= reach / lanes_ * lanes_ ? lanes_ + at - last : at % lanes_);
    return shuffle(collected, vector_at(last), order);
  }
  Ints picks;
  for (int lane = 0; lane < lanes_; ++lane)
    picks.push_back((lane * stride) + (stride < 0 ? reach : 0));
  const kir::Value lowest = offset(first, stride < 0 ? -reach : 0, byte_width(dtype));
  return shuffle(builder().load({scalar, static_cast<int>(reach + 1)}, lowest, motion), picks);
}

kir::Value Site::load(kir::Value base, DType dtype, const Size& position,
                      kir::Motion motion) const {
  const Size resolved = resolve(position);
  const std::optional<Run> run = as_run(resolved);
  return kir::from_memory(
      dtype, run ? load_run(base, dtype, *run, motion) : gather(base, dtype, resolved, motion));
}

void Site::store(kir::Value base, DType dtype, const Size& position, kir::Value element) const {
  const Size resolved = resolve(position);
  const kir::Value stored = splat(kir::to_memory(dtype, element), lanes_);
  const std::optional<Run> run = as_run(resolved);
  if (run && (lanes_ == 1 || run->stride == 1)) {
    builder().store(sizes().address(base, run->first, byte_width(dtype)), stored, mask_,
                    alignment(*run, dtype));
  } else if (run) {
    builder().scatter(sizes().address(base, run->first, byte_width(dtype)),
                      splat(sizes().value(run->stride * lane()), lanes_), stored, mask_);
  } else {
    builder().scatter(base, sizes().value(resolved), stored, mask_);
  }
}

void Site::remember(Value value, std::optional<Index> index, kir::Value element) {
  elements_.emplace(value, std::pair(std::move(index), element));
}

kir::Value Site::recall(Value value, const Index& index) const {
  const auto [begin, end] = elements_.equal_range(value);
  for (auto entry = begin; entry != end; ++entry) {
    const auto& [known_index, element] = entry->second;
    if (!known_index || *known_index == index) return element;
  }
  return outer_ != nullptr ? outer_->recall(value, index) : kir::Value();
}

}  // namespace brz
