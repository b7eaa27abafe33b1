#include "session/state.h"

#include "session/boundary.h"

namespace braze {

State::State(std::unique_ptr<Impl> impl) : impl_(std::move(impl)) {}

State::State(const State& other)
    : impl_(brz::with_public_errors([&] {
        const brz::MemoryLimit::Scope scope(other.impl_->memory_limit());
        return std::make_unique<Impl>(*other.impl_);
      })) {}

State& State::operator=(const State& other) { return *this = State(other); }
State::State(State&& other) noexcept = default;
State& State::operator=(State&& other) noexcept = default;
State::~State() = default;

bool State::carries(std::string_view output) const { return impl_->carries(output); }

std::map<std::string, Tensor> State::values(const std::vector<std::string>& inputs) const {
  return brz::with_public_errors([&] {
    const brz::MemoryLimit::Scope scope(impl_->memory_limit());
    std::map<std::string, Tensor> values;
    for (auto& [name, value] : impl_->values(inputs))
      values.emplace(name, TensorAccess::wrap(std::move(value)));
    return values;
  });
}

}  // namespace braze
