#include "compiler/object/cpu_check.h"
#include "compiler/object/labels.h"
#include "compiler/object/object.h"
#include "interpreter/interpreter.h"
#include "session/boundary.h"
#include "session/fed_models.h"
#include "session/model_files.h"
#include "toolchain/artifact_writer.h"
#include "toolchain/compile_options.h"
#include "toolchain/dump_views.h"
#include "toolchain/tools.h"

namespace brz {
namespace {

std::vector<Tensor> evaluate(const Region& region, std::span<const Tensor> operands) {
  Bindings sizes;
  RunContext context;
  return interpret_region(region, operands, sizes, context);
}

ObjectFiles compile_object(const std::string& path, const braze::SessionOptions& options,
                           std::span<const braze::Input> inputs, const std::string& target,
                           const std::string& name) {
  std::vector<braze::NamedValue> examples;
  for (const auto& [input, value] : inputs) examples.push_back({input, value});
  const auto model = with_fed_values(open_model_file(path, options), examples);
  auto [graph, assumptions, artifact] = import_for_examples(*model, options, examples);
  CompileOptions compiling = compile_options(options);
  set_target(compiling, target, *graph);
  if (!compiling.gpus.empty()) refuse_object(fmt::format("the target {} is a GPU", target));
  if (const auto request = find_gpu_request(options, *graph))
    refuse_object(*request + ", and --device cpu is not given");
  compiling.host = checkable_target(compiling.host);
  compiling.is_for_object_file = true;

  ObjectOptions object{.name = name,
                       .target = compiling.host,
                       .guards = assumptions.sizes.decisions(),
                       .labels = extract_labels(*graph),
                       .evaluate = evaluate};
  for (const auto& [position, value] : assumptions.values)
    object.fixed_inputs[model->inputs()[position].name] = value;
  DumpFolder dumps(dump_path(options));
  std::vector<Timing> timings;
  const auto generate = [&] { return compile(std::move(graph), compiling, dumps, timings); };
  return write_object(with_dump_views(dumps, generate), object);
}

}  // namespace
}  // namespace brz

namespace braze::tools {

ObjectFiles compile_object(const std::string& model, const SessionOptions& options,
                           std::span<const Input> inputs, const std::string& target,
                           const std::string& name) {
  return brz::with_public_errors([&] {
    auto [object, header] = brz::compile_object(model, options, inputs, target, name);
    return ObjectFiles{std::move(object), std::move(header)};
  });
}

}  // namespace braze::tools
