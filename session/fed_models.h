// A model, and the models that follow from it when calls feed its inner values.
#pragma once

#include <list>
#include <memory>
#include <mutex>
#include <span>

#include "session/program_cache.h"

namespace brz {

/// A model that takes one set of inputs, and the programs that were built for it.
struct FedModel {
  FedModel(std::unique_ptr<const Model> source, const std::map<std::string, int64_t>& dims)
      : model(std::move(source)), signature(model->inputs(), dims) {}

  const std::unique_ptr<const Model> model;
  const Signature signature;
  ProgramCache programs;
};

/// The given values that are no inputs of the model, in order of their names. An open model can
/// take them: see `Model::feeding`.
std::vector<Port> inner_values(const Signature& signature, std::span<const braze::Input> given);
std::vector<Port> inner_values(const Signature& signature,
                               std::span<const braze::NamedValue> given);

/// The model, with those of the examples that are its inner values as inputs.
std::unique_ptr<Model> with_fed_values(std::unique_ptr<Model> model,
                                       std::span<const braze::NamedValue> examples);

/// For any number of threads.
class FedModels {
 public:
  /// Keeps a reference to `dims`.
  FedModels(std::unique_ptr<const Model> model, const std::map<std::string, int64_t>& dims)
      : dims_(dims), main_(std::move(model), dims), is_open_(main_.model->is_open()) {}

  FedModel& main() { return main_; }
  /// The model that takes the given values. If none does, the main one, whose signature will then
  /// report the unknown input.
  template <class Given>
  FedModel& serving(std::span<const Given> given) {
    return is_open_ ? feeding(inner_values(main_.signature, given)) : main_;
  }

  /// The model that served the latest call.
  FedModel& latest();
  std::vector<std::shared_ptr<const Program>> all_programs();

 private:
  FedModel& feeding(const std::vector<Port>& values);

  const std::map<std::string, int64_t>& dims_;
  FedModel main_;
  const bool is_open_;
  std::mutex mutex_;
  std::list<FedModel> others_;
  FedModel* latest_ = &main_;
};

}  // namespace brz
