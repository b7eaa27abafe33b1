#include "importers/read_model.h"
#include "session/boundary.h"
#include "session/session_access.h"
#include "toolchain/artifact_writer.h"

namespace braze::tools {
namespace {

/// TensorFlow's assets are read only at an import, which is tried if it has worked with the files.
bool has_external_data(const brz::Model& model, const brz::SpecializedGraph& imported) {
  try {
    const auto alone = brz::read_model({model.source(), nullptr});
    if (imported && model.is_open()) alone->import({.fetches = imported.assumptions.fetches});
    return false;
  } catch (const brz::Error&) {
    return true;
  }
}

}  // namespace

void save_session(const Session& session,
                  const std::function<void(std::span<const std::string_view>)>& take) {
  brz::with_public_errors([&] {
    const SessionAccess::Source source = SessionAccess::source_of(session);
    const brz::Model& model = source.model;
    if (const auto* artifact = dynamic_cast<const brz::Artifact*>(&model)) {
      take(brz::Pieces{artifact->bytes()});
      return;
    }
    SessionOptions options = source.options;
    options.cache = options.cache.value_or(false);
    // The session has given these warnings already.
    options.log = [](LogLevel, std::string_view) {};
    const brz::Signature signature(model.inputs(), options.dims);
    brz::SpecializedGraph imported =
        import_ahead_of_calls(model, signature, options.dims, options.fetches);
    const bool depends_on_calls = !imported || source.graphs > 1 ||
                                  (model.is_open() && options.fetches.empty()) ||
                                  !model.variables().empty();
    if (depends_on_calls && !has_external_data(model, imported)) {
      take(brz::Pieces{model.source()});
      return;
    }
    if (!imported) {
      brz::fail_unsupported(
          "the session cannot be saved: its graph depends on the calls, and its weights are in "
          "other files\n  pass the model's path, or compile it with example inputs");
    }
    brz::ArtifactWriter writer(model, std::move(imported), options);
    if (options.mode != Mode::interpret) writer.add_this_machine();
    take(writer.finish());
  });
}

}  // namespace braze::tools
