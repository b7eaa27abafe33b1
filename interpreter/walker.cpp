#include "interpreter/walker.h"

#include <algorithm>
#include <forward_list>
#include <utility>

#include "interpreter/symbols.h"
#include "ir/checks/requirements.h"
#include "support/stopwatch.h"

namespace brz::interpreter {
namespace {

bool is_aligned(const Tensor& tensor) {
  const auto width = static_cast<uintptr_t>(byte_width(tensor.dtype()));
  return (reinterpret_cast<uintptr_t>(tensor.data()) & (width - 1)) == 0;
}

bool is_true(const Tensor& condition) { return *condition.data() != std::byte{0}; }

}  // namespace

void Walker::set_argument(size_t position, const Tensor& value) {
  const Place place = planned_.body.parameters[position];
  if (place.kept == nullptr) slots_[place.slot].borrowed = &value;
}

const Tensor& Walker::read(Place place) const {
  return place.kept == nullptr ? slots_[place.slot].get() : place.kept->tensor;
}

void Walker::write(Place place, Tensor value) {
  (place.kept == nullptr ? slots_[place.slot].owned : place.kept->tensor) = std::move(value);
}

void Walker::prepare(Block& block) {
  if (block.invariant_steps.empty()) return;
  block.preparing.run([&] {
    block.invariant_sizes.clear();
    for (const Step& step : block.invariant_steps) {
      run_step(step, /*runs_once=*/true);
      for (const std::string& symbol : step.node->defines) {
        if (const auto size = sizes_.find(symbol))
          block.invariant_sizes.emplace_back(symbol, *size);
      }
    }
    context_.complete();
  });
  for (const auto& [symbol, size] : block.invariant_sizes) sizes_.set(symbol, size);
}

std::vector<Tensor> Walker::run_block(Block& block) {
  prepare(block);
  run_steps(block.steps);
  return take_results(block);
}

void Walker::run_steps(std::span<const Step> steps) {
  for (const Step& step : steps) run_step(step, planned_.runs_once);
}

std::vector<Tensor> Walker::take_results(const Block& block) {
  std::vector<Tensor> results;
  results.reserve(block.results.size());
  for (size_t i = 0; i < block.results.size(); ++i) {
    const Place place = block.results[i];
    if (block.movable[i] && slots_[place.slot].borrowed == nullptr) {
      results.push_back(std::move(slots_[place.slot].owned));
    } else {
      results.push_back(read(place));
    }
  }
  return results;
}

void Walker::run_step(const Step& step, bool runs_once) {
  const Node& node = *step.node;
  context_.poll();
  if (!step.requirements.empty()) enforce(node, step.requirements, sizes_);
  if (node.regions.empty()) {
    const bool is_watched =
        context_.watch != nullptr && (node.op == Op::transfer || has_trait(node.op, Trait::opaque));
    auto [first, others] =
        is_watched ? run_watched_kernel(step, runs_once) : run_kernel(step, runs_once);
    if (!step.results.empty()) write(step.results.front(), std::move(first));
    for (size_t i = 0; i < others.size(); ++i) write(step.results[i + 1], std::move(others[i]));
  } else {
    std::vector<Tensor> results;
    if (step.callee) {
      results = run_callee(step, runs_once);
    } else {
      results = node.op == Op::loop
                    ? run_loop(step)
                    : run_block(*step.blocks[is_true(read(step.operands[0])) ? 0 : 1]);
      define_symbols(node, results, sizes_);
    }
    for (size_t i = 0; i < results.size(); ++i) write(step.results[i], std::move(results[i]));
  }
  drop(step.dying);
}

void Walker::drop(std::span<const int> slots) {
  for (const int slot : slots) slots_[slot] = {};
}

Tensor* Walker::expiring_operand(const Step& step, int position) {
  Slot& slot = slots_[step.operands[position].slot];
  return slot.borrowed == nullptr ? &slot.owned : nullptr;
}

void Walker::point_at_operands(const Step& step) {
  operands_ = step.kept_operands;
  for (const int i : step.varying) operands_[i] = &slots_[step.operands[i].slot].get();
}

const Tensor* Walker::spare_operand(const Step& step) const {
  for (const int i : step.varying) {
    const int slot = step.operands[i].slot;
    const Tensor& tensor = slots_[slot].owned;
    if (tensor.owner().use_count() == 1 && std::ranges::count(step.dying, slot) > 0) return &tensor;
  }
  return nullptr;
}

kernels::Results Walker::run_kernel(const Step& step, bool runs_once) {
  point_at_operands(step);
  if (has_trait(step.node->op, Trait::hands_over)) {
    if (auto moved = context_.run_compiled(*step.node, operands_, sizes_)) {
      return {std::move(moved->front()),
              {std::make_move_iterator(moved->begin() + 1), std::make_move_iterator(moved->end())}};
    }
  }
  std::forward_list<Tensor> temporaries;
  for (size_t i = 0; i < operands_.size(); ++i) {
    if (is_aligned(*operands_[i]) || !kernels::reads_elements(step.node->op)) continue;
    const Place place = step.operands[i];
    if (place.kept == nullptr) {
      slots_[place.slot] = {.owned = read(place).aligned()};
      operands_[i] = &read(place);
    } else if (runs_once) {
      operands_[i] = &temporaries.emplace_front(place.kept->tensor.aligned());
    } else {
      place.kept->aligning.run([&] { place.kept->aligned = place.kept->tensor.aligned(); });
      operands_[i] = &place.kept->aligned;
    }
  }
  return kernels::run({*step.node, operands_, sizes_, context_, spare_operand(step)});
}

kernels::Results Walker::run_watched_kernel(const Step& step, bool runs_once) {
  context_.complete();
  const Stopwatch stopwatch;
  auto [first, others] = run_kernel(step, runs_once);
  context_.complete();
  const double seconds = stopwatch.seconds();
  std::vector<Tensor> results = {first};
  results.insert(results.end(), others.begin(), others.end());
  point_at_operands(step);
  (*context_.watch)({*step.node, operands_, results, sizes_, seconds, context_});
  return {std::move(first), std::move(others)};
}

std::optional<std::vector<Tensor>> Walker::run_watched_fusion(const Node& node) {
  if (node.op != Op::fusion) return std::nullopt;
  context_.complete();
  const Stopwatch stopwatch;
  std::optional<std::vector<Tensor>> results = context_.run_compiled(node, operands_, sizes_);
  context_.complete();
  if (!results) return results;
  const double seconds = stopwatch.seconds();
  (*context_.watch)(
      {node, operands_, *results, sizes_, context_.device_seconds().value_or(seconds), context_});
  return results;
}

std::vector<Tensor> Walker::run_callee(const Step& step, bool runs_once) {
  const Node& node = *step.node;
  point_at_operands(step);
  if (context_.watch != nullptr) {
    // The context runs a cluster whole only if it has its own way to show the kernels in it.
    auto results = node.op == Op::cluster ? context_.run_compiled(node, operands_, sizes_)
                                          : run_watched_fusion(node);
    if (results) return std::move(*results);
  } else if (!has_trait(node.op, Trait::composite)) {
    context_.expiring.clear();
    for (const int i : step.last_reads) context_.expiring.push_back(expiring_operand(step, i));
    if (auto results = context_.run_compiled(node, operands_, sizes_)) return std::move(*results);
  }
  Callee& callee = *step.callee;
  const Region& region = node.regions.front();
  callee.planning.run([&] { callee.planned = plan_region(region, step.operands, runs_once); });
  Walker walker(*callee.planned, sizes_, context_);
  for (const int i : step.varying) walker.set_argument(i, *operands_[i]);
  for (const int i : step.last_reads) {
    if (Tensor* operand = expiring_operand(step, i))
      walker.slots_[callee.planned->body.parameters[i].slot] = {.owned = std::move(*operand)};
  }
  return walker.run();
}

std::vector<Tensor> Walker::run_loop(const Step& step) {
  Block& body = *step.blocks.front();
  std::vector<Tensor> state;  // the condition, and then the carried values
  state.reserve(step.operands.size());
  for (const Place place : step.operands) state.push_back(read(place));
  for (const int i : step.last_reads) slots_[step.operands[i].slot] = {};
  while (is_true(state.front())) {
    context_.poll();
    for (size_t i = 0; i < body.parameters.size(); ++i) {
      define_symbols(*body.region->parameters[i], {&state[i + 1], 1}, sizes_);
      write(body.parameters[i], std::move(state[i + 1]));
    }
    state = run_block(body);
  }
  state.erase(state.begin());
  return state;
}

}  // namespace brz::interpreter
