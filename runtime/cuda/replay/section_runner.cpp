#include "runtime/cuda/replay/section_runner.h"

#include <algorithm>
#include <cstring>

#include "interpreter/walker.h"
#include "ir/analysis/queries.h"

namespace brz::cuda {
namespace {

using interpreter::Step;
using interpreter::Walker;

/// Sizes that come back less often, as those of a key-value cache do, are not worth a plan.
constexpr size_t kWalksRemembered = 32;
/// The largest host value that a key may hold. The section reads it, as it does a loop's limit.
constexpr int64_t kMostBytesInKey = 512;

enum class Form : uint8_t { uploaded, given, immediate, value };

}  // namespace

SectionRunner::SectionRunner(Section section, interpreter::PlannedRegion& region,
                             const LoadedKernels& kernels)
    : section_(std::move(section)),
      region_(region),
      gpu_(kernels.uses(section_.gpu) ? &kernels.gpu(section_.gpu) : nullptr) {}

void SectionRunner::forget_plans() {
  if (gpu_ != nullptr) gpu_->plans().forget(this);
}

void SectionRunner::run(Walker& walker, DeviceRun& run) {
  walker.run_steps(section_.before);
  run.poll();
  std::vector<Tensor> inputs = gather_inputs(walker, run);
  const std::vector<bool> stays_on_gpu = outputs_that_stay(run.destinations());
  std::optional<Key> key = key_of(inputs, walker.sizes(), stays_on_gpu);
  if (!key) return walk(std::move(inputs), walker, run);

  Stream& stream = run.stream(section_.gpu);
  PlanCache::Label label{this, &stream, std::move(*key)};
  std::unique_ptr<Plan> plan = gpu_->plans().take(label);
  allowance_.count_run();
  if (!plan && was_walked(label.key) && allowance_.try_to_spend()) {
    if (std::optional<Recording> recording = record(section_, inputs, walker.sizes(), region_, run))
      plan = Plan::make(section_, std::move(*recording), stays_on_gpu, run);
  }
  if (!plan) {
    walk(std::move(inputs), walker, run);
    note_walk(std::move(label.key));
    return;
  }
  try {
    replay(*plan, inputs, walker, run);
  } catch (...) {
    // The plan is given up, since its constants may not have arrived.
    stream.abandon();
    throw;
  }
  gpu_->plans().put(std::move(label), std::move(plan));
}

std::vector<Tensor> SectionRunner::gather_inputs(const Walker& walker, DeviceRun& run) const {
  std::vector<Tensor> inputs;
  inputs.reserve(section_.inputs.size());
  for (const Step& step : section_.uploads) {
    const Tensor& from = walker.read(step.operands.front());
    inputs.push_back(gpu_of(from) == kHost ? from
                                           : run.transfer(from, device_of(*step.node).index));
  }
  for (size_t i = inputs.size(); i < section_.inputs.size(); ++i)
    inputs.push_back(walker.read(section_.inputs[i]));
  return inputs;
}

std::vector<bool> SectionRunner::outputs_that_stay(const Destinations& destinations) const {
  std::vector<bool> stays;
  stays.reserve(section_.outputs.size());
  for (const Section::Output& output : section_.outputs) {
    stays.push_back(output.is_used_later || std::ranges::any_of(output.downloads, [&](Value value) {
                      return destinations.wants_on(value, section_.gpu);
                    }));
  }
  return stays;
}

std::optional<SectionRunner::Key> SectionRunner::key_of(
    std::span<const Tensor> inputs, const Bindings& sizes,
    const std::vector<bool>& stays_on_gpu) const {
  if (gpu_ == nullptr) return std::nullopt;
  Key key(stays_on_gpu.begin(), stays_on_gpu.end());
  for (const std::string& symbol : section_.used_symbols)
    key.push_back(sizes.find(symbol).value_or(-1));
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Tensor& input = inputs[i];
    const int gpu = gpu_of(input);
    if (input.dtype() == DType::string || (gpu != kHost && gpu != section_.gpu))
      return std::nullopt;
    key.insert(key.end(), input.dims().begin(), input.dims().end());
    if (is_immediate(input)) {
      key.insert(key.end(),
                 {static_cast<int64_t>(Form::immediate), static_cast<int64_t>(address_of(input))});
    } else if (is_read_by_gpu_only(section_, i, input)) {
      if (gpu != kHost && address_of(input) % kAlignment != 0) return std::nullopt;
      key.push_back(static_cast<int64_t>(gpu == kHost ? Form::uploaded : Form::given));
    } else {
      if (input.bytes() > kMostBytesInKey) return std::nullopt;
      key.push_back(static_cast<int64_t>(Form::value));
      const size_t start = key.size();
      key.resize(start + ((input.bytes() + sizeof(int64_t) - 1) / sizeof(int64_t)));
      std::memcpy(key.data() + start, input.data(), input.bytes());
    }
  }
  return key;
}

bool SectionRunner::was_walked(const Key& key) {
  const std::scoped_lock lock(mutex_);
  return std::ranges::find(walked_, key) != walked_.end();
}

void SectionRunner::note_walk(Key key) {
  const std::scoped_lock lock(mutex_);
  if (walked_.size() == kWalksRemembered) walked_.pop_front();
  walked_.push_back(std::move(key));
}

void SectionRunner::walk(std::vector<Tensor> inputs, Walker& walker, DeviceRun& run) const {
  // An update in place needs the walker to be its operand's only owner.
  inputs.resize(section_.uploads.size());
  if (gpu_ != nullptr) run.upload_all(inputs, section_.gpu);
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Step& step = section_.uploads[i];
    Tensor input = std::move(inputs[i]);
    walker.write(step.results.front(), gpu_ != nullptr
                                           ? std::move(input)
                                           : run.transfer(input, device_of(*step.node).index));
    walker.drop(step.dying);
  }
  walker.run_steps(section_.work);
  download(walker, run);
}

void SectionRunner::replay(Plan& plan, std::span<const Tensor> inputs, Walker& walker,
                           DeviceRun& run) {
  std::vector<Tensor> outputs = plan.replay(inputs, run, allowance_);
  for (const Steps steps : {section_.uploads, section_.work}) {
    for (const Step& step : steps) walker.drop(step.dying);
  }
  for (size_t i = 0; i < outputs.size(); ++i)
    walker.write(section_.outputs[i].place, std::move(outputs[i]));
  for (size_t i = 0; i < section_.defined_symbols.size(); ++i)
    walker.sizes().set(section_.defined_symbols[i], plan.defined_sizes()[i]);
  download(walker, run);
  run.complete();
}

void SectionRunner::download(Walker& walker, DeviceRun& run) const {
  for (const Step& step : section_.downloads) {
    walker.write(step.results.front(),
                 run.begin_download(*step.node, walker.read(step.operands.front())));
    walker.drop(step.dying);
  }
  run.finish_downloads();
}

}  // namespace brz::cuda
