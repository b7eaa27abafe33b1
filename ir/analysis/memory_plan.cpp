#include "ir/analysis/memory_plan.h"

#include <algorithm>
#include <numeric>

#include "ir/analysis/queries.h"
#include "ir/analysis/updates.h"
#include "support/arena_map.h"

namespace brz {
namespace {

bool writes_memory(const Node& node) { return node.op == Op::fusion || node.op == Op::sizes; }

/// For a concat whose parts are `placed` in its memory, and for those parts: the first of them to
/// be made, which owns that memory.
std::unordered_map<Value, Value> find_shared_buffers(const Region& region) {
  std::unordered_map<Value, Value> concats;  // of each such value
  for (const auto& node : region.nodes) {
    if (node->op != Op::fusion) continue;
    for (const int64_t operand : node->integers("placed"))
      concats[node->operands.at(operand)] = concats[node->result()] = node->result();
  }
  std::unordered_map<Value, Value> owners;
  for (size_t i = 0; i < region.nodes.size() && !concats.empty(); ++i) {
    for (const Value result : region.nodes[i]->results()) {
      if (const auto concat = concats.find(result); concat != concats.end()) {
        const Value first = owners.try_emplace(concat->second, result).first->second;
        owners[result] = first;
      }
    }
  }
  return owners;
}

struct Liveness {
  ArenaMap<Value, Value> owners;      // for each value, the one whose memory it may lie in
  ArenaMap<Value, size_t> last_uses;  // of each owner's memory, by position

  explicit Liveness(const Region& region) {
    const std::unordered_map<Value, Value> shared = find_shared_buffers(region);
    for (const auto& parameter : region.parameters)
      owners[parameter->result()] = parameter->result();
    for (size_t position = 0; position < region.nodes.size(); ++position) {
      const Node& node = *region.nodes[position];
      for (const Value value : used_values(node)) use(value, position);
      for (const Value result : node.results()) {
        if (writes_memory(node)) {
          owners[result] = shared.contains(result) ? shared.at(result) : result;
        } else if (node.op != Op::branch && !node.operands.empty()) {
          // Such a result may share memory: a reshape's with its operand, and a loop's with its
          // initial value if the loop never runs.
          if (const Value owner =
                  owner_of(node.operands[node.op == Op::loop ? result.result + 1 : 0]))
            owners[result] = owner;
        }
        use(result, position);
      }
    }
    for (const Value result : region.results) use(result, region.nodes.size());
  }

  Value owner_of(Value value) const {
    const auto found = owners.find(value);
    return found != owners.end() ? found->second : Value();
  }

  void use(Value value, size_t position) {
    if (const Value owner = owner_of(value)) last_uses[owner] = position;
  }
};

/// For each position, the values whose memory is last read there.
std::vector<Values> find_deaths(const Region& region, const Liveness& liveness) {
  std::vector<Values> deaths(region.nodes.size() + 1);
  for (const auto& node : region.nodes) {
    if (!writes_memory(*node)) continue;
    for (const Value result : node->results()) {
      if (liveness.owner_of(result) == result)
        deaths[liveness.last_uses.at(result)].push_back(result);
    }
  }
  return deaths;
}

class SlotChooser {
 public:
  /// The smallest free slot that is large enough, or else the largest, which then grows. Among
  /// equals it is the one freed last, which is likeliest to be in the cache.
  size_t take(Arena& arena, const Size& bytes) {
    const int64_t wanted = estimate(bytes);
    const auto misfit = [&](size_t slot) {
      return std::pair(capacities_[slot] < wanted, std::abs(capacities_[slot] - wanted));
    };
    const auto best = std::ranges::min_element(free_.rbegin(), free_.rend(), {}, misfit);
    size_t slot = arena.slots.size();
    if (best == free_.rend()) {
      arena.slots.emplace_back();
      capacities_.push_back(0);
    } else {
      slot = *best;
      free_.erase(std::next(best).base());
    }
    capacities_[slot] = std::max(capacities_[slot], wanted);
    Shape& sizes = arena.slots[slot];
    if (std::ranges::find(sizes, bytes) == sizes.end()) sizes.push_back(bytes);
    return slot;
  }

  void release(size_t slot) { free_.push_back(slot); }

 private:
  Ints capacities_;
  std::vector<size_t> free_;
};

}  // namespace

std::vector<Values> find_updates_in_place(const Region& body) {
  const Liveness liveness(body);
  const auto overwritten_by = [&](const Node& node) -> Value {
    const std::optional<size_t> operand =
        node.op == Op::fusion ? updated_operand(node) : std::nullopt;
    if (!operand) return {};
    const Value data = without_reshapes(node.operands[*operand]);
    const auto last_use = liveness.last_uses.find(data);
    const auto shares = [&](Value other) { return liveness.owner_of(other) == data; };
    const bool is_last = last_use != liveness.last_uses.end() &&
                         last_use->second < body.nodes.size() &&
                         body.nodes[last_use->second].get() == &node;
    return is_last && std::ranges::count_if(node.operands, shares) == 1 ? data : Value();
  };
  std::vector<Values> updates(body.parameters.size());
  for (size_t i = 0; i < updates.size(); ++i) {
    Value value = without_reshapes(body.results[i + 1]);
    for (; value && value.op() != Op::parameter; value = overwritten_by(*value.node))
      updates[i].push_back(value);
    if (value != body.parameters[i]->result()) updates[i].clear();
  }
  return updates;
}

MemoryPlan plan_memory(const Region& region, const std::unordered_set<Value>& elsewhere) {
  const Liveness liveness(region);
  const std::vector<Values> deaths = find_deaths(region, liveness);
  MemoryPlan plan;
  std::map<int64_t, SlotChooser> choosers;
  std::unordered_map<std::string, int64_t> known_from;
  for (int64_t position = 0; position < std::ssize(region.nodes); ++position) {
    const Node& node = *region.nodes[position];
    for (const std::string& symbol : node.defines) known_from[symbol] = position + 1;
    for (const Value result : node.results()) {
      if (!writes_memory(node) || elsewhere.contains(result)) continue;
      const Size bytes = result.type().bytes();
      if (const Value owner = liveness.owner_of(result); owner != result) {
        const MemoryPlan::Place place = plan.places.at(owner);
        plan.places[result] = place;
        Shape& sizes = plan.arenas[place.arena].slots[place.slot];
        if (std::ranges::count(sizes, bytes) == 0) sizes.push_back(bytes);
        continue;
      }
      std::vector<std::string> symbols;
      collect_symbols(bytes, symbols);
      int64_t arena = 0;
      for (const std::string& symbol : symbols) arena = std::max(arena, known_from[symbol]);
      plan.places[result] = {arena, choosers[arena].take(plan.arenas[arena], bytes)};
    }
    for (const Value dead : deaths[position]) {
      const auto place = plan.places.find(dead);
      if (place != plan.places.end()) choosers[place->second.arena].release(place->second.slot);
    }
  }
  return plan;
}

/// The largest buffer goes first, and each takes the lowest gap that it fits.
PackedBuffers pack_buffers(std::span<const Lifetime> buffers) {
  std::vector<size_t> by_size(buffers.size());
  std::iota(by_size.begin(), by_size.end(), 0);
  std::ranges::sort(by_size, {}, [&](size_t i) { return std::pair(-buffers[i].bytes, i); });

  PackedBuffers plan{std::vector<int64_t>(buffers.size())};
  const auto offset_of = [&](size_t i) { return plan.offsets[i]; };
  std::vector<size_t> placed;  // by offset
  for (const size_t i : by_size) {
    const Lifetime& buffer = buffers[i];
    int64_t offset = 0;
    for (const size_t other : placed) {
      if (buffers[other].last < buffer.first || buffer.last < buffers[other].first) continue;
      if (offset + buffer.bytes <= offset_of(other)) break;
      offset = std::max(offset, offset_of(other) + buffers[other].bytes);
    }
    plan.offsets[i] = offset;
    plan.bytes = std::max(plan.bytes, offset + buffer.bytes);
    placed.insert(std::ranges::upper_bound(placed, offset, {}, offset_of), i);
  }
  return plan;
}

}  // namespace brz
