#include "toolchain/hosted_session.h"

#include <bit>

#include "importers/tensorflow/graph_model.h"
#include "importers/torch/aten_model.h"
#include "importers/torch/rules.h"
#include "session/boundary.h"
#include "session/session_access.h"

namespace braze::tools {
namespace {

class PublicHost final : public brz::Host {
 public:
  explicit PublicHost(HostProgram program) : program_(std::move(program)) {}

  bool takes_ops() const override { return program_.takes_ops; }
  Plan plan(const Request& request) const override { return program_.plan(request); }

  std::vector<brz::Tensor> call(int64_t function,
                                std::vector<brz::Tensor> operands) const override {
    std::vector<Tensor> given;
    given.reserve(operands.size());
    for (brz::Tensor& operand : operands) given.push_back(TensorAccess::wrap(std::move(operand)));
    std::vector<brz::Tensor> results;
    for (const Tensor& result : program_.call(function, std::move(given)))
      results.push_back(TensorAccess::unwrap(result));
    return results;
  }

 private:
  HostProgram program_;
};

}  // namespace

Session open_hosted(std::string graph_def, SessionOptions options, HostProgram host) {
  return SessionAccess::open(std::move(options), [&](const brz::OpenFile& /*open_file*/) {
    const brz::FileBytes file = brz::own_bytes(std::move(graph_def));
    std::unique_ptr<brz::Model> model = brz::tf::open_model(
        file, "the model", std::nullopt, std::make_shared<PublicHost>(std::move(host)));
    model->keep_source(file);
    return model;
  });
}

Tensor view_variable(const Session& session, std::string_view name) {
  return SessionAccess::view_variable(session, name);
}

std::vector<std::string> written_variables(const Session& session) {
  return SessionAccess::written_variables(session);
}

std::vector<std::string> aten_ops() { return brz::aten::supported_ops(); }

std::map<std::string, std::string> aten_refusals(std::string program) {
  return brz::with_public_errors(
      [&] { return brz::aten::find_refusals(brz::own_bytes(std::move(program))); });
}

Session open_aten(std::string program, SessionOptions options, OpenMpFunctions open_mp) {
  using OpenMp = brz::ThreadPool::OpenMp;
  const auto read = [&](const brz::OpenFile& /*open_file*/) {
    return brz::aten::open_model(brz::own_bytes(std::move(program)));
  };
  return SessionAccess::open(std::move(options), read,
                             {std::bit_cast<decltype(OpenMp::parallel)>(open_mp.first),
                              std::bit_cast<decltype(OpenMp::thread_number)>(open_mp.second)});
}

void run_partly_into(const Session& session, std::span<const Input> inputs,
                     std::span<const Tensor> variables, std::span<std::optional<Tensor>> outputs,
                     const RunOptions& options) {
  SessionAccess::run_partly_into(session, inputs, variables, outputs, options);
}

}  // namespace braze::tools
