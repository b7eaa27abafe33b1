#include "compiler/object/callbacks.h"

#include "compiler/object/call.h"
#include "runtime/cpu/abi.h"

namespace brz {
namespace {

using kir::Scalar;

constexpr int64_t kMaxThreads = 1024;

struct Launch {
  KernelFunction kernel;
  const int64_t* arguments;
  int64_t items;
  int64_t tasks;
  std::byte* scratch;
  int64_t scratch_stride;
  int64_t status;
};

}  // namespace

kir::Value load_word(kir::Value base, size_t bytes) {
  return base.builder->load({Scalar::i64}, offset(base, bytes, 1));
}

kir::Value load_address(kir::Value base, size_t bytes) {
  return base.builder->load({Scalar::ptr}, offset(base, bytes, 1));
}

void store_word(kir::Value base, size_t bytes, kir::Value value) {
  base.builder->store(offset(base, bytes, 1), value);
}

kir::Value whole_lines(kir::Value bytes) {
  return (max(bytes, 1) + (kCacheLine - 1)) & -kCacheLine;
}

kir::Value thread_count(kir::Value call) {
  return min(max(load_word(call, CallLayout::kThreads * kWord), 1), kMaxThreads);
}

kir::Function write_reserve(int64_t first, bool doubling) {
  kir::Builder builder({Scalar::ptr, Scalar::i64, Scalar::i64});
  const kir::Value run = builder.argument(0);
  const kir::Value buffer = offset(load_address(run, offsetof(ObjectRun, buffers)),
                                   builder.argument(1) + first, sizeof(ObjectRun::Buffer));
  const kir::Value needed = whole_lines(builder.argument(2));
  const kir::Value capacity = load_word(buffer, offsetof(ObjectRun::Buffer, capacity));
  builder.when(needed > capacity, [&] {
    const kir::Value taken = doubling ? max(needed, capacity * 2) : needed;
    const kir::Value free = load_address(run, offsetof(ObjectRun, free));
    const kir::Value left = load_word(run, offsetof(ObjectRun, free_bytes)) - taken;
    // The run ends at a null address, so the rest need not be right then.
    store_word(buffer, offsetof(ObjectRun::Buffer, address),
               select(left < 0, 0, bitcast(free, Scalar::i64)));
    store_word(buffer, offsetof(ObjectRun::Buffer, capacity), taken);
    store_word(run, offsetof(ObjectRun, ran_short), unsigned_convert(left < 0, Scalar::i64));
    store_word(run, offsetof(ObjectRun, free), offset(free, taken, 1));
    store_word(run, offsetof(ObjectRun, free_bytes), left);
  });
  return builder.finish(load_address(buffer, offsetof(ObjectRun::Buffer, address)));
}

kir::Function write_parallel_for() {
  kir::Builder builder(
      {Scalar::ptr, Scalar::i64, Scalar::ptr, Scalar::i64, Scalar::i64, Scalar::i64});
  const kir::Value run = builder.argument(0);
  const kir::Value items = builder.argument(3);
  builder.return_if(items <= 0, 0);

  const kir::Value call = load_address(run, offsetof(ObjectRun, call));
  const kir::Value share = load_address(call, CallLayout::kParallelFor * kWord);
  const kir::Value alone = equal(bitcast(share, Scalar::i64), 0) |
                           (items <= kMinParallelCost / max(builder.argument(4), 1));
  const kir::Value tasks = select(alone, 1, min(thread_count(call), items));
  const kir::Value stride = whole_lines(builder.argument(5));
  const kir::Value is_short = stride * tasks > load_word(run, offsetof(ObjectRun, free_bytes));
  store_word(run, offsetof(ObjectRun, ran_short), unsigned_convert(is_short, Scalar::i64));
  builder.return_if(is_short, 1);

  const kir::Value launch = builder.stack(sizeof(Launch));
  const kir::Value kernels = load_address(run, offsetof(HostContext, kernels));
  store_word(launch, offsetof(Launch, kernel),
             load_address(offset(kernels, builder.argument(1), kWord), 0));
  store_word(launch, offsetof(Launch, arguments), builder.argument(2));
  store_word(launch, offsetof(Launch, items), items);
  store_word(launch, offsetof(Launch, tasks), tasks);
  store_word(launch, offsetof(Launch, scratch), load_address(run, offsetof(ObjectRun, free)));
  store_word(launch, offsetof(Launch, scratch_stride), stride);
  store_word(launch, offsetof(Launch, status), builder.index(0));
  const kir::Value task = load_address(run, offsetof(ObjectRun, task));
  builder.when(equal(tasks, 1),
               [&] { builder.call(Scalar::i32, task, {launch, builder.index(0)}); });
  builder.when(tasks > 1, [&] {
    builder.call(Scalar::i32, share,
                 {load_address(call, CallLayout::kPool * kWord), tasks, task, launch});
  });
  return builder.finish(convert(load_word(launch, offsetof(Launch, status)), Scalar::i32));
}

kir::Function write_task() {
  kir::Builder builder({Scalar::ptr, Scalar::i64});
  const kir::Value launch = builder.argument(0);
  const kir::Value number = builder.argument(1);
  const kir::Value items = load_word(launch, offsetof(Launch, items));
  const kir::Value tasks = load_word(launch, offsetof(Launch, tasks));
  const kir::Value each = items / tasks;
  const auto start_of = [&](kir::Value task) {
    return (task * each) + min(task, items - (each * tasks));
  };
  const kir::Value scratch =
      offset(load_address(launch, offsetof(Launch, scratch)),
             number * load_word(launch, offsetof(Launch, scratch_stride)), 1);
  builder.store(scratch, builder.index(0));
  const kir::Value status =
      builder.call(Scalar::i32, load_address(launch, offsetof(Launch, kernel)),
                   {load_address(launch, offsetof(Launch, arguments)), start_of(number),
                    start_of(number + 1), scratch});
  builder.when(not_equal(status, 0),
               [&] { store_word(launch, offsetof(Launch, status), builder.index(1)); });
  return builder.finish(status);
}

kir::Function write_poll() {
  kir::Builder builder({Scalar::ptr});
  return builder.finish(builder.integer(Scalar::i32, 0));
}

}  // namespace brz
