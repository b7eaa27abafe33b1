#include "runtime/cpu/host_run.h"

#include <algorithm>
#include <atomic>
#include <cstring>

#include "ir/checks/requirements.h"
#include "runtime/fusions.h"
#include "runtime/growth.h"

namespace brz {
namespace {

/// In cycles: the least work that a thread takes at a time, and the most between two polls.
constexpr int64_t kMinChunkCost = 4'000;
constexpr int64_t kPollCost = 100'000'000;

int64_t padded_to_cache_lines(int64_t bytes) { return (bytes / kCacheLine + 1) * kCacheLine; }

/// One block for all results of a cluster that runs once. They are the packed weights, which
/// kernels stream through faster from huge pages.
void allocate_together(const Node& cluster, std::vector<std::shared_ptr<std::byte>>& results) {
  int64_t total = 0;
  for (const Type& type : cluster.types) total += padded_to_cache_lines(type.bytes().constant());
  const std::shared_ptr<std::byte> block = allocate_bytes(total);
  std::byte* next = block.get();
  for (size_t i = 0; i < results.size(); ++i) {
    results[i] = std::shared_ptr<std::byte>(block, next);
    next += padded_to_cache_lines(cluster.types[i].bytes().constant());
  }
}

struct Launch {
  KernelFunction kernel;
  const int64_t* arguments;
  std::byte* scratch;
  int64_t scratch_stride;
  std::atomic<int32_t> status{0};
};

}  // namespace

template <auto Member, class Result, class... Arguments>
Result HostRun::callback(HostContext* context, Arguments... arguments) noexcept {
  auto& run = *static_cast<HostRun*>(context);
  try {
    return (run.*Member)(arguments...);
  } catch (...) {
    run.error_ = std::current_exception();
    if constexpr (std::is_pointer_v<Result>) {
      return nullptr;
    } else {
      return 1;
    }
  }
}

HostRun::HostRun(const LoadedExecutable& loaded, ThreadPool& pool, Workspace& workspace,
                 ResultMemory& results, const std::function<void()>& poll,
                 Destinations destinations)
    : TimedHostContext{{.kernels = loaded.kernels(),
                        .parallel_for = callback<&HostRun::launch>,
                        .reserve = callback<&HostRun::reserve_memory>,
                        .allocate_result = callback<&HostRun::allocate_result_memory>,
                        .poll = callback<&HostRun::poll_with_status>,
                        .threads = pool.size()},
                       {.begin_fusion = callback<&HostRun::begin_fusion>,
                        .end_fusion = callback<&HostRun::end_fusion>}},
      loaded_(loaded),
      pool_(pool),
      workspace_(workspace),
      results_(results),
      poll_(poll),
      destinations_(destinations) {}

void HostRun::poll() {
  if (is_ending_) throw Error(ErrorKind::interrupted, "another thread has ended the run");
  if (std::this_thread::get_id() != caller_) return;
  cost_since_poll_ = 0;
  if (poll_) poll_();
}

int32_t HostRun::poll_with_status() {
  poll();
  return 0;
}

int32_t HostRun::begin_fusion() {
  fusion_clock_.emplace();
  return 0;
}

int32_t HostRun::end_fusion(int64_t fusion, const int64_t* arguments, const int64_t* symbols) {
  const double seconds = fusion_clock_->seconds();
  if (entry_watch != nullptr) (*entry_watch)({*cluster_, fusion, arguments, symbols, seconds});
  return 0;
}

void HostRun::share_loop(int64_t count, int64_t item_cost, ThreadPool::Body body, void* state,
                         const void* prefetch, void (*while_waiting)(void*)) {
  if (count <= 0) return;
  item_cost = std::clamp<int64_t>(item_cost, 1, kPollCost);
  if (count <= kMinParallelCost / item_cost) {
    body(state, {0, count, 0, true});
    return;
  }
  // A very long loop runs in pieces, so that it can be stopped.
  const int64_t length =
      std::min(std::max<int64_t>(kPollCost / item_cost, 4) * pool_.size(), ThreadPool::kMaxCount);
  for (int64_t first = 0; first < count; first += length) {
    if (cost_since_poll_ >= kPollCost) poll();
    const int64_t items = std::min(length, count - first);
    pool_.run(
        {first, items, std::max<int64_t>(kMinChunkCost / item_cost, 1), body, state, prefetch},
        while_waiting);
    cost_since_poll_ += items * item_cost;
  }
}

/// Carries the first exception of any thread to the caller, and has the others stop.
struct HostRun::InterpretedLoop {
  template <class Action>
  void attempt(const Action& action) noexcept {
    if (run.is_ending_) return;
    try {
      action();
    } catch (...) {
      if (!run.is_ending_.exchange(true)) error = std::current_exception();
    }
  }

  HostRun& run;
  const std::function<void(int64_t, int64_t)>& body;
  std::exception_ptr error;
};

void HostRun::parallel_for(int64_t count, int64_t item_cost,
                           const std::function<void(int64_t, int64_t)>& body) {
  const auto work = [](void* state, const ThreadPool::Range& range) {
    auto& loop = *static_cast<InterpretedLoop*>(state);
    loop.attempt([&] { loop.body(range.begin, range.end); });
  };
  // Only the caller may poll, so it has to go on while a worker is in a long item.
  const auto keep_polling = [](void* state) {
    auto& loop = *static_cast<InterpretedLoop*>(state);
    loop.attempt([&] { loop.run.poll(); });
  };
  InterpretedLoop loop{*this, body};
  try {
    share_loop(count, item_cost, work, &loop, nullptr, keep_polling);
  } catch (const Error&) {
    if (!loop.error) throw;
  }
  if (!loop.error) return;
  is_ending_ = false;
  std::rethrow_exception(loop.error);
}

int32_t HostRun::launch(int64_t kernel, const int64_t* arguments, int64_t items, int64_t item_cost,
                        int64_t scratch_bytes) {
  const int64_t stride = padded_to_cache_lines(scratch_bytes);
  largest_request_ = std::max(largest_request_, stride);
  Launch launch{kernels[kernel], arguments,
                workspace_.scratch.reserve(checked_mul(stride, pool_.size())), stride};
  if (guards_ != nullptr) {
    const GuardedMemory& scratch = guards_->scratch(scratch_bytes, pool_.size());
    launch.scratch = scratch.data();
    launch.scratch_stride = scratch.stride();
  }
  share_loop(
      items, item_cost,
      [](void* state, const ThreadPool::Range& range) {
        auto& self = *static_cast<Launch*>(state);
        std::byte* scratch = self.scratch + (range.thread * self.scratch_stride);
        if (range.is_first) std::memset(scratch, 0, sizeof(int64_t));
        if (self.kernel(self.arguments, range.begin, range.end, scratch) != 0) self.status = 1;
      },
      &launch, arguments);
  return launch.status;
}

const std::byte* HostRun::operand_memory(const Tensor& operand) {
  return guards_ != nullptr ? guards_->operand(operand) : operand.data();
}

std::byte* HostRun::result_memory(std::byte* home, int64_t bytes) {
  return guards_ != nullptr ? guards_->result(home, bytes) : home;
}

void* HostRun::reserve_memory(int64_t buffer, int64_t bytes) {
  largest_request_ = std::max(largest_request_, bytes);
  std::byte* memory = workspace_.buffers[buffer].reserve(bytes);
  return guards_ != nullptr ? guards_->working_memory(buffer, bytes) : memory;
}

void* HostRun::allocate_result_memory(int64_t result, int64_t bytes) {
  largest_request_ = std::max(largest_request_, bytes);
  std::shared_ptr<std::byte>& memory = workspace_.results[result];
  if (memory) return result_memory(memory.get(), bytes);
  const Tensor* wanted = destinations_.find(cluster_->result(static_cast<int>(result)), bytes);
  if (wanted != nullptr && bytes >= kCacheLine) {
    // Without an owner, so that the interpreter never takes it for spare.
    memory = {std::shared_ptr<std::byte>(), wanted->data()};
  } else {
    memory = results_.allocate(bytes);
  }
  return result_memory(memory.get(), bytes);
}

HostRun::Results HostRun::run_compiled(const Node& node, std::span<const Tensor* const> operands,
                                       Bindings& sizes) {
  if (node.op == Op::with_room || node.op == Op::without_room) {
    Growth* growth = destinations_.growth;
    return growth != nullptr ? growth->run(node, operands, sizes) : std::nullopt;
  }
  if (node.op == Op::cluster && node.integer("updates") != 0 && !loaded_.updates().is_empty())
    return std::vector(node.types.size(), Tensor::allocate(node.type().dtype, {0}));
  const auto guards = loaded_.guard() ? std::make_unique<GuardedCall>(*loaded_.guard()) : nullptr;
  guards_ = guards.get();
  Results results = node.op == Op::cluster ? run_cluster(node, operands, sizes)
                                           : run_fusion(node, operands, sizes);
  if (guards && results) guards->deliver();
  return results;
}

HostRun::Results HostRun::run_cluster(const Node& node, std::span<const Tensor* const> operands,
                                      Bindings& sizes) {
  const LoadedExecutable::Cluster* cluster = loaded_.find_cluster(node);
  const bool would_hide_kernels = watch != nullptr && entry_watch == nullptr;
  if (cluster == nullptr || would_hide_kernels) return std::nullopt;
  const std::vector<std::string>& symbols = cluster->entry->symbols;
  const size_t given = symbols.size() - node.defines.size();
  Workspace& space = workspace_;
  space.operands.resize(operands.size());
  for (size_t i = 0; i < operands.size(); ++i) space.operands[i] = operand_memory(*operands[i]);
  space.numbers.resize(symbols.size());
  for (size_t i = 0; i < given; ++i) space.numbers[i] = sizes.find(symbols[i]).value();
  space.buffers.resize(std::max<size_t>(space.buffers.size(), cluster->entry->buffer_count));
  space.results.assign(node.types.size(), nullptr);
  if (node.integer("once") != 0) allocate_together(node, space.results);

  cluster_ = &node;
  if (cluster->function(this, space.operands.data(), space.numbers.data()) != 0) {
    space.results.clear();
    if (error_) std::rethrow_exception(std::exchange(error_, nullptr));
    return std::nullopt;
  }
  for (size_t i = given; i < symbols.size(); ++i) sizes.set(symbols[i], space.numbers[i]);
  std::vector<Tensor> results;
  results.reserve(node.types.size());
  for (size_t i = 0; i < node.types.size(); ++i) {
    const std::byte* data = space.results[i].get();
    results.push_back(Tensor::borrow(node.types[i].dtype, sizes.evaluate(node.types[i].shape), data,
                                     std::move(space.results[i])));
  }
  return results;
}

HostRun::Results HostRun::run_fusion(const Node& node, std::span<const Tensor* const> operands,
                                     Bindings& sizes) {
  const LoadedExecutable::Fusion* fusion = loaded_.find_fusion(node);
  if (fusion == nullptr || !all_hold(fusion->requirements, sizes)) return std::nullopt;
  // Only an entry function lets the parts of a concat share its memory.
  if (!node.integers("placed").empty()) return std::nullopt;
  std::vector<Tensor> results;
  results.reserve(node.types.size());
  for (const Type& type : node.types)
    results.push_back(Tensor::allocate(type.dtype, sizes.evaluate(type.shape)));
  for (const int64_t padded : node.integers("embeds"))
    std::memset(results.at(padded).data(), 0, results[padded].bytes());
  const int32_t status = launch_fusion(*fusion->call, operands, results, sizes);
  return status == 0 ? Results(std::move(results)) : std::nullopt;
}

int32_t HostRun::launch_fusion(const KernelCall& calls, std::span<const Tensor* const> operands,
                               std::span<const Tensor> results, Bindings& sizes) {
  std::vector<int64_t>& arguments = workspace_.numbers;
  arguments.clear();
  for (const Tensor* operand : operands)
    arguments.push_back(reinterpret_cast<intptr_t>(operand_memory(*operand)));
  for (const Tensor& result : results)
    arguments.push_back(reinterpret_cast<intptr_t>(result_memory(result.data(), result.bytes())));
  sizes.set(kThreadsSymbol, threads);
  const KernelCall& call = calls.chosen_for(sizes);
  for (const Size& number : call.numbers) arguments.push_back(sizes.evaluate(number));
  return launch(call.kernel, arguments.data(), sizes.evaluate(call.work_items),
                sizes.evaluate(call.item_cost), sizes.evaluate(call.scratch_bytes));
}

void HostRun::prepare(Update& update) {
  const Node& node = update.fusion();
  for (const auto& inner : node.regions.front().nodes)
    enforce(*inner, runtime_requirements(*inner), update.sizes);
  for (Tensor& operand : update.operands) operand = operand.aligned();
  const auto recycled_like = [&](const Tensor& old) {
    const std::shared_ptr<std::byte> memory = results_.allocate(old.bytes());
    return Tensor::borrow(old.dtype(), old.dims(), memory.get(), memory);
  };
  for (size_t i = 0; i < node.types.size(); ++i) {
    const Tensor& old = update.old_value(i);
    update.new_values.push_back(update.may_overwrite ? old : recycled_like(old));
  }
  update.sizes.set(kThreadsSymbol, threads);
  const KernelCall& call = loaded_.find_fusion(node)->call->chosen_for(update.sizes);
  const int64_t scratch = padded_to_cache_lines(update.sizes.evaluate(call.scratch_bytes));
  workspace_.scratch.reserve(checked_mul(scratch, pool_.size()));
}

void HostRun::finish(Update& update) {
  launch_fusion(*loaded_.find_fusion(update.fusion())->call, pointers_to(update.fusion_operands()),
                update.new_values, update.sizes);
}

}  // namespace brz
