#include "compiler/kernel/frame.h"

#include <algorithm>
#include <cstddef>

#include "ir/analysis/indexing.h"
#include "ir/analysis/queries.h"

namespace brz {

using kir::Scalar;

namespace {

constexpr auto kLeadingGpuParameters = static_cast<size_t>(DeviceParameter::count);

std::vector<Scalar> parameters_of(const Node& fusion, Processor processor) {
  if (processor == Processor::cpu) return {Scalar::ptr, Scalar::i64, Scalar::i64, Scalar::ptr};
  std::vector<Scalar> parameters = {Scalar::ptr, Scalar::i64};
  parameters.resize(kLeadingGpuParameters + fusion.operands.size() + fusion.types.size(),
                    Scalar::ptr);
  return parameters;
}

}  // namespace

KernelFrame::KernelFrame(const Node& fusion, Processor processor)
    : fusion_(fusion), processor_(processor), builder_(parameters_of(fusion, processor), on_gpu()) {
  if (on_gpu()) {
    start_on_gpu();
    return;
  }
  bool indexes = false;
  for_each_node(region(), [&](const Node& node) {
    indexes |= node.op == Op::gather || node.op == Op::scatter;
  });
  if (!indexes) return;
  status_ = builder_.stack(sizeof(int32_t));
  builder_.store(status_, builder_.integer(Scalar::i32, 0));
}

void KernelFrame::start_on_gpu() {
  const auto read = [&](const char* name) {
    return unsigned_convert(builder_.intrinsic(name, {{Scalar::i32}}, {}).front(), Scalar::i64);
  };
  block_ = read("llvm.nvvm.read.ptx.sreg.ctaid.x");
  thread_ = read("llvm.nvvm.read.ptx.sreg.tid.x");
  const kir::Value status = parameter(DeviceParameter::status);
  const kir::Value number = convert(parameter(DeviceParameter::launch_number), Scalar::i32);
  status_ = offset(status, offsetof(DeviceStatus, bad_index), 1);
  builder_.when(equal(convert(block_ | thread_, Scalar::i32), 0) & not_equal(number, 0), [&] {
    builder_.store(offset(status, offsetof(DeviceStatus, last_launch), 1), number);
  });
}

kir::Value KernelFrame::argument(Scalar scalar, size_t position) {
  if (on_gpu()) return builder_.argument(kLeadingGpuParameters + position);
  return builder_.load({scalar}, offset(builder_.argument(0), position, sizeof(int64_t)),
                       kir::Motion::anywhere);
}

kir::Value KernelFrame::operand(Value parameter) {
  const std::optional<size_t> position = parameter_position(region(), parameter);
  if (!position) fail_internal("{} is not in memory", describe(*parameter.node));
  return argument(Scalar::ptr, *position);
}

bool KernelFrame::may_overwrite(Value parameter) const {
  return std::ranges::any_of(fusion_.integers("overwrites"), [&](int64_t position) {
    return region().parameters.at(position).get() == parameter.node;
  });
}

kir::Value KernelFrame::result(size_t index) {
  return argument(Scalar::ptr, fusion_.operands.size() + index);
}

Size KernelFrame::position_in_result(size_t result, const Index& index) const {
  Shape shape = region().results[result].shape();
  const Ints& pitches = fusion_.integers("pitches");
  if (pitches.empty() || pitches[result] == 0) return linearize(index, shape);
  shape.back() = pitches[result];
  return linearize(index, shape) + fusion_.integers("starts")[result];
}

kir::Value KernelFrame::symbol(const std::string& name) {
  if (name.starts_with(kIndexPrefix) && name != kThreadsSymbol)
    fail_internal("the loop variable {} is used outside its loop", name);
  return number(Size::symbol(name));
}

kir::Value KernelFrame::number(const Size& size) {
  const size_t position = std::ranges::find(numbers_, size) - numbers_.begin();
  if (position == numbers_.size()) {
    numbers_.push_back(size);
    if (on_gpu()) builder_.add_argument(Scalar::i64);
  }
  return argument(Scalar::i64, fusion_.operands.size() + fusion_.types.size() + position);
}

SizeValues KernelFrame::sizes() {
  return {builder_, [this](const std::string& name) { return symbol(name); }};
}

kir::Value KernelFrame::scratch(const Size& bytes) {
  const kir::Value start = sizes().address(builder_.argument(3), scratch_bytes_, 1);
  scratch_bytes_ += round_up(bytes, kCacheLine);
  return start;
}

kir::Value KernelFrame::zeros(const Size& bytes) {
  const kir::Value start = scratch(bytes);
  const kir::Value line = splat(builder_.index(0), kCacheLine / sizeof(int64_t));
  builder_.for_each(
      builder_.index(0), sizes().value(ceil_div(bytes, kCacheLine)),
      [&](kir::Value number) { builder_.store(offset(start, number, kCacheLine), line); });
  return start;
}

kir::Value KernelFrame::memo() {
  if (scratch_bytes_ != 0) fail_internal("a kernel's memo is not its first scratch memory");
  return scratch(sizeof(int64_t));
}

Size KernelFrame::fresh_index(const Size& extent) {
  return Size::index(fmt::format("{}{}", kIndexPrefix, index_count_++), extent);
}

Index KernelFrame::fresh_indices(const Shape& extents) {
  Index index;
  for (const Size& extent : extents) index.push_back(fresh_index(extent));
  return index;
}

void KernelFrame::flag_error_if(kir::Value condition) {
  if (!status_) return;  // nothing in the kernel is indexed
  builder_.when(condition, [&] { builder_.store(status_, builder_.integer(Scalar::i32, 1)); });
}

Kernel KernelFrame::finish(Size work_items, Size item_cost) {
  const kir::Value status =
      status_ ? builder_.load({Scalar::i32}, status_) : builder_.integer(Scalar::i32, 0);
  return {builder_.finish(status),
          {0, std::move(numbers_), std::move(work_items), std::move(item_cost), scratch_bytes_}};
}

Kernel KernelFrame::finish_grid(Size blocks, int block_threads) {
  kir::Function function = builder_.finish({});
  function.block_threads = block_threads;
  return {std::move(function), {0, std::move(numbers_), std::move(blocks)}};
}

}  // namespace brz
