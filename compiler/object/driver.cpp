#include "compiler/object/driver.h"

#include <algorithm>
#include <cstring>
#include <map>

#include "compiler/kernel/size_values.h"
#include "compiler/object/callbacks.h"
#include "compiler/object/cpu_check.h"
#include "runtime/cpu/abi.h"

namespace brz {
namespace {

using kir::Scalar;

/// No machine has this much memory, and a thousand times it still fits 64 bits.
constexpr int64_t kMaxBytes = int64_t{1} << 52;

class DriverWriter {
 public:
  explicit DriverWriter(const ObjectPlan& plan)
      : plan_(plan),
        layout_(plan.layout),
        body_(plan.graph.body),
        builder_({Scalar::ptr, Scalar::ptr}),
        sizes_(builder_, [this](const std::string& name) { return symbols_.at(name); }),
        call_(builder_.argument(0)) {}

  kir::Function measure() {
    read_symbols();
    // One line is lost to aligning the scratch.
    kir::Value total = builder_.index(kCacheLine);
    for (const Shape& sizes : plan_.buffers) {
      total = total + whole_lines(largest_known(sizes));
      invalid_if(total > kMaxBytes);
    }
    total = total + (whole_lines(largest_known(plan_.thread_scratch)) * thread_count(call_));
    kir::Values bytes;
    for (const Value result : body_.results) {
      for (const Size& size : result.shape()) {
        if (layout_.is_known(size)) invalid_if(sizes_.value(size) < 0);
      }
      bytes.push_back(largest_known({result.type().bytes()}));
    }
    builder_.store(field(CallLayout::kScratchBytes), total);
    for (size_t i = 0; i < bytes.size(); ++i)
      builder_.store(field(layout_.outputs[i] + CallLayout::kOutputBytes), bytes[i]);
    write_shapes(false);
    return finish();
  }

  kir::Function run(const ObjectOptions& options) {
    if (needs_cpu_check(options.target)) check_cpu(options.target);
    read_symbols();
    for (const auto& [condition, outcome] : options.guards) {
      const kir::Value holds = not_equal(sizes_.value(condition), 0);
      invalid_if(outcome ? ~holds : holds);
    }
    read_inputs();
    for (size_t i = 0; i < body_.parameters.size(); ++i) {
      const auto fixed = options.fixed_inputs.find(plan_.graph.input_names[i]);
      if (fixed != options.fixed_inputs.end())
        require_value(body_.parameters[i]->result(), fixed->second);
    }
    if (plan_.cluster != nullptr) run_cluster();
    write_shapes(true);
    deliver_outputs();
    return finish();
  }

 private:
  kir::Function finish() { return builder_.finish(builder_.integer(Scalar::i32, 0)); }
  kir::Value field(int64_t word) const { return offset(call_, word, kWord); }
  kir::Value read(int64_t word) const { return load_word(field(word), 0); }
  kir::Value place_of(ObjectSlot slot) {
    return offset(builder_.argument(1), static_cast<int>(slot), kWord);
  }
  kir::Value address_in(ObjectSlot slot) { return load_address(place_of(slot), 0); }

  void fail_if(kir::Value condition, ObjectStatus status) {
    builder_.return_if(condition, static_cast<int32_t>(status));
  }
  void invalid_if(kir::Value condition) { fail_if(condition, ObjectStatus::invalid_input); }

  void check_cpu(const HostTarget& target) {
    const kir::Value checked = address_in(ObjectSlot::cpu_is_checked);
    builder_.when(equal(load_word(checked, 0), 0), [&] {
      const kir::Value cpuid = address_in(ObjectSlot::cpuid);
      fail_if(~write_cpu_check(target, cpuid, address_in(ObjectSlot::xgetbv)),
              ObjectStatus::unsupported_cpu);
      builder_.store(checked, builder_.index(1));
    });
  }

  void read_symbols() {
    int64_t word = CallLayout::kFirstSymbol;
    for (const std::string& symbol : layout_.symbols) {
      symbols_[symbol] = read(word++);
      invalid_if(unsigned_lt(kMaxSymbolValue, symbols_[symbol]));
    }
  }

  kir::Value checked_bytes(const Size& bytes) {
    const std::string key = to_string(bytes);
    if (!bytes_.contains(key)) {
      invalid_if(sizes_.magnitude(bytes) > kMaxBytes);
      bytes_[key] = max(sizes_.value(bytes), 0);
    }
    return bytes_[key];
  }

  kir::Value largest_known(const Shape& sizes) {
    kir::Value largest = builder_.index(0);
    for (const Size& bytes : sizes) {
      if (layout_.is_known(bytes)) largest = max(largest, checked_bytes(bytes));
    }
    return largest;
  }

  void read_inputs() {
    int64_t word = layout_.first_input;
    for (const auto& parameter : body_.parameters) {
      const kir::Value given = read(word++);
      const kir::Value is_empty = equal(checked_bytes(parameter->type().bytes()), 0);
      invalid_if(equal(given, 0) & ~is_empty);
      // A kernel reads the start of an empty tensor in place of an index that is out of range.
      addresses_[parameter->result()] =
          select(is_empty, address_in(ObjectSlot::weights), bitcast(given, Scalar::ptr));
    }
  }

  void require_value(Value input, const Tensor& value) {
    for (int64_t axis = 0; axis < value.rank(); ++axis)
      invalid_if(not_equal(sizes_.value(input.dim(axis)), value.dims()[axis]));
    Ints words((value.bytes() / kWord) + 1);
    std::memcpy(words.data(), value.data(), value.bytes());
    const kir::Value expected = builder_.table(words);
    builder_.for_each(builder_.index(0), builder_.index(value.bytes()), [&](kir::Value at) {
      const kir::Value byte = builder_.load({Scalar::i8}, offset(addresses_.at(input), at, 1));
      invalid_if(not_equal(byte, builder_.load({Scalar::i8}, offset(expected, at, 1))));
    });
  }

  kir::Value start_run(kir::Value buffers) {
    const kir::Value run = builder_.stack(sizeof(ObjectRun));
    store_word(run, offsetof(HostContext, kernels), place_of(ObjectSlot::kernels));
    store_word(run, offsetof(HostContext, parallel_for), address_in(ObjectSlot::parallel_for));
    store_word(run, offsetof(HostContext, reserve), address_in(ObjectSlot::reserve));
    store_word(run, offsetof(HostContext, allocate_result),
               address_in(ObjectSlot::allocate_result));
    store_word(run, offsetof(HostContext, poll), address_in(ObjectSlot::poll));
    store_word(run, offsetof(HostContext, threads), thread_count(call_));
    store_word(run, offsetof(ObjectRun, call), call_);
    store_word(run, offsetof(ObjectRun, task), address_in(ObjectSlot::task));
    store_word(run, offsetof(ObjectRun, buffers), buffers);
    store_word(run, offsetof(ObjectRun, ran_short), builder_.index(0));

    const kir::Value scratch = read(CallLayout::kScratch);
    const kir::Value given = read(CallLayout::kScratchBytes);
    const kir::Value skipped = -scratch & (kCacheLine - 1);
    fail_if(equal(scratch, 0), ObjectStatus::scratch_too_small);
    store_word(run, offsetof(ObjectRun, free), scratch + skipped);
    store_word(run, offsetof(ObjectRun, free_bytes),
               select(unsigned_lt(given, kMaxBytes), given, kMaxBytes) - skipped);
    return run;
  }

  /// Most operands are weights, so a loop sets them all before the inputs replace a few.
  kir::Value list_operands() {
    const Values& values = plan_.cluster->operands;
    Ints offsets(values.size() + 1);
    for (size_t i = 0; i < values.size(); ++i) {
      if (!addresses_.contains(values[i])) offsets[i] = plan_.weight_offsets.at(values[i]);
    }
    const kir::Value operands = builder_.stack(std::ssize(offsets) * kWord);
    const kir::Value table = builder_.table(offsets);
    const kir::Value weights = address_in(ObjectSlot::weights);
    builder_.for_each(builder_.index(0), builder_.index(std::ssize(values)), [&](kir::Value i) {
      builder_.store(offset(operands, i, kWord),
                     offset(weights, load_word(offset(table, i, kWord), 0), 1));
    });
    for (size_t i = 0; i < values.size(); ++i) {
      if (addresses_.contains(values[i])) store_word(operands, i * kWord, addresses_.at(values[i]));
    }
    return operands;
  }

  void run_cluster() {
    const Node& cluster = *plan_.cluster;
    constexpr int64_t kBuffer = sizeof(ObjectRun::Buffer);
    const int64_t count = std::ssize(cluster.types) + plan_.entry->buffer_count;
    const kir::Value buffers = builder_.stack((count + 1) * kBuffer);
    builder_.for_each(builder_.index(0), builder_.index(count), [&](kir::Value i) {
      store_word(offset(buffers, i, kBuffer), offsetof(ObjectRun::Buffer, capacity),
                 builder_.index(0));
    });
    const kir::Value run = start_run(buffers);
    const std::vector<std::string>& names = plan_.entry->symbols;
    const size_t given = names.size() - cluster.defines.size();
    const kir::Value numbers = builder_.stack((std::ssize(names) + 1) * kWord);
    for (size_t i = 0; i < given; ++i) store_word(numbers, i * kWord, symbols_.at(names[i]));

    const kir::Value operands = list_operands();
    const kir::Value status =
        builder_.call(Scalar::i32, address_in(ObjectSlot::entry), {run, operands, numbers});
    fail_if(not_equal(load_word(run, offsetof(ObjectRun, ran_short)), 0),
            ObjectStatus::scratch_too_small);
    invalid_if(not_equal(status, 0));
    for (size_t i = given; i < names.size(); ++i)
      symbols_[names[i]] = load_word(numbers, i * kWord);
    for (const Value result : cluster.results()) {
      addresses_[result] = load_address(offset(buffers, result.result, kBuffer),
                                        offsetof(ObjectRun::Buffer, address));
    }
  }

  void write_shapes(bool after_run) {
    for (size_t i = 0; i < body_.results.size(); ++i) {
      int64_t word = layout_.outputs[i] + CallLayout::kOutputShape;
      for (const Size& size : body_.results[i].shape()) {
        builder_.store(field(word++),
                       sizes_.value(after_run || layout_.is_known(size) ? size : -1));
      }
    }
  }

  /// Copying at the end lets a failed run leave the outputs alone, and frees them of alignment.
  void deliver_outputs() {
    kir::Values bytes;
    for (size_t i = 0; i < body_.results.size(); ++i) {
      const int64_t word = layout_.outputs[i];
      bytes.push_back(checked_bytes(body_.results[i].type().bytes()));
      const kir::Value room =
          select(equal(read(word), 0), 0, read(word + CallLayout::kOutputBytes));
      fail_if(unsigned_lt(room, bytes.back()), ObjectStatus::output_too_small);
    }
    for (size_t i = 0; i < body_.results.size(); ++i) {
      const Value result = body_.results[i];
      const kir::Value source =
          addresses_.contains(result)
              ? addresses_.at(result)
              : offset(address_in(ObjectSlot::weights), plan_.weight_offsets.at(result), 1);
      copy(load_address(field(layout_.outputs[i]), 0), source, bytes[i]);
    }
  }

  void copy(kir::Value to, kir::Value from, kir::Value bytes) {
    const auto move = [&](kir::Value begin, kir::Value end, int step) {
      builder_.for_steps(begin, end, step, [&](kir::Value at) {
        builder_.store(offset(to, at, 1), builder_.load({Scalar::i8, step}, offset(from, at, 1)));
      });
    };
    move(builder_.index(0), bytes & -kCacheLine, kCacheLine);
    move(bytes & -kCacheLine, bytes, 1);
  }

  const ObjectPlan& plan_;
  const CallLayout& layout_;
  const Region& body_;
  kir::Builder builder_;
  std::map<std::string, kir::Value> symbols_;
  SizeValues sizes_;
  kir::Value call_;
  std::map<std::string, kir::Value> bytes_;  // the counts that are checked, by their text
  std::unordered_map<Value, kir::Value> addresses_;
};

}  // namespace

bool ObjectPlan::sizes_depend_on_data() const {
  const auto has_unknown = [&](const Shape& sizes) {
    return !std::ranges::all_of(sizes, [&](const Size& size) { return layout.is_known(size); });
  };
  return std::ranges::any_of(buffers, has_unknown) || has_unknown(thread_scratch);
}

kir::Function write_measure(const ObjectPlan& plan) { return DriverWriter(plan).measure(); }

kir::Function write_run(const ObjectPlan& plan, const ObjectOptions& options) {
  return DriverWriter(plan).run(options);
}

}  // namespace brz
