#include "inspect/kernel_variants.h"

#include <algorithm>

#include "ir/analysis/queries.h"

namespace brz {
namespace {

/// `4 - n`, which must not be negative, as `n <= 4`.
std::string condition_text(const Size& condition) {
  const Size slack = substitute(condition, kProcessorsSymbol, Size::symbol("multiprocessors"));
  std::vector<Term> added;
  std::ranges::copy_if(slack.terms(), std::back_inserter(added),
                       [](const Term& term) { return term.coefficient > 0; });
  const Size larger = Size::from_terms(std::move(added), std::max<int64_t>(slack.offset(), 0));
  const Size smaller = larger - slack;
  return larger.is_constant() ? fmt::format("{} <= {}", smaller, larger)
                              : fmt::format("{} >= {}", larger, smaller);
}

}  // namespace

std::vector<KernelVariant> variants_of(const Executable& executable, const Node& fusion) {
  const KernelCall& call = executable.calls.at(&fusion);
  std::vector<KernelVariant> variants;
  if (!device_of(fusion).is_gpu()) {
    for (const KernelCall* each : call.candidates())
      variants.push_back({executable.kernels[each->kernel].name, each->schedule, each->conditions});
    return variants;
  }
  const auto name_of = [&](const DeviceLaunch& launch) {
    return executable.device_kernels[launch.kernel].name;
  };
  for (const DeviceVariant& variant : call.variants) {
    const bool failed_to_compile = variant.launches.empty();
    variants.push_back(
        {failed_to_compile ? kernel_name(executable, fusion) : join(variant.launches, "+", name_of),
         call.schedule, variant.conditions});
  }
  return variants;
}

size_t chosen_variant(const std::vector<KernelVariant>& variants, const Bindings& sizes) {
  const auto holds = [&](const Size& condition) {
    // It has no value until a run's first launch, and a fusion with empty results launches nothing.
    if (!sizes.find(kProcessorsSymbol) && uses_symbol(condition, kProcessorsSymbol)) return false;
    return sizes.evaluate(condition) >= 0;
  };
  size_t chosen = 0;
  while (chosen + 1 < variants.size() && !std::ranges::all_of(variants[chosen].conditions, holds))
    ++chosen;
  return chosen;
}

std::vector<std::string> describe_variants(const Executable& executable, const Node& fusion) {
  const std::vector<KernelVariant> variants = variants_of(executable, fusion);
  std::vector<std::string> lines;
  for (const KernelVariant& variant : variants) {
    std::string what = variant.kernels;
    if (!variant.schedule.empty()) what += fmt::format(" ({})", variant.schedule);
    if (variants.size() == 1 && what == kernel_name(executable, fusion)) break;
    std::string when = variants.size() == 1 ? "at all sizes" : "otherwise";
    if (!variant.conditions.empty())
      when = "if " + join(variant.conditions, " and ", condition_text);
    lines.push_back(fmt::format("{}: {}", when, what));
  }
  return lines;
}

}  // namespace brz
