// Compiles a model ahead of time, into an artifact.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "compiler/compiler.h"
#include "session/artifact.h"
#include "toolchain/tools.h"

namespace brz {

/// The graph of a model or an artifact, for the calls that are like the `examples`. Only those
/// that decide the graph are needed, and an error names the node that needs one.
SpecializedGraph import_for_examples(const Model& model, const braze::SessionOptions& options,
                                     std::span<const braze::NamedValue> examples);

class ArtifactWriter {
 public:
  /// `imported` is the model's graph under `options`, which must outlive this.
  ArtifactWriter(const Model& model, SpecializedGraph imported,
                 const braze::SessionOptions& options);

  /// Compiles for each of these names, and counts its kernels.
  std::vector<braze::tools::KernelCounts> add_targets(const std::vector<std::string>& targets);
  /// Compiles as a session on this machine would.
  void add_this_machine();

  /// The file, which is valid while the writer lives.
  Pieces finish();

 private:
  braze::tools::KernelCounts add_plan(const std::string& target, const CompileOptions& compiling,
                                      const std::filesystem::path& dump_dir);
  std::string neutral_text();

  const braze::SessionOptions& options_;
  std::unique_ptr<Graph> graph_;
  bool has_requests_ = false;
  bool has_groups_ = false;
  std::string interface_;
  std::vector<std::string> plans_;
  WeightsWriter weights_;
  ContainerWriter file_;
};

}  // namespace brz
