#include "importers/text_model.h"

#include "importers/common/side_files.h"
#include "ir/model/graph_ports.h"
#include "ir/text/text.h"

namespace brz {
namespace {

class TextModel : public Model {
 public:
  TextModel(FileBytes file, Weights weights, const Graph& graph)
      : Model(input_ports(graph), output_ports(graph), variable_ports(graph)),
        file_(std::move(file)),
        weights_(std::move(weights)) {}

  std::unique_ptr<Graph> import(const ImportOptions& options) const override {
    return parse_graph(file_.bytes,
                       {.sizes = options.sizes,
                        .fetches = options.fetches,
                        .open_weights = [this](const std::string&) { return weights_; }});
  }

 private:
  FileBytes file_;
  Weights weights_;
};

}  // namespace

std::unique_ptr<Model> open_text_model(FileBytes file, const std::optional<std::string>& path,
                                       const OpenFile& open_file) {
  Weights weights;
  ParseOptions options;
  if (path) {
    options.open_weights = [&](const std::string& name) {
      FileBytes side = open_file(side_file(*path, name, "file of weights"));
      return weights = {side.bytes, std::move(side.owner)};
    };
  }
  const std::unique_ptr<Graph> graph = parse_graph(file.bytes, options);
  return std::make_unique<TextModel>(std::move(file), std::move(weights), *graph);
}

}  // namespace brz
