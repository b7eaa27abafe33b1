#include "session/calls/lent_variables.h"

#include <algorithm>
#include <bit>

#include "session/boundary.h"
#include "session/calls/output_buffers.h"

namespace brz {
namespace {

/// Whether the memory of a variable is also that of another of the graph's inputs.
bool has_shared_variable(const Program& program, std::span<const Tensor> operands) {
  std::vector<std::pair<intptr_t, size_t>> starts;
  for (size_t i = 0; i < operands.size(); ++i) {
    if (operands[i].bytes() > 0)
      starts.emplace_back(std::bit_cast<intptr_t>(operands[i].data()), i);
  }
  std::ranges::sort(starts);
  intptr_t end_of_all = 0;
  intptr_t end_of_variables = 0;
  for (const auto& [start, i] : starts) {
    const bool is_variable = program.operands[i].role == Role::variable;
    if (start < (is_variable ? end_of_all : end_of_variables)) return true;
    end_of_all = std::max(end_of_all, start + operands[i].bytes());
    if (is_variable) end_of_variables = end_of_all;
  }
  return false;
}

}  // namespace

const Tensor& LentVariables::tensor(size_t number) const {
  return braze::TensorAccess::unwrap(tensors_[number]);
}

void LentVariables::fill(std::span<Tensor> operands) {
  if (program_.read_variables.size() != tensors_.size() ||
      program_.written_variables.size() != tensors_.size()) {
    fail_internal("a call has lent {} variables, and its program has others", tensors_.size());
  }
  for (size_t i = 0; i < tensors_.size(); ++i)
    operands[program_.read_variables[i].place] = tensor(i).aligned();
  may_overwrite_ = !tensors_.empty() && !has_shared_variable(program_, operands);
}

void LentVariables::take(std::vector<Tensor>& results) {
  if (tensors_.empty()) return;
  results_.resize(results.size());
  for (const VariablePart& part : program_.written_variables)
    results_[part.place] = std::move(results[part.place]);
}

void LentVariables::commit() {
  for (Update& update : pending_.updates) update.may_overwrite = may_overwrite_;
  if (!pending_.updates.empty()) pending_.apply(pending_.updates, {});
  for (const Update& update : pending_.updates) {
    for (size_t i = 0; i < update.results.size(); ++i)
      results_[update.results[i]] = update.new_values[i];
  }
  for (size_t i = 0; i < tensors_.size(); ++i)
    copy_unless_there(results_[program_.written_variables[i].place], tensor(i));
}

}  // namespace brz
