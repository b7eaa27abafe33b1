#include "runtime/cuda/dispatcher.h"

#include <algorithm>

#include "ir/analysis/queries.h"
#include "ir/checks/requirements.h"
#include "runtime/fusions.h"
#include "runtime/growth.h"

namespace brz::cuda {
namespace {

int gpu_of(const Node& node) { return device_of(node).index; }

const DeviceVariant& choose_variant(const KernelCall& call, const Bindings& sizes) {
  return *std::ranges::find_if(call.variants, [&](const DeviceVariant& variant) {
    return std::ranges::all_of(variant.conditions,
                               [&](const Size& slack) { return sizes.evaluate(slack) >= 0; });
  });
}

int64_t as_argument(DevicePointer address) { return static_cast<int64_t>(address); }

}  // namespace

std::optional<std::vector<Tensor>> Dispatcher::run_compiled(const Node& node,
                                                            std::span<const Tensor* const> operands,
                                                            Bindings& sizes) {
  if (node.op == Op::transfer) return std::vector{run_transfer(node, *operands.front())};
  if (has_trait(node.op, Trait::hands_over) ||
      (node.op == Op::cluster && node.integer("updates") != 0)) {
    return host_.run_compiled(node, operands, sizes);
  }
  const int gpu = gpu_of(node);
  if (gpu != kHost && node.op == Op::cluster) return std::nullopt;
  for (const Tensor* operand : operands) {
    if (operand->count() > 0 && cuda::gpu_of(*operand) != gpu) {
      fail_internal("{} on {} has an operand on another device", describe(node),
                    to_string(node.origin.device));
    }
  }
  if (gpu == kHost) return host_.run_compiled(node, operands, sizes);
  return kernels_.fusion(node).kernel->failure.empty()
             ? run_fusion(node, operands, sizes)
             : interpret_between_copies(node, operands, sizes);
}

Tensor Dispatcher::run_transfer(const Node& node, const Tensor& from) {
  return transfer(from, gpu_of(node));
}

Tensor Dispatcher::transfer(const Tensor& from, int gpu) {
  if (from.count() == 0) return from;
  if (is_immediate(from)) return transfer(value_of_immediate(from), gpu);
  const int source = cuda::gpu_of(from);
  if (source == gpu && (gpu == kHost || address_of(from) % kAlignment == 0)) return from;
  if (source == kHost) {
    if (std::optional<Tensor> immediate = make_immediate(from, gpu)) return std::move(*immediate);
  }
  return copy(from, gpu);
}

Tensor Dispatcher::in_memory(const Tensor& tensor) {
  return is_immediate(tensor) ? copy(value_of_immediate(tensor), cuda::gpu_of(tensor)) : tensor;
}

Tensor Dispatcher::allocate_unless_empty(int gpu, DType dtype, Ints dims, bool grows) {
  Tensor shaped = Tensor::borrow(dtype, std::move(dims), nullptr, nullptr);
  return shaped.count() == 0 ? std::move(shaped) : allocate(gpu, shaped, grows);
}

/// The operand that the fusion may overwrite, or null. It must be at its last use and have no other
/// owner, which rules out inputs, weights and variables.
const Tensor* Dispatcher::updatable_operand(const KernelCall& call,
                                            std::span<const Tensor* const> operands) const {
  if (call.updated_operand < 0) return nullptr;
  const Tensor* operand = operands[call.updated_operand];
  const bool is_free = std::ranges::count(expiring, operand) > 0 && operand->count() > 0 &&
                       operand->owner().use_count() == 1 && !is_immediate(*operand);
  return is_free ? operand : nullptr;
}

const Tensor* Dispatcher::buffer_of_state(const Node& fusion,
                                          std::span<const Tensor* const> operands) const {
  const Region& region = fusion.regions.front();
  const Node& root = *region.results.front().node;
  if (growth_ == nullptr || root.op != Op::append) return nullptr;
  const std::optional<size_t> old = parameter_position(region, without_reshapes(root.operands[0]));
  return old ? growth_->target_after(*operands[*old]) : nullptr;
}

std::vector<Tensor> Dispatcher::run_fusion(const Node& node,
                                           std::span<const Tensor* const> operands,
                                           Bindings& sizes) {
  const LoadedKernels::Fusion& fusion = kernels_.fusion(node);
  if (!all_hold(fusion.requirements, sizes)) {
    for (const auto& inner : node.regions.front().nodes) {
      enforce(*inner, runtime_requirements(*inner), sizes);
    }
  }
  std::vector<Tensor> results;
  results.reserve(node.types.size());
  bool in_place = false;
  bool grows = false;
  if (const Tensor* old = updatable_operand(*fusion.call, operands)) {
    Tensor updated = part_of(*old, 0, node.type().dtype, sizes.evaluate(node.type().shape));
    grows = updated.bytes() > old->bytes();
    in_place = try_to_extend(*old, updated.bytes());
    if (in_place) results.push_back(std::move(updated));
  }
  if (const Tensor* buffer = buffer_of_state(node, operands))
    results.push_back(buffer->reshaped(sizes.evaluate(node.type().shape)));
  for (size_t i = results.size(); i < node.types.size(); ++i) {
    const Type& type = node.types[i];
    results.push_back(allocate_unless_empty(gpu_of(node), type.dtype, sizes.evaluate(type.shape),
                                            grows && i == 0));
  }
  if (std::ranges::any_of(results, [](const Tensor& result) { return result.count() > 0; }))
    launch_variant(node, operands, results, in_place, sizes);
  return results;
}

void Dispatcher::overwrite(const Node& fusion, std::span<const Tensor* const> operands,
                           Bindings& sizes) {
  for (const auto& inner : fusion.regions.front().nodes)
    enforce(*inner, runtime_requirements(*inner), sizes);
  std::vector<Tensor> results;
  for (const int64_t position : fusion.integers("overwrites"))
    results.push_back(*operands[position]);
  launch_variant(fusion, operands, results, /*in_place=*/true, sizes);
}

void Dispatcher::launch_variant(const Node& node, std::span<const Tensor* const> operands,
                                std::span<const Tensor> results, bool in_place, Bindings& sizes) {
  const int gpu = gpu_of(node);
  const KernelCall& call = *kernels_.fusion(node).call;
  sizes.set(kProcessorsSymbol, kernels_.gpu(gpu).context().info().processors);
  const DeviceVariant& variant = choose_variant(call, sizes);

  std::vector<Tensor> temporaries;
  arguments_.assign(static_cast<size_t>(DeviceParameter::count), 0);
  if (const int64_t bytes = sizes.evaluate(variant.scratch_bytes); bytes > 0) {
    temporaries.push_back(allocate_unless_empty(gpu, DType::u8, {bytes}));
    arguments_[static_cast<size_t>(DeviceParameter::scratch)] =
        as_argument(address_of(temporaries.back()));
    arguments_[static_cast<size_t>(DeviceParameter::counters)] = as_argument(counters(gpu));
  }
  for (int i = 0; i < std::ssize(operands); ++i) {
    const Tensor* operand = operands[i];
    const Type& type = node.regions.front().parameters[i]->type();
    if (is_immediate(*operand) && (i == call.updated_operand || !may_be_immediate(type)))
      operand = &temporaries.emplace_back(in_memory(*operand));
    arguments_.push_back(as_argument(address_of(*operand)));
  }
  for (const Tensor& result : results) arguments_.push_back(as_argument(address_of(result)));

  const size_t addresses = arguments_.size();
  for (const DeviceLaunch& each : variant.launches) {
    const int64_t blocks = sizes.evaluate(each.blocks);
    if (blocks <= 0 || (in_place && each.only_copies)) continue;
    arguments_.resize(addresses);
    for (const Size& number : each.numbers) arguments_.push_back(sizes.evaluate(number));
    const LoadedKernels::Kernel& kernel = kernels_.kernel(each.kernel, gpu);
    launch(gpu, {&node, &kernel.image, kernel.function, blocks}, arguments_, addresses);
  }
}

std::vector<Tensor> Dispatcher::interpret_between_copies(const Node& node,
                                                         std::span<const Tensor* const> operands,
                                                         Bindings& sizes) {
  std::vector<Tensor> copies;
  copies.reserve(operands.size());
  for (const Tensor* operand : operands) copies.push_back(transfer(*operand, kHost));
  std::vector<Tensor> results = interpret_region(node.regions.front(), copies, sizes, host_);
  for (Tensor& result : results) result = transfer(result, gpu_of(node));
  return results;
}

}  // namespace brz::cuda
