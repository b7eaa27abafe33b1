// Compiles an elementary function into a loop over arrays.
#pragma once

#include <memory>
#include <string_view>
#include <type_traits>
#include <vector>

#include "compiler/llvm/codegen.h"
#include "runtime/cpu/loaded_images.h"
#include "tests/math/functions.h"

namespace brz::testing {

template <class T>
constexpr kir::Scalar kScalarOf = std::is_same_v<T, float> ? kir::Scalar::f32 : kir::Scalar::f64;

/// An operand with one lane beside a wider one is read from the first position of each vector.
struct Variant {
  std::string_view target;
  int x_lanes;
  int y_lanes = x_lanes;
  bool optimize = true;
};

/// The host, and on x86 a target without fused multiply-add.
std::vector<std::string_view> runnable_targets();

CodegenResult compile(const MathFunction& function, kir::Scalar scalar, const Variant& variant);

class CompiledFunction {
 public:
  CompiledFunction(const MathFunction& function, kir::Scalar scalar, const Variant& variant);

  template <class T>
  std::vector<T> operator()(std::vector<T> x, std::vector<T> y = {}) const {
    const size_t count = x.size();
    x.resize(count + lanes_);
    y.resize(x.size());
    std::vector<T> results(x.size());
    run(x.data(), y.data(), results.data(), static_cast<int64_t>(count));
    results.resize(count);
    return results;
  }

 private:
  void run(const void* x, const void* y, void* results, int64_t count) const;

  int lanes_;
  std::unique_ptr<LoadedImages> code_;
};

}  // namespace brz::testing
