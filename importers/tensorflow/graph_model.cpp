#include "importers/tensorflow/graph_model.h"

#include <algorithm>

#include "importers/common/ports.h"
#include "importers/tensorflow/host_calls.h"
#include "importers/tensorflow/interface.h"
#include "importers/tensorflow/reader.h"
#include "importers/tensorflow/scope.h"
#include "importers/tensorflow/values/tables.h"
#include "ir/checks/verifier.h"
#include "ir/model/host.h"

namespace brz::tf {
namespace {

void add_output(ImportState& state, const std::string& name, const Datum& result) {
  Graph& graph = state.graph;
  const Variable* variable = state.resources.find_variable(result);
  const bool comes_from_host = state.host != nullptr && (result.kind == Datum::Kind::foreign ||
                                                         result.kind == Datum::Kind::complex);
  if (comes_from_host) fetch_from_host(state, name, result);
  if (result.kind == Datum::Kind::nothing || comes_from_host) {
    add_structured_output(graph, name, Structure::absent(graph));
  } else if (result.as_tensor() || variable != nullptr) {
    graph.add_output(name,
                     variable != nullptr ? state.resources.read(*variable) : result.as_tensor());
  } else {
    fail_unsupported("'{}' is {}, and only tensors of real numbers or strings can be fetched", name,
                     describe(result.kind));
  }
}

class GraphModel : public Model {
 public:
  GraphModel(std::shared_ptr<const GraphDef> graph, std::shared_ptr<const void> owner,
             std::optional<std::filesystem::path> path, std::shared_ptr<const Host> host,
             std::vector<Port> inputs, std::vector<Port> outputs)
      : Model(std::move(inputs), std::move(outputs), variable_ports(*graph)),
        graph_(std::move(graph)),
        owner_(std::move(owner)),
        path_(std::move(path)),
        host_(std::move(host)) {}

  bool is_open() const override { return true; }
  std::shared_ptr<const Host> host() const override { return host_; }

  std::unique_ptr<Model> feeding(const std::vector<Port>& values) const override {
    std::vector<Port> ports = inputs();
    for (const Port& value : values) {
      const TensorName name(value.name);
      if (name.is_control || std::ranges::count(graph_->nodes, name.node, &NodeDef::name) == 0) {
        return nullptr;
      }
      ports.push_back(value);
    }
    return std::make_unique<GraphModel>(graph_, owner_, path_, host_, std::move(ports), outputs());
  }

  std::unique_ptr<Graph> import(const ImportOptions& options) const override {
    std::vector<std::string> fetches = options.fetches;
    for (size_t i = 0; options.fetches.empty() && i < outputs().size(); ++i) {
      fetches.push_back(outputs()[i].name);
    }
    if (fetches.empty()) {
      fail_invalid("the graph has no obvious outputs\n  name what to run, as with --fetch NAME");
    }
    std::vector<const Port*> fed;
    Names given;
    for (const Port& input : inputs()) {
      if (input.has_default && !options.overrides.contains(input.name)) continue;
      fed.push_back(&input);
      given.push_back(input.name);
    }
    Body body = body_of(*graph_, given, Names(fetches.begin(), fetches.end()));
    Library library(*graph_);
    const Survey survey = library.survey(body);
    const Host* host = host_ && host_->takes_ops() ? host_.get() : nullptr;
    if (host == nullptr)
      refuse_missing_ops(survey.missing,
                         host_ ? "with fallback on, TensorFlow would run those" : "");
    const Schedule schedule(std::move(body));

    Tables tables(*graph_, path_, std::bind_front(&GraphModel::import_initializer, this));
    auto graph = std::make_unique<Graph>();
    ImportState state{*graph,
                      library,
                      options,
                      owner_,
                      survey.has_devices,
                      Resources(*graph, survey.asks_whether_set, tables)};
    state.host = host;
    const Data results =
        Scope(state, schedule).run(add_inputs(*graph, schedule.body, fed, options));
    graph->origin = {};
    for (size_t i = 0; i < fetches.size(); ++i) add_output(state, fetches[i], results[i]);
    state.resources.add_outputs();
    graph->colocations.assign(state.colocations.begin(), state.colocations.end());
    verify(*graph);
    return graph;
  }

 private:
  /// Only what it tells the tables is kept.
  void import_initializer(const NodeDef& node, Tables& tables) const {
    const std::string effect = fmt::format("^{}", node.name);
    Body body = body_of(*graph_, {}, {effect});
    Library library(*graph_);
    const MissingOps missing = library.survey(body).missing;
    if (const auto inputs = missing.find("Placeholder"); inputs != missing.end())
      fail_unsupported("it needs the input '{}'", inputs->second.front());
    refuse_missing_ops(missing);
    Graph graph;
    const ImportOptions options;
    ImportState state{graph, library, options, owner_, false, Resources(graph, false, tables)};
    Scope(state, Schedule(std::move(body))).run({});
  }

  /// Those that the body does not read are left out.
  Data add_inputs(Graph& graph, const Body& body, const std::vector<const Port*>& fed,
                  const ImportOptions& options) const {
    std::vector<bool> is_read(body.tasks.size());
    for (const Edge result : body.results) is_read[result.task] = true;
    for (const Task& task : body.tasks) {
      for (const Edge input : task.inputs) is_read[input.task] = true;
    }
    InputTypes types(graph, inputs(), options);
    Data given(fed.size());
    for (size_t i = 0; i < fed.size(); ++i) {
      const Port& input = *fed[i];
      if (!is_read[i]) continue;
      if (!input.dtype) {
        fail_unsupported(
            "input '{}' holds no real numbers or strings\n  if it stands for a variable, export "
            "the graph with braze.export_tensorflow, or load it with braze.from_tensorflow",
            input.name);
      }
      given[i] = add_tensor_input(graph, input, types, options);
    }
    return given;
  }

  std::shared_ptr<const GraphDef> graph_;
  std::shared_ptr<const void> owner_;
  std::optional<std::filesystem::path> path_;
  std::shared_ptr<const Host> host_;
};

}  // namespace

bool looks_like_graph_def(std::string_view bytes) {
  // A node, the library or the versions. An ONNX model starts with its own version.
  if (bytes.empty() || (bytes[0] != '\x0a' && bytes[0] != '\x12' && bytes[0] != '\x22'))
    return false;
  size_t last = 1;
  while (last < bytes.size() && (bytes[last] & 0x80) != 0) ++last;
  const bool is_empty = last == 1 && bytes.size() > 2 && bytes[1] == 0;
  if (is_empty) return bytes[0] != '\x0a' && bytes[2] == '\x0a';
  return last + 1 < bytes.size() && bytes[last + 1] == (bytes[0] == '\x22' ? '\x08' : '\x0a');
}

std::unique_ptr<Model> open_model(FileBytes file, std::string_view subject,
                                  const std::optional<std::string>& path,
                                  std::shared_ptr<const Host> host) {
  const auto owner =
      std::make_shared<std::pair<FileBytes, JoinedTensors>>(std::move(file), JoinedTensors());
  const auto graph =
      std::make_shared<const GraphDef>(read_graph(owner->first.bytes, subject, owner->second));
  if (graph->nodes.empty()) fail_invalid("{} is a TensorFlow GraphDef with no nodes", subject);
  // Assets are read at an import, by when the working directory may be another.
  const auto place = path ? std::optional(std::filesystem::absolute(*path)) : std::nullopt;
  return std::make_unique<GraphModel>(graph, owner, place, std::move(host), input_ports(*graph),
                                      output_ports(*graph));
}

}  // namespace brz::tf
