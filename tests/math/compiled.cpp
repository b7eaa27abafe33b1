#include "tests/math/compiled.h"

#include <algorithm>
#include <array>

#include "compiler/llvm/codegen_queue.h"
#include "support/error.h"

namespace brz::testing {

using kir::Scalar;

std::vector<std::string_view> runnable_targets() {
  if (find_target("host").is_x86()) return {"host", "x86-64-v2"};
  return {"host"};
}

CodegenResult compile(const MathFunction& function, Scalar scalar, const Variant& variant) {
  kir::Builder builder({Scalar::ptr, Scalar::ptr, Scalar::ptr, Scalar::i64});
  const int lanes = std::max(variant.x_lanes, variant.y_lanes);
  builder.for_loop(builder.index(0), builder.argument(3), lanes, {},
                   [&](kir::Value position, const kir::Values&) {
                     const auto address = [&](size_t argument) {
                       return offset(builder.argument(argument), position, bit_width(scalar) / 8);
                     };
                     const kir::Value x = builder.load({scalar, variant.x_lanes}, address(0));
                     const kir::Value y = builder.load({scalar, variant.y_lanes}, address(1));
                     builder.store(address(2), function.build(x, y));
                     return kir::Values();
                   });
  CodegenQueue queue(find_target(variant.target), 1);
  queue.submit({"elementary", builder.finish(builder.integer(Scalar::i32, 0)), variant.optimize});
  return std::move(queue.finish().front());
}

CompiledFunction::CompiledFunction(const MathFunction& function, Scalar scalar,
                                   const Variant& variant)
    : lanes_(std::max(variant.x_lanes, variant.y_lanes)) {
  const HostImage image = compile(function, scalar, variant).image;
  if (!image.failure.empty()) fail_internal("{}", image.failure);
  code_ = std::make_unique<LoadedImages>(std::array{&image});
  if (!code_->failure().empty()) fail_internal("{}", code_->failure());
}

void CompiledFunction::run(const void* x, const void* y, void* results, int64_t count) const {
  using Loop = int32_t (*)(const void*, const void*, void*, int64_t);
  reinterpret_cast<Loop>(code_->function(0))(x, y, results, count);
}

}  // namespace brz::testing
