#include "importers/read_model.h"
#include "passes/check_numerics.h"
#include "passes/cloning.h"
#include "session/toolchain.h"
#include "toolchain/compile_cache.h"
#include "toolchain/compile_options.h"
#include "toolchain/dump_views.h"

namespace brz {
namespace {

std::vector<braze::Timing> to_public(const std::vector<Timing>& steps) {
  std::vector<braze::Timing> timings;
  for (const Timing& step : steps) timings.push_back({step.step, step.seconds});
  return timings;
}

class Compiler final : public Toolchain {
 public:
  explicit Compiler(const braze::SessionOptions& options)
      : options_(options), dumps_(dump_path(options)) {}

  std::unique_ptr<Graph> copy(const Graph& graph) const override { return clone_graph(graph); }
  void add_numeric_checks(Graph& graph) const override { insert_numeric_checks(graph); }

  Result simplify(std::unique_ptr<Graph> graph) override {
    std::vector<Timing> steps;
    dumps_.start_compile();
    Executable executable = with_dump_views(dumps_, [&] {
      run_passes(*graph, neutral_passes(), dumps_, steps);
      return Executable{.graph = std::move(graph)};
    });
    return {.executable = std::move(executable), .steps = to_public(steps)};
  }

  Result compile(std::unique_ptr<Graph> graph, Devices devices,
                 const std::function<void(const std::string&)>& warn,
                 const std::function<void()>& poll) override {
    CompileOptions options = compile_options(options_);
    options.placement.warn = warn;
    options.poll = poll;
    if (options_.mode == braze::Mode::tiered) options.progress = {};
    if (devices == Devices::cpu) options.placement.home = Device::cpu();
    aim_at_this_machine(options, *graph);
    std::vector<Timing> steps;
    dumps_.start_compile();
    Compiled compiled = compile_with_cache(std::move(graph), options,
                                           options_.cache.value_or(false), dumps_, steps);
    return {std::move(compiled.executable), compiled.is_from_cache, to_public(steps)};
  }

 private:
  const braze::SessionOptions& options_;
  DumpFolder dumps_;
};

}  // namespace

std::unique_ptr<Model> read_source_model(FileBytes file, const std::optional<std::string>& path,
                                         const OpenFile& open_file) {
  return read_model(std::move(file), path, open_file);
}

std::unique_ptr<Toolchain> Toolchain::make(const braze::SessionOptions& options) {
  return std::make_unique<Compiler>(options);
}

}  // namespace brz
