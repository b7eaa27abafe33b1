#include "tests/support/random/generator.h"

#include <algorithm>
#include <ranges>
#include <unordered_set>
#include <utility>

#include "ir/analysis/queries.h"
#include "tests/support/random/elements.h"

namespace brz::testing {
namespace {

constexpr int kAttemptsPerStep = 20;
constexpr int64_t kLargestSize = 70;

StepKind choose_step(Generator& g) {
  std::vector<StepKind> kinds;
  const auto allow = [&](bool allowed, const std::vector<StepKind>& more) {
    if (allowed) kinds.insert(kinds.end(), more.begin(), more.end());
  };
  allow(true, scalar_steps());
  allow(true, structure_steps());
  allow(g.options.layers, layer_steps());
  allow(g.options.control_flow && g.depth() < 2, control_flow_steps());
  allow(g.options.data_dependent_sizes, data_dependent_steps());
  int64_t total = 0;
  for (const StepKind& kind : kinds) total += kind.weight;
  int64_t ticket = g.random.integer(1, total);
  return *std::ranges::find_if(kinds, [&](StepKind kind) { return (ticket -= kind.weight) <= 0; });
}

void mark_needed(Value value, std::unordered_set<Value>& needed) {
  if (!needed.insert(value).second) return;
  for (const Value used : used_values(*value.node)) mark_needed(used, needed);
}

}  // namespace

Generator::Generator(RandomGraph& sample, const RandomGraphOptions& options)
    : graph(*sample.graph), options(options), random(sample.seed), sample_(sample) {}

void Generator::generate() {
  const Type first{random_dtype(), random_shape(random.integer(1, 3))};
  pool_.push_back(leaf(first, {-2, 2, false}, 1));
  for (int step = 0; step < options.steps; ++step) {
    for (int attempt = 0; attempt < kAttemptsPerStep; ++attempt) {
      auto& nodes = graph.body.nodes;
      const size_t node_count = nodes.size();
      const size_t pool_size = pool_.size();
      bool good = try_step();
      const auto check = [&](const Node& node) {
        good = good && std::ranges::all_of(node.types, [&](const Type& t) { return fits(t); });
      };
      for (const auto& node : nodes | std::views::drop(node_count)) {
        check(*node);
        for (const Region& region : node->regions) for_each_node(region, check);
      }
      if (good) break;
      pool_.resize(pool_size);
      nodes.resize(node_count);
    }
  }
  add_outputs();
}

bool Generator::try_step() {
  const size_t pool_size = pool_.size();
  const int depth = depth_;
  try {
    const Tracked result = choose_step(*this).run(*this);
    if (!result.is_reliable() || !fits(result.value.type())) return false;
    pool_.push_back(result);
    return true;
  } catch (const GiveUp&) {
    pool_.resize(pool_size);
    depth_ = depth;
    return false;
  }
}

void Generator::offer(const Tracked& x) {
  if (x.is_reliable() && fits(x.value.type())) pool_.push_back(x);
}

Tracked Generator::nested_steps(const Tracked& start, int count) {
  const size_t pool_size = pool_.size();
  pool_.push_back(start);
  ++depth_;
  for (int step = 0; step < count; ++step) try_step();
  --depth_;
  const Tracked last = pool_.back();
  pool_.resize(pool_size);
  return last;
}

void Generator::add_outputs() {
  std::unordered_set<Value> needed;
  const auto add = [&](const Tracked& x) {
    constexpr double kMargin = 2;
    graph.add_output(fmt::format("y{}", graph.output_names.size()), x.value);
    sample_.tolerances.push_back({.absolute = kMargin * x.error});
    mark_needed(x.value, needed);
  };
  for (const Tracked& x : std::views::reverse(pool_)) {
    if (!needed.contains(x.value)) add(x);
  }
  if (random.chance(0.3)) add(random.pick(pool_));
  if (random.chance(0.1)) add(pool_.back());
  if (random.chance(0.1)) add(pool_.front());
}

std::optional<Tracked> Generator::find(const Filter& filter) {
  std::optional<Tracked> chosen;
  for (const Tracked& x : std::views::reverse(pool_)) {
    if (!filter(x)) continue;
    chosen = x;
    if (random.chance(0.7)) break;
  }
  return chosen;
}

Tracked Generator::pick(const Filter& filter) {
  if (const auto earlier = find(filter); earlier && random.chance(0.9)) return *earlier;
  const DType dtype = random_dtype();
  const Tracked fresh = leaf({dtype, random_shape(random.pick({0, 1, 2, 2, 2, 3, 3, 4}))});
  if (!filter(fresh)) throw GiveUp();
  return fresh;
}

Tracked Generator::any() {
  return pick([](const Tracked&) { return true; });
}

Tracked Generator::exact_value() { return pick(&Tracked::is_exact); }

Tracked Generator::with_axes(int64_t min_rank) {
  return pick([&](const Tracked& x) { return x.rank() >= min_rank; });
}

Tracked Generator::as_floats(const Tracked& x) {
  return tame(is_float(x.dtype()) ? x : cast(x, float_dtype()), 2);
}

Tracked Generator::companion(const Tracked& x) {
  std::vector<Tracked> matches;
  for (const Tracked& other : pool_) {
    if (other.rank() <= x.rank() && other.value != x.value &&
        std::equal(other.shape().rbegin(), other.shape().rend(), x.shape().rbegin(),
                   [](const Size& a, const Size& b) { return a == 1 || a == b; })) {
      matches.push_back(other);
    }
  }
  if (!matches.empty() && random.chance(0.5)) return cast(random.pick(matches), x.dtype());
  if (random.chance(0.05)) return x;
  if (random.chance(0.2) && x.dtype() != DType::boolean) {
    // The numbers that rewrites look for.
    const double value = random.pick({0.0, -0.0, 1.0, -1.0, 2.0, 3.0, 4.0});
    return number(x, is_unsigned(x.dtype()) ? std::abs(value) : value);
  }
  Shape shape = x.shape();
  if (random.chance(0.5)) {
    shape.erase(shape.begin(), shape.begin() + random.integer(0, x.rank()));
    for (Size& size : shape) size = random.chance(0.3) ? 1 : size;
  }
  return leaf({x.dtype(), shape});
}

bool Generator::is_input_symbol(const Size& size) const {
  const std::string* name = size.as_symbol();
  return name != nullptr && std::ranges::count(sample_.symbols, *name, &SymbolDomain::name) > 0;
}

bool Generator::is_defined(const Size& size) const {
  return !is_input_symbol(size) ||
         std::ranges::any_of(graph.body.parameters, [&](const auto& input) {
           return std::ranges::count(input->type().shape, size) > 0;
         });
}

bool Generator::can_be_input(const Type& type) const {
  const auto is_free = [&](const Size& size) {
    return size.is_constant() || is_input_symbol(size);
  };
  return depth_ == 0 && std::ranges::all_of(type.shape, is_free);
}

Tracked Generator::leaf(const Type& type, const InputDomain& domain, double input_chance) {
  if (!fits(type)) throw GiveUp();
  Value value;
  if (can_be_input(type) && (!is_static(type.shape) || random.chance(input_chance))) {
    value = graph.add_input(fmt::format("x{}", sample_.domains.size()), type);
    sample_.domains.push_back(domain);
  } else {
    if (!std::ranges::all_of(type.shape, [&](const Size& size) { return is_defined(size); })) {
      throw GiveUp();
    }
    Ints dims;
    for (const Size& size : type.shape) dims.push_back(size.is_constant() ? size.constant() : 1);
    value =
        broadcast_to(constant(graph, draw_elements(random, type.dtype, dims, domain)), type.shape);
  }
  if (domain.extremes) return exact(value, -kInf, kInf);
  return exact(value, is_unsigned(type.dtype) ? std::max(domain.low, 0.0) : domain.low,
               domain.high);
}

Tracked Generator::leaf(const Type& type) {
  const double limit = is_float(type.dtype) ? 2 : 9;
  return leaf(type, {-limit, limit, random.chance(is_float(type.dtype) ? 0.25 : 0.5)}, 0.7);
}

DType Generator::random_dtype(const std::function<bool(DType)>& filter) {
  std::vector<DType> choices;
  for (const DType dtype : options.dtypes) {
    if (!filter || filter(dtype)) choices.insert(choices.end(), dtype == DType::f32 ? 8 : 1, dtype);
  }
  if (choices.empty()) throw GiveUp();
  return random.pick(choices);
}

Ints Generator::random_permutation(int64_t rank) {
  Ints permutation = all_axes(rank);
  for (int64_t i = 1; i < rank; ++i) std::swap(permutation[i], permutation[random.integer(0, i)]);
  return permutation;
}

Size Generator::add_symbol(int64_t low, int64_t high, std::string partner) {
  const std::string name = fmt::format("s{}", sample_.symbols.size());
  sample_.symbols.push_back({name, low, high, std::move(partner)});
  ranges.declare(name, {low, high});
  return Size::symbol(name);
}

Size Generator::random_size(int64_t low, int64_t high) {
  if (options.symbolic_sizes && depth_ == 0 && high > low && random.chance(0.4)) {
    for (const SymbolDomain& symbol : sample_.symbols) {
      const bool suits = symbol.low >= low && symbol.high <= high && symbol.high * 3 > high;
      if (suits && random.chance(0.5)) return Size::symbol(symbol.name);
    }
    return add_symbol(low, high, "");
  }
  if (low == 0 && random.chance(0.02)) return 0;
  const int64_t size = random.pick({1, 2, 3, 4, 5, 7, 8, 12, 16, 17, 24, 32, 33, 48, 64, 70});
  return size >= low && size <= high ? size
                                     : random.integer(std::clamp<int64_t>(1, low, high), high);
}

Shape Generator::random_shape(int64_t rank) {
  Shape shape;
  int64_t room = std::max<int64_t>(1, options.max_elements / 8);
  for (int64_t axis = 0; axis < rank; ++axis) {
    const int64_t largest = axis < 2 ? random.pick<int64_t>({9, 33, kLargestSize}) : 5;
    shape.push_back(random_size(0, std::min(room, largest)));
    room /= std::max<int64_t>(1, ranges.of(shape.back()).high);
  }
  return permuted(shape, random_permutation(rank));
}

Size Generator::broadcast_partner(const Size& size) {
  if (size.is_constant() || !can_be_input({DType::f32, {size}})) return size;
  return add_symbol(0, ranges.of(size).high, *size.as_symbol());
}

bool Generator::fits(const Type& type) const {
  double count = 1;
  for (const Size& size : type.shape) count *= std::max(1.0, ranges.most(size));
  return count <= static_cast<double>(options.max_elements) && type.rank() <= 6;
}

}  // namespace brz::testing
