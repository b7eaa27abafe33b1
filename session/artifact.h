// A compiled model (`.brz`), as docs/artifacts.md describes it. This needs no compiler.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "runtime/artifact/plan.h"
#include "runtime/artifact/weights.h"
#include "session/assumptions.h"

namespace brz {

/// What an artifact says of its model, apart from the graph. Its encoding only grows at the end.
struct ArtifactInterface {
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::map<std::string, int64_t> dims;  // sizes fixed when compiling, and so gone from the ports
  Assumptions assumptions;              // without fetches, which have become the outputs
  std::vector<Port> variables;
};

std::string encode_interface(const ArtifactInterface& interface);

class Artifact final : public Model {
 public:
  /// `subject` names it in errors. Throws if it is cut short, damaged or of a newer format.
  static std::unique_ptr<Artifact> open(std::string_view bytes, std::shared_ptr<const void> owner,
                                        const std::string& subject);
  Artifact(std::string_view bytes, const Container& sections, ArtifactInterface interface,
           std::shared_ptr<const void> owner, std::string subject);

  std::string_view bytes() const { return bytes_; }
  const std::string& subject() const { return subject_; }
  const std::map<std::string, int64_t>& fixed_dims() const { return interface_.dims; }
  const std::vector<StoredPlan>& plans() const { return plans_; }

  /// What its graph assumes, and that the sizes in `dims` have their values. Throws unless the
  /// artifact has those sizes, and the fetches are among its outputs.
  Assumptions assumptions(const std::map<std::string, int64_t>& dims,
                          const std::vector<std::string>& fetches) const;

  /// The target-neutral graph. Of the options, only the fetches apply.
  std::unique_ptr<Graph> import(const ImportOptions& options) const override;
  Executable load(const StoredPlan& plan, const std::vector<std::string>& fetches) const;

 private:
  FindConstant find_constant() const;

  std::string_view bytes_;
  std::string subject_;
  ArtifactInterface interface_;
  std::string_view graph_text_;
  Weights weights_;
  std::vector<StoredPlan> plans_;
};

}  // namespace brz
