#include "compiler/cpu/entry_function.h"

#include <algorithm>
#include <cstddef>

#include "compiler/kernel/scalar_ops.h"
#include "compiler/kernel/size_values.h"
#include "ir/analysis/memory_plan.h"
#include "ir/analysis/queries.h"
#include "ir/checks/requirements.h"
#include "ir/guard_pages.h"
#include "runtime/cpu/abi.h"
#include "runtime/cpu/timing_abi.h"

namespace brz {
namespace {

using kir::Scalar;

constexpr int64_t kIterationsPerPoll = 256;
/// No machine has this much memory, and sums of such sizes still fit 64 bits.
constexpr int64_t kMaxBytes = int64_t{1} << 52;
constexpr int64_t kMaxSlack = int64_t{1} << 62;

/// Gives the memory for a result of a region, from its size in bytes.
using Destination = std::function<kir::Value(const Size&)>;
using Destinations = std::unordered_map<Value, Destination>;

/// For each symbol that `definer` defines, the size that `given` has in its place in `declared`.
void collect_defined_sizes(const Node& definer, const Type& declared, const Type& given,
                           std::vector<std::pair<std::string, Size>>& sizes) {
  for (int64_t axis = 0; axis < declared.rank(); ++axis) {
    const std::string* symbol = declared.shape[axis].as_symbol();
    if (symbol != nullptr && std::ranges::count(definer.defines, *symbol) != 0) {
      sizes.emplace_back(*symbol, given.shape[axis]);
    }
  }
}

class EntryWriter {
 public:
  EntryWriter(const Node& cluster, const std::unordered_map<const Node*, KernelCall>& calls)
      : cluster_(cluster),
        calls_(calls),
        builder_({Scalar::ptr, Scalar::ptr, Scalar::ptr}),
        sizes_(builder_, [this](const std::string& name) { return symbols_.at(name); }) {}

  /// Has the function call the TimingCallbacks around each kernel. Call it before `write`.
  void time_fusions() {
    size_t most_symbols = 1;
    for_each_kernel(cluster_.regions.front(), [&](const Node& fusion) {
      timed_fusions_.emplace(&fusion, std::ssize(timed_fusions_));
      most_symbols = std::max(most_symbols, used_symbols(fusion).size());
    });
    timed_symbols_ = builder_.stack(static_cast<int64_t>(most_symbols) * kWord);
  }

  EntryPlan write() {
    const Region& region = cluster_.regions.front();
    entry_.symbols = used_symbols(cluster_);
    for (size_t i = 0; i < entry_.symbols.size(); ++i) {
      symbols_[entry_.symbols[i]] =
          builder_.load({Scalar::i64}, offset(builder_.argument(2), i, kWord));
    }
    symbols_[std::string(kThreadsSymbol)] = builder_.load(
        {Scalar::i64}, offset(builder_.argument(0), offsetof(HostContext, threads), 1));
    for (size_t i = 0; i < region.parameters.size(); ++i)
      operand_positions_[region.parameters[i]->result()] = i;
    size_t most_arguments = 1;
    for_each_kernel(region, [&](const Node& node) {
      for (const KernelCall* call : calls_.at(&node).candidates()) {
        most_arguments = std::max(most_arguments,
                                  node.operands.size() + node.types.size() + call->numbers.size());
      }
    });
    arguments_ = builder_.stack(static_cast<int64_t>(most_arguments) * kWord);
    trips_ = builder_.stack(kWord);
    builder_.store(trips_, builder_.index(0));

    std::vector<Destination> destinations;
    for (int64_t i = 0; i < std::ssize(region.results); ++i) {
      destinations.emplace_back([this, i](const Size& bytes) {
        return request(offsetof(HostContext, allocate_result), builder_.index(i),
                       checked_bytes(bytes));
      });
    }
    Layout layout = lay_out(region, destinations);
    write_region(region, layout);
    for (const std::string& symbol : cluster_.defines) {
      builder_.store(offset(builder_.argument(2), entry_.symbols.size(), kWord),
                     symbols_.at(symbol));
      entry_.symbols.push_back(symbol);
    }
    return {builder_.finish(builder_.integer(Scalar::i32, 0)), std::move(entry_),
            std::move(reserved_)};
  }

 private:
  /// Where the values of one region go.
  struct Layout {
    Destinations destinations;
    MemoryPlan plan;
    std::map<int64_t, kir::Values> slots;  // by arena, once it is reserved
  };

  static Layout lay_out(const Region& region, Destinations destinations) {
    std::unordered_set<Value> elsewhere;
    for (const auto& [value, destination] : destinations) elsewhere.insert(value);
    return {std::move(destinations), plan_memory(region, elsewhere)};
  }

  /// `destinations` has one entry for each result.
  static Layout lay_out(const Region& region, const std::vector<Destination>& destinations) {
    Destinations by_value;
    for (size_t i = 0; i < destinations.size(); ++i)
      by_value[without_reshapes(region.results[i])] = destinations[i];
    return lay_out(region, std::move(by_value));
  }

  kir::Value context_field(size_t field) {
    return builder_.load({Scalar::ptr}, offset(builder_.argument(0), field, 1));
  }

  void fail_if(kir::Value condition) {
    if (std::ranges::count(checked_, condition.id) != 0) return;
    checked_.push_back(condition.id);
    builder_.return_if(condition, 1);
  }

  void fail_unless_zero(kir::Value status) { builder_.return_if(not_equal(status, 0), 1); }

  kir::Value request(size_t callback, kir::Value number, kir::Value bytes) {
    const kir::Value memory =
        builder_.call(Scalar::ptr, context_field(callback), {builder_.argument(0), number, bytes});
    builder_.return_if(equal(bitcast(memory, Scalar::i64), 0), 1);
    return memory;
  }

  kir::Value reserve(kir::Value buffer, kir::Value bytes) {
    return request(offsetof(HostContext, reserve), buffer, bytes);
  }

  kir::Value new_buffers(int count) {
    return builder_.index(std::exchange(entry_.buffer_count, entry_.buffer_count + count));
  }

  kir::Value checked_bytes(const Size& bytes) {
    if (!provably_le(bytes, kMaxBytes)) {
      fail_if(bytes.is_constant() ? builder_.integer(Scalar::i1, 1)
                                  : sizes_.magnitude(bytes) > kMaxBytes);
    }
    // It is negative only where a requirement is about to fail.
    return provably_nonnegative(bytes) ? sizes_.value(bytes) : max(sizes_.value(bytes), 0);
  }

  void reserve_arena(Layout& layout, int64_t position) {
    const auto arena = layout.plan.arenas.find(position);
    if (arena == layout.plan.arenas.end() || layout.slots.contains(position)) return;
    kir::Values starts;
    kir::Value end = builder_.index(0);
    for (const Shape& sizes : arena->second.slots) {
      reserved_.push_back(sizes);
      kir::Value largest = builder_.index(1);
      for (const Size& bytes : sizes) largest = max(largest, checked_bytes(bytes));
      if (keeps_slots_apart_) {
        layout.slots[position].push_back(reserve(new_buffers(1), largest));
        continue;
      }
      starts.push_back(end);
      end = end + ((largest + (kCacheLine - 1)) & -kCacheLine);
    }
    if (keeps_slots_apart_) return;
    const kir::Value base = reserve(new_buffers(1), end);
    for (const kir::Value start : starts) layout.slots[position].push_back(offset(base, start, 1));
  }

  kir::Value allocate(const Layout& layout, Value value) {
    if (const auto found = layout.destinations.find(value); found != layout.destinations.end()) {
      return addresses_[value] = found->second(value.type().bytes());
    }
    const auto [arena, slot] = layout.plan.places.at(value);
    return addresses_[value] = layout.slots.at(arena)[slot];
  }

  /// An operand's address is loaded where it is needed, or hundreds of them would be live at once.
  kir::Value address_of(Value value) {
    value = without_reshapes(value);
    const auto position = operand_positions_.find(value);
    if (position == operand_positions_.end()) return addresses_.at(value);
    return builder_.load({Scalar::ptr}, offset(builder_.argument(1), position->second, kWord));
  }

  kir::Value scalar_of(Value value) {
    return kir::from_memory(value.dtype(),
                            builder_.load({kir::memory_scalar(value.dtype())}, address_of(value)));
  }

  void check_requirements(const Node& node) {
    for (const Requirement& requirement : runtime_requirements(node)) {
      // A slack that wraps around could pass.
      if (!provably_le(requirement.slack, kMaxSlack) ||
          !provably_le(-kMaxSlack, requirement.slack)) {
        fail_if(sizes_.magnitude(requirement.slack) > kMaxSlack);
      }
      const kir::Value slack = sizes_.value(requirement.slack);
      fail_if(requirement.exact ? not_equal(slack, 0) : slack < 0);
    }
  }

  void write_region(const Region& region, Layout& layout) {
    const size_t checked_outside = checked_.size();
    for (int64_t position = 0; position < std::ssize(region.nodes); ++position) {
      reserve_arena(layout, position);
      write_node(*region.nodes[position], layout);
    }
    checked_.resize(checked_outside);
  }

  void write_node(const Node& node, const Layout& layout) {
    switch (node.op) {
      case Op::fusion: write_call(node, layout); break;
      case Op::reshape: check_requirements(node); break;
      case Op::constant: addresses_[node.result()] = builder_.table(words_of(node.tensor())); break;
      case Op::sizes: write_sizes(node, allocate(layout, node.result())); break;
      case Op::branch: write_branch(node); break;
      case Op::loop: write_loop(node); break;
      case Op::check:
        builder_.return_if(~scalar_of(node.operands[0]), 1);
        addresses_[node.result()] = address_of(node.operands[0]);
        break;
      case Op::bind_size:
        symbols_[node.defines[0]] = scalar_of(node.operands[0]);
        builder_.return_if(unsigned_lt(kMaxSymbolValue, symbols_[node.defines[0]]), 1);
        break;
      default: fail_internal("{} is in no kernel", describe(node));
    }
  }

  static Ints words_of(const Tensor& tensor) {
    Ints words((tensor.bytes() / kWord) + 1);
    std::ranges::copy(std::span(tensor.data(), tensor.bytes()),
                      reinterpret_cast<std::byte*>(words.data()));
    return words;
  }

  void write_sizes(const Node& node, kir::Value address) {
    const DType dtype = node.type().dtype;
    for (const Size& size : node.sizes("values")) {
      builder_.store(address,
                     kir::to_memory(dtype, kir::cast(sizes_.value(size), DType::i64, dtype)));
      address = offset(address, 1, byte_width(dtype));
    }
  }

  void write_call(const Node& fusion, const Layout& layout) {
    for_each_node(fusion.regions.front(), [&](const Node& node) { check_requirements(node); });
    int64_t count = 0;
    const auto pass = [&](kir::Value argument) {
      builder_.store(offset(arguments_, count++, kWord), argument);
    };
    for (const Value operand : fusion.operands) pass(address_of(operand));
    for (const Value result : fusion.results()) pass(allocate(layout, result));
    begin_timing(fusion);
    write_choice(calls_.at(&fusion).candidates(), count);
    end_timing(fusion);
  }

  void begin_timing(const Node& fusion) {
    if (!timed_fusions_.contains(&fusion)) return;
    int64_t count = 0;
    for (const std::string& symbol : used_symbols(fusion))
      builder_.store(offset(timed_symbols_, count++, kWord), symbols_.at(symbol));
    const kir::Value begin = context_field(kTimingOffset + offsetof(TimingCallbacks, begin_fusion));
    fail_unless_zero(builder_.call(Scalar::i32, begin, {builder_.argument(0)}));
  }

  void end_timing(const Node& fusion) {
    if (!timed_fusions_.contains(&fusion)) return;
    const kir::Value end = context_field(kTimingOffset + offsetof(TimingCallbacks, end_fusion));
    const kir::Value number = builder_.index(timed_fusions_.at(&fusion));
    fail_unless_zero(builder_.call(Scalar::i32, end,
                                   {builder_.argument(0), number, arguments_, timed_symbols_}));
  }

  /// Launches the first of the candidates that suits the sizes.
  void write_choice(std::span<const KernelCall* const> candidates, int64_t tensor_count) {
    if (candidates.size() == 1) {
      write_launch(*candidates.front(), tensor_count);
      return;
    }
    kir::Value suits = builder_.integer(Scalar::i1, 1);
    for (const Size& condition : candidates.front()->conditions)
      suits = suits & (sizes_.value(condition) >= 0);
    const size_t checked_outside = checked_.size();
    builder_.when(suits, [&] { write_launch(*candidates.front(), tensor_count); });
    checked_.resize(checked_outside);
    builder_.when(~suits, [&] { write_choice(candidates.subspan(1), tensor_count); });
    checked_.resize(checked_outside);
  }

  /// The addresses of the kernel's tensors are among the arguments already.
  void write_launch(const KernelCall& call, int64_t tensor_count) {
    for (int64_t i = 0; i < std::ssize(call.numbers); ++i)
      builder_.store(offset(arguments_, tensor_count + i, kWord), sizes_.value(call.numbers[i]));

    const kir::Value items = sizes_.value(call.work_items);
    const bool is_small = call.scratch_bytes == 0 && provably_le(1, call.work_items) &&
                          provably_le(call.work_items, kMinParallelCost) &&
                          provably_le(call.item_cost, kMinParallelCost) &&
                          provably_le(call.work_items * call.item_cost, kMinParallelCost);
    if (is_small) {
      const kir::Value kernel = builder_.load(
          {Scalar::ptr}, offset(context_field(offsetof(HostContext, kernels)), call.kernel, kWord));
      fail_unless_zero(
          builder_.call(Scalar::i32, kernel, {arguments_, builder_.index(0), items, arguments_}));
      return;
    }
    fail_unless_zero(
        builder_.call(Scalar::i32, context_field(offsetof(HostContext, parallel_for)),
                      {builder_.argument(0), builder_.index(call.kernel), arguments_, items,
                       sizes_.value(call.item_cost), checked_bytes(call.scratch_bytes)}));
  }

  void write_branch(const Node& node) {
    std::vector<Destination> destinations;
    for (size_t i = 0; i < node.types.size(); ++i) {
      destinations.emplace_back([this, buffer = new_buffers(1)](const Size& bytes) {
        reserved_.push_back({bytes});
        return reserve(buffer, checked_bytes(bytes));
      });
    }
    std::vector<std::pair<std::string, Size>> defined;
    const auto write_side = [&](const Region& region) {
      Layout layout = lay_out(region, destinations);
      write_region(region, layout);
      kir::Values yields;
      defined.clear();
      for (size_t i = 0; i < node.types.size(); ++i) {
        yields.push_back(address_of(region.results[i]));
        collect_defined_sizes(node, node.types[i], region.results[i].type(), defined);
      }
      for (const auto& [symbol, size] : defined) yields.push_back(sizes_.value(size));
      return yields;
    };
    const kir::Values results = builder_.branch(
        scalar_of(node.operands[0]), [&] { return write_side(node.regions[0]); },
        [&] { return write_side(node.regions[1]); });
    auto next = results.begin();
    for (const Value result : node.results()) addresses_[result] = *next++;
    for (const auto& [symbol, size] : defined) symbols_[symbol] = *next++;
  }

  /// The state of a loop: the address of each carried value, and then the sizes that vary.
  kir::Values loop_state(const Region& body, std::span<const Value> values) {
    kir::Values state;
    std::vector<std::pair<std::string, Size>> varying;
    for (size_t i = 0; i < values.size(); ++i) {
      state.push_back(address_of(values[i]));
      collect_defined_sizes(*body.parameters[i], body.parameters[i]->type(), values[i].type(),
                            varying);
    }
    for (const auto& [symbol, size] : varying) state.push_back(sizes_.value(size));
    return state;
  }

  void enter_loop_state(const Region& body, const kir::Values& state) {
    std::vector<std::pair<std::string, Size>> varying;
    auto next = state.begin();
    for (const auto& parameter : body.parameters) {
      addresses_[parameter->result()] = *next++;
      collect_defined_sizes(*parameter, parameter->type(), parameter->type(), varying);
    }
    for (const auto& [symbol, size] : varying) symbols_[symbol] = *next++;
  }

  /// Each carried value has two buffers, and an iteration writes to the one that it does not read.
  Destination alternating_buffers(const Node& parameter, const kir::Value& iteration) {
    const kir::Value first = new_buffers(2);
    if (!parameter.defines.empty()) {
      return [this, first, &iteration](const Size& bytes) {
        reserved_.insert(reserved_.end(), 2, {bytes});
        return reserve(first + (iteration & 1), checked_bytes(bytes));
      };
    }
    const kir::Value bytes = checked_bytes(parameter.type().bytes());
    reserved_.insert(reserved_.end(), 2, {parameter.type().bytes()});
    const kir::Value even = reserve(first, bytes);
    const kir::Value odd = reserve(first + 1, bytes);
    return [this, bytes, even, odd, &iteration](const Size& written) {
      // The reshape that requires these to be equal comes after the kernel that writes.
      if (const kir::Value needed = checked_bytes(written); needed.id != bytes.id) {
        fail_if(not_equal(needed, bytes));
      }
      return select(equal(iteration & 1, 0), even, odd);
    };
  }

  /// A carried value that is updated in place stays in its buffer while it fits. Then it moves to
  /// the other one, which has room to double.
  Destination growing_buffer(const Node& parameter) {
    const kir::Value first = new_buffers(2);
    const kir::Value address = builder_.stack(kWord);
    const kir::Value capacity = builder_.stack(kWord);
    const kir::Value side = builder_.stack(kWord);
    builder_.store(capacity, builder_.index(-1));
    builder_.store(side, builder_.index(0));
    return [=, this, growth = parameter.defines.empty() ? 1 : 2](const Size& bytes) {
      const kir::Value needed = checked_bytes(bytes);
      reserved_.push_back({bytes * growth});
      builder_.when(needed > builder_.load({Scalar::i64}, capacity), [&] {
        const kir::Value other = builder_.load({Scalar::i64}, side) ^ 1;
        builder_.store(side, other);
        builder_.store(capacity, needed * growth);
        builder_.store(address, reserve(first + other, needed * growth));
      });
      return builder_.load({Scalar::ptr}, address);
    };
  }

  /// All loops count their trips together, or nested short ones would never poll.
  void poll_now_and_then() {
    const kir::Value trips = builder_.load({Scalar::i64}, trips_) + 1;
    builder_.store(trips_, trips);
    builder_.when(equal(trips & (kIterationsPerPoll - 1), 0), [&] {
      fail_unless_zero(builder_.call(Scalar::i32, context_field(offsetof(HostContext, poll)),
                                     {builder_.argument(0)}));
    });
  }

  /// Runs a loop that has at least one trip, and gives its last state.
  kir::Values write_trips(const Region& body, kir::Values initial) {
    const size_t checked_outside = checked_.size();
    kir::Value iteration;
    const std::vector<Values> updates = find_updates_in_place(body);
    Destinations destinations;
    bool sizes_vary = false;
    for (size_t i = 0; i < body.parameters.size(); ++i) {
      const Node& parameter = *body.parameters[i];
      sizes_vary = sizes_vary || !parameter.defines.empty();
      if (!updates[i].empty()) {
        const Destination buffer = growing_buffer(parameter);
        for (const Value update : updates[i]) destinations[update] = buffer;
      } else if (body.results[i + 1] != parameter.result()) {
        destinations[without_reshapes(body.results[i + 1])] =
            alternating_buffers(parameter, iteration);
      }
    }
    Layout layout = lay_out(body, std::move(destinations));
    if (!sizes_vary) reserve_arena(layout, 0);

    initial.push_back(builder_.index(0));
    kir::Values last = builder_.while_loop(
        builder_.integer(Scalar::i1, 1), initial, [&](const kir::Values& state) {
          iteration = state.back();
          enter_loop_state(body, state);
          poll_now_and_then();
          write_region(body, layout);
          kir::Values next = loop_state(body, std::span(body.results).subspan(1));
          next.insert(next.begin(), scalar_of(body.results[0]));
          next.push_back(iteration + 1);
          return next;
        });
    last.pop_back();
    checked_.resize(checked_outside);
    return last;
  }

  void write_loop(const Node& node) {
    const Region& body = node.regions.front();
    const kir::Values initial = loop_state(body, std::span(node.operands).subspan(1));
    // A loop without trips must not reserve memory: its sizes may be anything.
    const kir::Values last = builder_.branch(
        scalar_of(node.operands[0]), [&] { return write_trips(body, initial); },
        [&] { return kir::Values(initial); });
    enter_loop_state(body, last);
    std::vector<std::pair<std::string, Size>> defined;
    for (const Value result : node.results()) {
      addresses_[result] = last[result.result];
      collect_defined_sizes(node, result.type(), body.parameters[result.result]->type(), defined);
    }
    for (const auto& [symbol, size] : defined) symbols_[symbol] = sizes_.value(size);
  }

  const Node& cluster_;
  const std::unordered_map<const Node*, KernelCall>& calls_;
  const bool keeps_slots_apart_ = requested_guard().has_value();  // so that each gets its guards
  kir::Builder builder_;
  std::unordered_map<std::string, kir::Value> symbols_;
  SizeValues sizes_;
  ClusterEntry entry_;
  std::vector<Shape> reserved_;
  kir::Value arguments_;
  kir::Value trips_;  // the address of the count of all loops' trips
  std::unordered_map<const Node*, int64_t> timed_fusions_;  // and their numbers
  kir::Value timed_symbols_;
  std::unordered_map<Value, size_t> operand_positions_;
  std::unordered_map<Value, kir::Value> addresses_;
  std::vector<kir::Id> checked_;  // the conditions that are known to be false here
};

}  // namespace

EntryPlan write_entry_function(const Node& cluster,
                               const std::unordered_map<const Node*, KernelCall>& calls,
                               bool times_fusions) {
  EntryWriter writer(cluster, calls);
  if (times_fusions) writer.time_fusions();
  return writer.write();
}

}  // namespace brz
