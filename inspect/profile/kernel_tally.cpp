#include "inspect/profile/kernel_tally.h"

#include <algorithm>

#include "inspect/compile_log.h"
#include "ir/analysis/queries.h"
#include "ir/analysis/work.h"

namespace brz {
namespace {

using braze::tools::KernelProfile;

constexpr size_t kSourcesShown = 3;
/// In seconds. Without the clock's own cost, a tiny kernel may seem to take no time or less.
constexpr double kShortestCall = 1e-9;

}  // namespace

KernelTally::KernelTally(const Executable& executable, const Node& node,
                         const braze::tools::CpuLimits& limits, int threads)
    : node_(node),
      threads_(threads),
      sources_(sources_in(node)),
      symbols_(used_symbols(node)),
      operations_(operation_count(node)),
      bytes_(traffic_bytes(node)) {
  if (node.op != Op::transfer && !device_of(node).is_gpu()) limits_ = limits;
  if (node.op != Op::fusion) {
    variants_.push_back({.kernels = std::string(to_string(node.op))});
    return;
  }
  variants_ = variants_of(executable, node);
  if (limits_) call_ = &executable.calls.at(&node);
  for (const Value operand : node.operands) tensor_bytes_.push_back(operand.type().bytes());
  for (const Type& type : node.types) tensor_bytes_.push_back(type.bytes());
  const Node& root = *node.regions.front().results.front().node;
  may_stay_in_place_ = root.op == Op::scatter || root.op == Op::concat;
  if (root.op == Op::scatter) scattered_bytes_ = root.operands[1].type().bytes();
}

const KernelProfile& KernelTally::add(const Bindings& sizes, double seconds) {
  set_sizes(sizes);
  symbol_values_.clear();
  return count(work_.bytes, seconds);
}

const KernelProfile& KernelTally::add(const int64_t* arguments, const int64_t* symbols,
                                      double seconds) {
  const std::span values(symbols, symbols_.size());
  if (work_.row == nullptr || !std::ranges::equal(values, symbol_values_)) {
    Bindings sizes;
    for (size_t i = 0; i < values.size(); ++i) sizes.set(symbols_[i], values[i]);
    set_sizes(sizes);
    symbol_values_.assign(values.begin(), values.end());
  }
  const int64_t kept = may_stay_in_place_ ? bytes_left_in_place(arguments) : 0;
  if (kept == 0) return count(work_.bytes, seconds);
  // They are neither read nor written, but for those that a scatter replaces.
  return count(std::max(work_.bytes - (2 * static_cast<double>(kept)), 0.0) + work_.scattered_bytes,
               seconds);
}

void KernelTally::set_sizes(Bindings sizes) {
  sizes.set(kThreadsSymbol, threads_);
  const size_t chosen = chosen_variant(variants_, sizes);
  auto row = rows_.find(chosen);
  if (row == rows_.end()) {
    const KernelProfile labels = {.name = variants_[chosen].kernels,
                                  .kind = std::string(kind_of(node_)),
                                  .device = to_string(device_of(node_)),
                                  .schedule = variants_[chosen].schedule,
                                  .sources = list_names(sources_, kSourcesShown)};
    row = rows_.emplace(chosen, Row{labels, SeenShapes(node_)}).first;
  }
  row->second.shapes.note(sizes);
  work_ = {.row = &row->second,
           .operations = static_cast<double>(sizes.evaluate(operations_)),
           .items = call_ != nullptr
                        ? static_cast<double>(sizes.evaluate(call_->chosen_for(sizes).work_items))
                        : 0,
           .bytes = static_cast<double>(sizes.evaluate(bytes_)),
           .scattered_bytes = static_cast<double>(sizes.evaluate(scattered_bytes_)),
           .tensor_bytes = sizes.evaluate(tensor_bytes_)};
}

/// The bytes of the operands that lie in the result's memory already.
int64_t KernelTally::bytes_left_in_place(const int64_t* arguments) const {
  const size_t result = node_.operands.size();
  int64_t bytes = 0;
  for (size_t i = 0; i < result; ++i) {
    const int64_t start = arguments[i] - arguments[result];
    if (start >= 0 && start < work_.tensor_bytes[result]) bytes += work_.tensor_bytes[i];
  }
  return bytes;
}

const KernelProfile& KernelTally::count(double bytes, double seconds) {
  KernelProfile& sum = work_.row->sum;
  sum.calls += 1;
  sum.seconds += seconds;
  sum.operations += work_.operations;
  sum.items += work_.items;
  sum.bytes += bytes;
  if (limits_)
    sum.least_seconds += std::max(work_.operations / limits_->operations, bytes / limits_->bytes);
  return sum;
}

std::vector<KernelProfile> KernelTally::means(int64_t runs) const {
  std::vector<KernelProfile> means;
  for (const auto& [variant, row] : rows_) {
    KernelProfile& mean = means.emplace_back(row.sum);
    mean.shapes = row.shapes.text();
    mean.seconds = std::max(mean.seconds, mean.calls * kShortestCall);
    for (double* sum : {&mean.calls, &mean.seconds, &mean.operations, &mean.items, &mean.bytes,
                        &mean.least_seconds}) {
      *sum /= static_cast<double>(runs);
    }
  }
  return means;
}

}  // namespace brz
