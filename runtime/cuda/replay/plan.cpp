#include "runtime/cuda/replay/plan.h"

#include <algorithm>

#include "ir/analysis/memory_plan.h"
#include "runtime/cuda/caller_memory.h"

namespace brz::cuda {
namespace {

using Source = Recording::Buffer::Source;

/// With fewer launches, a CUDA graph saves no time.
constexpr size_t kLeastLaunchesOfGraph = 4;
constexpr size_t kMostGraphs = 6;
constexpr int kRunsToSettle = 16;
/// A copy on the GPU is taken to cost as much as a launch, and as much again for this many bytes.
constexpr int64_t kBytesPerLaunch = int64_t{2} << 20;

int buffer_of(const Tensor& tensor) {
  return gpu_of(tensor) == kHost ? -1 : buffer_at(address_of(tensor));
}

Tensor bytes_of_size(int64_t bytes) { return Tensor::borrow(DType::u8, {bytes}, nullptr, nullptr); }

}  // namespace

Plan::Plan(const Section& section, Recording recording, std::vector<bool> stays_on_gpu)
    : section_(section),
      recording_(std::move(recording)),
      stays_on_gpu_(std::move(stays_on_gpu)),
      memory_of_(recording_.buffers.size()),
      external_of_(recording_.buffers.size(), -1),
      graphs_(kMostGraphs) {}

std::unique_ptr<Plan> Plan::make(const Section& section, Recording recording,
                                 const std::vector<bool>& stays_on_gpu, DeviceRun& run) {
  std::unique_ptr<Plan> plan(new Plan(section, std::move(recording), stays_on_gpu));
  plan->find_externals();
  if (!plan->lay_out(run) || !plan->upload_constants(run)) return nullptr;
  std::erase_if(plan->recording_.relocations, [&](const Recording::Relocation& relocation) {
    plan->recording_.arguments[relocation.argument] =
        static_cast<int64_t>(address_of(plan->memory_of_[relocation.buffer]));
    return plan->external_of_[relocation.buffer] < 0;
  });
  return plan;
}

void Plan::find_externals() {
  const auto add = [&](int buffer, int output) {
    external_of_[buffer] = static_cast<int>(externals_.size());
    externals_.push_back({buffer, output});
  };
  for (int buffer = 0; buffer < std::ssize(recording_.buffers); ++buffer) {
    if (recording_.buffers[buffer].source == Source::given) add(buffer, -1);
    if (recording_.buffers[buffer].source == Source::uploaded) uploaded_.push_back(buffer);
  }
  for (int output = 0; output < std::ssize(recording_.outputs); ++output) {
    const int buffer = buffer_of(recording_.outputs[output]);
    if (buffer >= 0 && stays_on_gpu_[output] && external_of_[buffer] < 0 &&
        recording_.buffers[buffer].source == Source::computed) {
      add(buffer, output);
    }
  }
}

/// The arena starts with the uploads and then the outputs, side by side, so each set is one copy.
bool Plan::lay_out(DeviceRun& run) {
  const std::vector<Recording::Buffer>& buffers = recording_.buffers;
  std::vector<int64_t> offsets(buffers.size(), -1);
  const auto needs_offset = [&](int buffer) {
    return buffer >= 0 && offsets[buffer] < 0 && external_of_[buffer] < 0 &&
           buffers[buffer].source != Source::constant;
  };
  int64_t end = 0;
  const auto append = [&](int buffer) {
    if (needs_offset(buffer))
      offsets[buffer] = std::exchange(end, end + packed_size(buffers[buffer].bytes));
  };
  std::ranges::for_each(uploaded_, append);
  std::ranges::for_each(recording_.outputs, append, buffer_of);

  std::vector<int> temporaries;
  std::vector<Lifetime> lifetimes;
  for (int i = 0; i < std::ssize(buffers); ++i) {
    if (!needs_offset(i)) continue;
    temporaries.push_back(i);
    lifetimes.push_back({packed_size(buffers[i].bytes), buffers[i].first_use, buffers[i].last_use});
  }
  const PackedBuffers memory = pack_buffers(lifetimes);
  for (size_t i = 0; i < temporaries.size(); ++i) offsets[temporaries[i]] = end + memory.offsets[i];
  end += memory.bytes;
  if (end == 0) return true;

  std::weak_ptr<const Tensor>& shared = run.stream(section_.gpu).arena();
  arena_ = shared.lock();
  // A small plan would keep the memory of a large one from ever being freed.
  if (!arena_ || arena_->bytes() < end || arena_->bytes() / 4 > end) {
    arena_.reset();
    std::optional<Tensor> block = run.try_to_allocate(section_.gpu, end);
    if (!block) return false;
    arena_ = std::make_shared<const Tensor>(std::move(*block));
    if (const auto largest = shared.lock(); !largest || largest->bytes() < end) shared = arena_;
  }
  for (size_t i = 0; i < buffers.size(); ++i) {
    if (offsets[i] >= 0)
      memory_of_[i] = part_of(*arena_, offsets[i], DType::u8, {buffers[i].bytes});
  }
  return true;
}

bool Plan::upload_constants(DeviceRun& run) {
  int64_t bytes = 0;
  for (const Recording::Buffer& buffer : recording_.buffers) {
    if (buffer.source == Source::constant) bytes += packed_size(buffer.bytes);
  }
  if (bytes == 0) return true;
  std::optional<Tensor> block = run.try_to_allocate(section_.gpu, bytes);
  if (!block) return false;
  constants_ = std::move(*block);
  std::vector<Copy> copies;
  int64_t offset = 0;
  for (size_t i = 0; i < memory_of_.size(); ++i) {
    Recording::Buffer& buffer = recording_.buffers[i];
    if (buffer.source != Source::constant) continue;
    memory_of_[i] = part_of(constants_, offset, DType::u8, {buffer.bytes});
    copies.push_back({std::exchange(buffer.contents, {}), memory_of_[i]});
    offset += packed_size(buffer.bytes);
  }
  run.stream(section_.gpu).upload(copies);
  return true;
}

int64_t Plan::bytes() const {
  int64_t total = (arena_ ? arena_->bytes() : 0) + constants_.bytes();
  for (const External& each : externals_)
    total += each.relay.bytes() + each.own_blocks[0].bytes() + each.own_blocks[1].bytes();
  return total;
}

std::vector<Tensor> Plan::replay(std::span<const Tensor> inputs, DeviceRun& run,
                                 Allowance& captures) {
  // An idle plan must not keep the caller's tensors alive.
  const auto let_go = [](std::vector<External>* externals) {
    for (External& external : *externals) external.tensor = {};
  };
  const std::unique_ptr<std::vector<External>, decltype(let_go)> guard(&externals_, let_go);
  for (External& external : externals_) {
    external.tensor = external.output < 0 ? inputs[recording_.buffers[external.buffer].input]
                                          : output_memory(external, run);
    note_address(external);
  }
  upload_inputs(inputs, run.stream(section_.gpu));
  launch_work(run, captures);
  return take_outputs(run);
}

void Plan::upload_inputs(std::span<const Tensor> inputs, Stream& stream) const {
  std::vector<Copy> copies;
  copies.reserve(uploaded_.size());
  for (const int buffer : uploaded_)
    copies.push_back({inputs[recording_.buffers[buffer].input], memory_of_[buffer]});
  stream.upload(copies);
}

Tensor Plan::output_memory(External& external, DeviceRun& run) const {
  const int64_t bytes = recording_.buffers[external.buffer].bytes;
  const Section::Output& output = section_.outputs[external.output];
  // An output that is used later could become a variable, which must not lie in a caller's buffer.
  if (!output.is_used_later &&
      std::ranges::count(recording_.outputs, external.buffer, buffer_of) == 1) {
    const Tensor* wanted = run.destinations().find(output.downloads.front(), bytes, section_.gpu);
    if (wanted != nullptr && gpu_of(*wanted) == section_.gpu &&
        address_of(*wanted) % kAlignment == 0) {
      return *wanted;
    }
  }
  const auto free = std::ranges::find_if(
      external.own_blocks, [](const Tensor& block) { return block.owner().use_count() <= 1; });
  if (free != external.own_blocks.end() && free->owner() != nullptr) return *free;
  Tensor block = run.allocate(section_.gpu, bytes_of_size(bytes), /*grows=*/false);
  if (free != external.own_blocks.end()) *free = block;
  return block;
}

void Plan::note_address(External& external) {
  auto& [latest, other] = external.usual_addresses;
  const DevicePointer address = address_of(external.tensor);
  // A variable is never unstable: it soon alternates between the two `own_blocks` of its output.
  if (address != latest && address != other && other != 0 && !is_variable(external.tensor)) {
    external.unstable_runs = kRunsToSettle;
  } else if (external.unstable_runs > 0) {
    --external.unstable_runs;
  }
  if (address != latest) other = std::exchange(latest, address);
}

/// Whether copying the unstable buffers costs less than launching each kernel by itself.
bool Plan::relays_pay() const {
  int64_t cost = 0;
  for (const External& external : externals_) {
    if (external.unstable_runs > 0) cost += kBytesPerLaunch + external.tensor.bytes();
  }
  return cost < std::ssize(recording_.commands) * kBytesPerLaunch;
}

void Plan::launch_work(DeviceRun& run, Allowance& captures) {
  const int gpu = section_.gpu;
  const bool wants_graph = recording_.commands.size() >= kLeastLaunchesOfGraph && relays_pay();
  std::vector<DevicePointer> addresses;
  addresses.reserve(externals_.size());
  for (External& external : externals_) {
    const bool is_relayed = wants_graph && external.unstable_runs > 0;
    if (is_relayed && external.relay.owner() == nullptr)
      external.relay = run.allocate(gpu, external.tensor, /*grows=*/false);
    addresses.push_back(address_of(is_relayed ? external.relay : external.tensor));
  }
  Stream& stream = run.stream(gpu);
  const auto launch_all = [&] { launch_each(addresses, stream); };
  const ExecutableGraph* graph =
      wants_graph ? graphs_.find(addresses, stream, captures, launch_all) : nullptr;
  if (graph == nullptr) {
    std::ranges::transform(externals_, addresses.begin(), address_of, &External::tensor);
    launch_all();
    return;
  }
  for (const External& external : externals_) {
    if (external.unstable_runs > 0 && external.output < 0)
      stream.copy_from(stream, external.tensor, external.relay);
  }
  stream.launch(*graph);
  for (const External& external : externals_) {
    if (external.unstable_runs > 0 && external.output >= 0)
      stream.copy_from(stream, external.relay, external.tensor);
  }
}

void Plan::launch_each(const std::vector<DevicePointer>& addresses, Stream& stream) {
  const std::span<int64_t> arguments = recording_.arguments;
  for (const auto& [argument, buffer] : recording_.relocations)
    arguments[argument] = static_cast<int64_t>(addresses[external_of_[buffer]]);
  for (const auto& [launch, first, count] : recording_.commands)
    stream.launch(launch, arguments.subspan(first, count));
}

std::vector<Tensor> Plan::take_outputs(DeviceRun& run) {
  std::vector<Tensor> outputs;
  outputs.reserve(recording_.outputs.size());
  for (size_t i = 0; i < recording_.outputs.size(); ++i) {
    const Tensor& recorded = recording_.outputs[i];
    const int buffer = buffer_of(recorded);
    if (buffer < 0) {
      outputs.push_back(recorded);
      continue;
    }
    const int external = external_of_[buffer];
    Tensor output = part_of(external >= 0 ? externals_[external].tensor : memory_of_[buffer], 0,
                            recorded.dtype(), recorded.dims());
    if (external < 0 && stays_on_gpu_[i]) output = run.copy(output, section_.gpu);
    outputs.push_back(std::move(output));
  }
  return outputs;
}

}  // namespace brz::cuda
