#include "tests/fuzz/harness.h"

#include <cstdio>
#include <cstdlib>
#include <deque>

#include "braze/error.h"
#include "interpreter/interpreter.h"
#include "ir/text/text.h"
#include "passes/sequences.h"
#include "session/assumptions.h"
#include "support/machine/memory_limit.h"

namespace brz::fuzz {
namespace {

constexpr int64_t kMemory = 4 << 20;
constexpr int64_t kOpenSize = 2;  // also the rank of an input that declares none

class BriefRun : public RunContext {
 public:
  void parallel_for(int64_t count, int64_t item_cost,
                    const std::function<void(int64_t, int64_t)>& body) override {
    spend(static_cast<double>(count) * static_cast<double>(item_cost));
    RunContext::parallel_for(count, item_cost, body);
  }
  void poll() override { spend(2e3); }

 private:
  void spend(double cycles) {
    cycles_left_ -= cycles;
    if (cycles_left_ < 0) throw Error(ErrorKind::interrupted, "the run is too long");
  }

  double cycles_left_ = 2e6;
};

Tensor ones(DType dtype, Ints dims) {
  return Tensor::from_ints(dtype, std::move(dims), {dtype == DType::string ? 0 : 1});
}

Tensor argument_for(const Port& port) {
  Ints dims;
  for (const DeclaredSize& size : port.sizes.value_or(std::vector<DeclaredSize>(kOpenSize)))
    dims.push_back(size.value.value_or(kOpenSize));
  return ones(port.dtype.value_or(DType::f32), std::move(dims));
}

/// As a session does it: ahead of any call, or else for a call. Null if there can be no such call.
std::unique_ptr<Graph> import_graph(const Model& model) {
  const Signature signature(model.inputs(), {});
  if (auto ahead = import_ahead_of_calls(model, signature, {}, {})) return std::move(ahead.graph);
  std::deque<Tensor> tensors;
  std::vector<const Tensor*> arguments;
  for (const Port& port : signature.inputs()) {
    if (!port.is_tensor()) return nullptr;
    arguments.push_back(port.has_default ? nullptr : &tensors.emplace_back(argument_for(port)));
  }
  return import_for_call(model, signature, {}, {}, arguments).graph;
}

void apply_passes(Graph& graph, const std::vector<Pass>& passes) {
  DumpFolder no_dumps;
  std::vector<Timing> timings;
  run_passes(graph, passes, no_dumps, timings);
}

}  // namespace

void report_finding(std::string_view what) {
  fmt::print(stderr, "finding: {}\n", what);
  std::abort();
}

void allow_refusal(const std::function<void()>& body) {
  const auto limit = std::make_shared<MemoryLimit>(kMemory);
  const MemoryLimit::Scope scope(limit.get());
  try {
    body();
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::internal) report_finding(error.what());
  } catch (const braze::Error& error) {
    if (error.kind() == braze::ErrorKind::internal) report_finding(error.what());
  } catch (const MemoryLimitExceeded&) {
    return;
  }
}

void check_round_trip(const Graph& graph) {
  const std::string text = to_text(graph);
  std::string again;
  try {
    again = to_text(*parse_graph(text));
  } catch (const Error& error) {
    report_finding(fmt::format("the text cannot be read: {}\n{}", error.what(), text));
  }
  if (again != text) report_finding(fmt::format("the text changes:\n{}\n{}", text, again));
}

void run_briefly(const Graph& graph) {
  Bindings sizes;
  for (const auto& input : graph.body.parameters) {
    for (const std::string& symbol : input->defines) sizes.set(symbol, kOpenSize);
  }
  std::vector<Tensor> inputs;
  for (const auto& input : graph.body.parameters)
    inputs.push_back(ones(input->type().dtype, sizes.evaluate(input->type().shape)));
  BriefRun run;
  Interpreter(graph).run(inputs, run);
}

void exercise(const Model& model) {
  const std::unique_ptr<Graph> graph = import_graph(model);
  if (!graph) return;
  apply_passes(*graph, neutral_passes());
  check_round_trip(*graph);
  allow_refusal([&] { run_briefly(*graph); });
  apply_passes(*graph, restructuring_passes([](const Node&) { return false; }));
}

}  // namespace brz::fuzz
