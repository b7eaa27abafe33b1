#include "importers/text_model.h"

#include "importers/graph_ports.h"
#include "ir/text.h"

namespace brz {
namespace {

class TextModel : public Model {
 public:
  TextModel(FileBytes file, const Graph& graph)
      : Model(input_ports(graph), output_ports(graph), variable_ports(graph)),
        file_(std::move(file)) {}

  std::unique_ptr<Graph> import(const ImportOptions& options) const override {
    return parse_graph(file_.bytes, {.sizes = options.sizes, .fetches = options.fetches});
  }

 private:
  FileBytes file_;
};

}  // namespace

std::unique_ptr<Model> open_text_model(FileBytes file) {
  const std::unique_ptr<Graph> graph = parse_graph(file.bytes);
  return std::make_unique<TextModel>(std::move(file), *graph);
}

}  // namespace brz
