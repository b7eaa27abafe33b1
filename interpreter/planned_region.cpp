#include "interpreter/planned_region.h"

#include <algorithm>
#include <ranges>
#include <unordered_map>

#include "interpreter/invariance.h"
#include "interpreter/kernels/kernels.h"
#include "ir/analysis/queries.h"
#include "ir/checks/requirements.h"

namespace brz::interpreter {
namespace {

class Planner {
 public:
  Planner(PlannedRegion& planned, NodeSet invariant)
      : planned_(planned), invariant_(std::move(invariant)) {}

  void plan(const Region& region, std::span<const Place> arguments,
            std::span<const Node* const> order) {
    for (size_t i = 0; i < arguments.size(); ++i) {
      if (arguments[i].kept != nullptr) places_[region.parameters[i]->result()] = arguments[i];
    }
    find_kept_values(region);
    plan_block(region, planned_.body, order);
  }

 private:
  /// An invariant value is kept unless only its own region's invariant nodes use it.
  void find_kept_values(const Region& region) {
    NodeSet local;
    const auto keep = [&](Value value) {
      if (invariant_.contains(value.node) && !places_.contains(value)) {
        places_[value] = {.kept = &planned_.kept.emplace_back()};
      }
    };
    for (const auto& node : region.nodes) {
      if (node->op == Op::constant) {
        Kept& kept = planned_.kept.emplace_back();
        kept.tensor = node->tensor();
        places_[node->result()] = {.kept = &kept};
        continue;
      }
      const bool invariant = invariant_.contains(node.get());
      if (invariant) local.insert(node.get());
      for (const Value operand : node->operands) {
        if (!invariant || !local.contains(operand.node)) keep(operand);
      }
      if (!has_trait(node->op, Trait::control_flow)) continue;
      for (const Region& inner : node->regions) find_kept_values(inner);
    }
    for (const Value result : region.results) keep(result);
  }

  Place define(Value value) {
    const auto [entry, is_new] = places_.try_emplace(value, Place{.slot = planned_.slots});
    if (is_new) ++planned_.slots;
    return entry->second;
  }

  void plan_block(const Region& region, Block& block, std::span<const Node* const> order = {}) {
    block.region = &region;
    const int first_slot = first_slots_[&block] = planned_.slots;
    for (const auto& node : region.parameters) block.parameters.push_back(define(node->result()));
    for (size_t i = 0; i < region.nodes.size(); ++i) {
      const Node* node = order.empty() ? region.nodes[i].get() : order[i];
      if (node->op == Op::constant) continue;
      (invariant_.contains(node) ? block.invariant_steps : block.steps).push_back(plan_step(*node));
    }
    for (const Value result : region.results) block.results.push_back(places_.at(result));

    std::unordered_set<int> live;
    block.movable.resize(block.results.size());
    for (size_t i = block.results.size(); i-- > 0;) {
      const int slot = block.results[i].slot;
      block.movable[i] = slot >= first_slot && live.insert(slot).second;
    }
    find_deaths(block.steps, first_slot, live);
    find_deaths(block.invariant_steps, first_slot, live);
  }

  Step plan_step(const Node& node) {
    Step step{.node = &node, .requirements = runtime_requirements(node)};
    for (const Value operand : node.operands) {
      const Place place = places_.at(operand);
      if (place.kept == nullptr) step.varying.push_back(static_cast<int>(step.operands.size()));
      step.operands.push_back(place);
      step.kept_operands.push_back(place.kept == nullptr ? nullptr : &place.kept->tensor);
    }
    if (has_trait(node.op, Trait::control_flow)) {
      for (const Region& region : node.regions) {
        plan_block(region, *step.blocks.emplace_back(std::make_unique<Block>()));
      }
    } else if (!node.regions.empty()) {
      step.callee = std::make_unique<Callee>();
    }
    for (const Value result : node.results()) step.results.push_back(define(result));
    return step;
  }

  /// `step`, which reads the slot that many times, is the last to touch it.
  static void end_at(Step& step, int slot, int64_t reads) {
    step.dying.push_back(slot);
    const auto operand = std::ranges::find(step.operands, slot, &Place::slot);
    if (reads == 1 && operand != step.operands.end())
      step.last_reads.push_back(static_cast<int>(operand - step.operands.begin()));
    if (step.node->op != Op::branch || reads == 0) return;
    // Only one block runs, and once, so its last reader may update the value in place.
    for (const auto& block : step.blocks) {
      if (std::ranges::count(block->results, slot, &Place::slot) > 0) continue;
      for (Step& inner : std::views::reverse(block->steps)) {
        std::vector<int> read;
        list_reads(inner, read);
        const int64_t inner_reads = std::ranges::count(read, slot);
        if (inner_reads == 0) continue;
        end_at(inner, slot, inner_reads);
        break;
      }
    }
  }

  /// A block frees only its own slots, which start at `first_slot`: a loop reads outer ones again.
  void find_deaths(std::vector<Step>& steps, int first_slot, std::unordered_set<int>& live) const {
    for (size_t i = steps.size(); i-- > 0;) {
      std::vector<int> touched;
      list_reads(steps[i], touched);
      const auto reads = std::ssize(touched);
      for (const Place result : steps[i].results) touched.push_back(result.slot);
      for (const int slot : touched) {
        if (slot < first_slot || !live.insert(slot).second) continue;
        // The slots of the step's own blocks have their last readers already.
        const bool is_inner =
            !steps[i].blocks.empty() && slot >= first_slots_.at(steps[i].blocks.front().get());
        end_at(steps[i], slot,
               is_inner ? 0 : std::count(touched.begin(), touched.begin() + reads, slot));
      }
    }
  }

  PlannedRegion& planned_;
  NodeSet invariant_;
  std::unordered_map<Value, Place> places_;
  std::unordered_map<const Block*, int> first_slots_;
};

void list_kept(std::span<const Place> places, std::vector<Tensor>& tensors) {
  for (const Place place : places) {
    if (place.kept != nullptr) tensors.push_back(place.kept->tensor);
  }
}

void list_kept(std::span<const Step> steps, std::vector<Tensor>& tensors) {
  for (const Step& step : steps) {
    list_kept(step.operands, tensors);
    for (const auto& block : step.blocks) {
      list_kept(block->invariant_steps, tensors);
      list_kept(block->steps, tensors);
      list_kept(block->results, tensors);
    }
    if (!step.callee) continue;
    for_each_node(step.node->regions.front(), [&](const Node& node) {
      if (node.op == Op::constant) tensors.push_back(node.tensor());
    });
  }
}

void align_operands(const Block& block) {
  for (const Step& step : block.steps) {
    for (const auto& inner : step.blocks) align_operands(*inner);
    if (!kernels::reads_elements(step.node->op)) continue;
    for (const Place place : step.operands) {
      if (place.kept != nullptr) place.kept->tensor = place.kept->tensor.aligned();
    }
  }
}

}  // namespace

void align_kept_values(PlannedRegion& planned) { align_operands(planned.body); }

std::vector<Tensor> tensors_read_after_preparing(const PlannedRegion& planned) {
  std::vector<Tensor> tensors;
  list_kept(planned.body.steps, tensors);
  list_kept(planned.body.results, tensors);
  return tensors;
}

void list_reads(const Step& step, std::vector<int>& slots) {
  const auto add = [&](const std::vector<Place>& places) {
    for (const Place place : places) slots.push_back(place.slot);
  };
  add(step.operands);
  for (const auto& block : step.blocks) {
    for (const Step& inner : block->steps) list_reads(inner, slots);
    add(block->results);
  }
}

std::unique_ptr<PlannedRegion> plan_region(const Region& region, std::span<const Place> arguments,
                                           bool runs_once, std::span<const Node* const> order) {
  NodeSet invariant;
  if (!runs_once) {
    for (size_t i = 0; i < arguments.size(); ++i) {
      if (arguments[i].kept != nullptr) invariant.insert(region.parameters[i].get());
    }
    find_invariant_nodes(region, invariant);
  }
  auto planned = std::make_unique<PlannedRegion>();
  planned->runs_once = runs_once;
  Planner(*planned, std::move(invariant)).plan(region, arguments, order);
  return planned;
}

}  // namespace brz::interpreter
