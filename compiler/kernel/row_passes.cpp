#include "compiler/kernel/row_passes.h"

#include <algorithm>

#include "compiler/kernel/scalar_ops.h"

namespace brz {

RowPasses::RowPasses(const Node& fusion, const HostTarget* cpu)
    : frame_(cpu != nullptr ? KernelFrame(fusion, *cpu) : KernelFrame(fusion, Processor::gpu)),
      region_(frame_.region()),
      elements_(region_) {
  const Index root = symbolic_index(fusion.type().shape, "i");
  request_ = {root, permuted(root, fusion.integers("rows"))};
  std::erase_if(request_.outer, [&](const Size& variable) {
    return std::ranges::count(request_.row, variable) != 0;
  });
  for (const auto& node : region_.nodes) {
    size_t stage = 0;
    for (const Value operand : node->operands) stage = std::max(stage, stages_[operand.node]);
    if (node->op == Op::reduce) {
      pass(stage++).reductions.push_back(node.get());
      if (request_.reductions++ == 0 && request_.row.empty())
        request_.row = symbolic_index(row_extents(*node), "r");
    }
    stages_[node.get()] = stage;
  }
  Index variables = request_.outer;
  variables.insert(variables.end(), request_.row.begin(), request_.row.end());
  survey_ = Elements::survey(fusion, root, variables, request_.row);
  nest_ = merge_loops(request_, survey_);
  for (size_t i = 0; i < region_.results.size(); ++i) {
    const Node& result = *region_.results[i].node;
    if (runs_along_row(result)) pass(stages_[&result]).results.push_back(i);
  }
}

RowPasses::Pass& RowPasses::pass(size_t number) {
  passes_.resize(std::max(passes_.size(), number + 1));
  return passes_[number];
}

bool RowPasses::runs_along_row(const Node& node) const {
  return std::ranges::any_of(index_of(node), [&](const Size& position) {
    return std::ranges::any_of(request_.row, [&](const Size& variable) {
      return uses_symbol(position, *variable.as_symbol());
    });
  });
}

Size RowPasses::row_length() const {
  Size length = 1;
  for (const Size& variable : request_.row) length *= extent_of(variable);
  return length;
}

void RowPasses::emit_passes(Site& site, size_t count) {
  for (size_t number = 0; number < count; ++number) {
    // What is the same along the row is computed once, ahead of the pass.
    for (const auto& node : region_.nodes) {
      const auto visit = survey_.visits.find(node.get());
      if (visit != survey_.visits.end() && !visit->second.conditional &&
          stages_[node.get()] == number && !runs_along_row(*node)) {
        elements_.compute(site, node->result(), visit->second.index);
      }
    }
    kir::Values totals = run_pass(site, number);
    for (size_t i = 0; i < totals.size(); ++i) {
      const Node& reduction = *passes_[number].reductions[i];
      // The sum of nothing is +0, though sums start from -0.
      if (reduction.combiner() == Op::add)
        totals[i] = select(site.holds({row_length() - 1}), totals[i], 0);
      site.remember(reduction.result(), std::nullopt,
                    kir::rounded(reduction.type().dtype, totals[i]));
    }
  }
}

void RowPasses::emit_row(Site& site) {
  emit_passes(site, passes_.size());
  once_per_row(site, [&] {
    // Storing one result may destroy what another is computed from.
    for (size_t i = 0; i < frame_.fusion().integers("overwrites").size(); ++i)
      elements_.compute(site, region_.results[i], index_of(*region_.results[i].node));
    for (size_t i = 0; i < region_.results.size(); ++i) {
      const Node& result = *region_.results[i].node;
      if (!runs_along_row(result)) elements_.store_result(site, i, index_of(result));
    }
  });
}

kir::Values RowPasses::identities(size_t number, int lanes) {
  kir::Values values;
  for (const Node* reduction : passes_[number].reductions) {
    const DType dtype = accumulator_dtype(reduction->type().dtype);
    values.push_back(splat(
        kir::identity(frame_.builder(), reduction->combiner().value_or(Op::add), dtype), lanes));
  }
  return values;
}

kir::Value RowPasses::combine(const Node& reduction, kir::Value total, kir::Value more) {
  return kir::apply(reduction.combiner().value_or(Op::add),
                    accumulator_dtype(reduction.type().dtype), {total, more});
}

kir::Values RowPasses::combine_all(size_t number, kir::Values totals,
                                   const kir::Values& more) const {
  for (size_t i = 0; i < totals.size(); ++i)
    totals[i] = combine(*passes_[number].reductions[i], totals[i], more[i]);
  return totals;
}

bool RowPasses::sums_in_blocks(size_t number, const Size& trips) const {
  return !provably_le(trips, trips_per_block()) &&
         std::ranges::any_of(passes_[number].reductions, [](const Node* reduction) {
           return reduction->combiner() == Op::add && is_float(reduction->type().dtype);
         });
}

kir::Values RowPasses::visit_element(Site& site, size_t number, kir::Values totals,
                                     kir::Value mask) {
  totals = accumulate(site, number, std::move(totals), mask);
  store_results(site, number);
  return totals;
}

kir::Values RowPasses::accumulate(Site& site, size_t number, kir::Values totals, kir::Value mask) {
  for (size_t i = 0; i < totals.size(); ++i) {
    const Node& reduction = *passes_[number].reductions[i];
    const Index index = reduced_index(reduction, index_of(reduction), request_.row);
    const kir::Value total =
        combine(reduction, totals[i], elements_.compute(site, reduction.operands[0], index));
    totals[i] = mask ? select(mask, total, totals[i]) : total;
  }
  return totals;
}

void RowPasses::store_results(Site& site, size_t number) {
  for (const size_t result : passes_[number].results) {
    elements_.store_result(site, result, index_of(*region_.results[result].node));
  }
}

}  // namespace brz
