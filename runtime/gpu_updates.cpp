#include "runtime/gpu_updates.h"

#include <algorithm>
#include <bit>

#include "ir/analysis/queries.h"
#include "runtime/cuda/caller_memory.h"

namespace brz {
namespace {

int gpu_of(const Update& update) { return device_of(update.fusion()).index; }

bool can_overwrite(const Update& update, const cuda::DeviceRun& run) {
  const auto is_own = [&](int64_t operand) {
    const Tensor& old = update.operands[operand];
    return cuda::is_writable_variable(old) && cuda::callers_gpu(old) == gpu_of(update);
  };
  return update.may_overwrite &&
         std::ranges::all_of(update.fusion().integers("overwrites"), is_own) &&
         run.kernels().fusion(update.fusion()).kernel->failure.empty();
}

void keep_in_place(Update& update) {
  for (size_t i = 0; i < update.results.size(); ++i)
    update.new_values.push_back(update.old_value(i));
}

void launch_into_new_memory(Update& update, std::span<const Tensor> operands,
                            cuda::DeviceRun& run) {
  run.expiring.clear();
  const std::vector<Tensor> results =
      run.run_compiled(update.fusion(), pointers_to(operands), update.sizes).value();
  for (const Tensor& result : results)
    update.new_values.push_back(cuda::keep_on_gpu(result, cuda::KeptAs::variable));
}

}  // namespace

void GpuUpdates::launch(std::span<Update* const> updates, cuda::DeviceRun& run,
                        UpdateProgress& progress) {
  std::vector<Placed> maps;
  for (Update* update : updates) {
    std::vector<Tensor> operands;
    // As an argument, a counter would need another graph for each of its values.
    for (const Tensor& operand : update->fusion_operands())
      operands.push_back(run.in_memory(run.transfer(operand, gpu_of(*update))));
    if (!can_overwrite(*update, run)) {
      launch_into_new_memory(*update, operands, run);
    } else if (update->is_scatter()) {
      progress.scattered.push_back(update);
      run.overwrite(update->fusion(), pointers_to(operands), update->sizes);
      keep_in_place(*update);
    } else {
      maps.push_back({update, std::move(operands)});
    }
  }
  if (maps.empty()) return;
  progress.is_final = launch_together(maps, run);
  for (const auto& [update, operands] : maps) {
    if (progress.is_final) {
      keep_in_place(*update);
    } else {
      launch_into_new_memory(*update, operands, run);
    }
  }
}

bool GpuUpdates::launch_together(std::span<const Placed> maps, cuda::DeviceRun& run) {
  // The pass leaves such maps to one GPU. What runs on the others must have succeeded by now.
  const int gpu = gpu_of(*maps.front().update);
  run.complete_others(gpu);
  cuda::Stream& stream = run.stream(gpu);
  cuda::GraphCache::Key key = {std::bit_cast<uintptr_t>(&stream)};
  for (const auto& [update, operands] : maps) {
    key.push_back(std::bit_cast<uintptr_t>(update->cluster));
    for (const Tensor& operand : operands) {
      key.push_back(std::bit_cast<uintptr_t>(operand.data()));
      key.insert(key.end(), operand.dims().begin(), operand.dims().end());
    }
    for (const std::string& symbol : update->symbols)
      key.push_back(update->sizes.find(symbol).value_or(0));
  }
  const std::scoped_lock lock(mutex_);
  captures_.count_run();
  const cuda::ExecutableGraph* graph = graphs_.find(key, stream, captures_, [&] {
    for (const auto& [update, operands] : maps)
      run.overwrite(update->fusion(), pointers_to(operands), update->sizes);
  });
  if (graph != nullptr) stream.launch(*graph);
  return graph != nullptr;
}

}  // namespace brz
