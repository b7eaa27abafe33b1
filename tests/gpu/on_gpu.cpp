#include "tests/gpu/on_gpu.h"

#include <algorithm>

#include "interpreter/interpreter.h"
#include "tests/support/catch.h"

namespace brz::testing {

OnGpu::OnGpu(const Graph& graph, const Options& options)
    : graph_(graph), gpus_(options.capability) {
  CompileOptions compiling = gpus_.compile_options();
  compiling.allow_tf32 = options.allow_tf32;
  compiling.placement.home = Device::cuda(0);
  if (options.processors != 0) compiling.gpus.front().processors = options.processors;
  Executable executable = compile_copy(graph, compiling);
  for (const auto& [fusion, call] : executable.calls)
    choices_.push_back({call.variants, kernel_name(executable, *fusion)});
  executor_ = std::make_unique<Executor>(std::move(executable), ExecutorOptions{.fallback = false});
  const std::vector<ClusterReport> report = executor_->report();
  CHECK(std::ranges::all_of(report, &ClusterReport::compiled));
  CHECK(std::ranges::count(report, "cuda:0", &ClusterReport::device) > 0);
}

std::vector<Tensor> OnGpu::run(const std::vector<Tensor>& inputs) {
  std::vector<Tensor> results = executor_->run(inputs);
  CHECK_THAT(gpus_.last_violation(), Catch::Matchers::Equals(""));
  return results;
}

void OnGpu::check(const std::vector<Tensor>& inputs, Tolerance tolerance) {
  INFO("inputs " << join(inputs, ", ", [](const Tensor& x) { return to_string(x.type()); }));
  CHECK_SAME(run(inputs), interpret(graph_, inputs), tolerance);
  const Bindings sizes = bind_inputs(graph_, inputs);
  const auto suits = [&](const DeviceVariant& variant) {
    return std::ranges::all_of(variant.conditions,
                               [&](const Size& slack) { return sizes.evaluate(slack) >= 0; });
  };
  for (Choice& choice : choices_)
    choice.used.insert(std::ranges::find_if(choice.variants, suits) - choice.variants.begin());
}

std::string OnGpu::unused_variants() const {
  std::string text;
  for (const Choice& choice : choices_) {
    for (size_t i = 0; i < choice.variants.size(); ++i) {
      if (choice.used.contains(i)) continue;
      text += fmt::format("{} where {}; ", choice.name, join(choice.variants[i].conditions));
    }
  }
  return text;
}

}  // namespace brz::testing
