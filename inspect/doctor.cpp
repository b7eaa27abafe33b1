#include <array>

#include <unistd.h>

#include "compiler/target.h"
#include "inspect/inspect.h"
#include "runtime/cuda/driver.h"
#include "session/boundary.h"
#include "support/build_id.h"
#include "support/machine/available_threads.h"
#include "toolchain/cache_folder.h"

namespace braze::tools {
namespace {

/// A product, a map and a reduction. Its sums are of small whole numbers, so they are exact.
constexpr const char* kProbe = R"(bir 1
graph(%a: f32[n, 16], %b: f32[16, 16]) {
  %product = dot(%a, %b)
  %square = mul(%product, %product)
  %sums = reduce(%square, axes = [1], combine = add)
  return %sums
})";

Tensor small_numbers(int64_t rows, int64_t columns) {
  brz::Ints values(rows * columns);
  for (int64_t i = 0; i < std::ssize(values); ++i) values[i] = (i * i % 7) - 3;
  return TensorAccess::wrap(brz::Tensor::from_ints(brz::DType::f32, {rows, columns}, values));
}

brz::Tensor run_probe(const SessionOptions& options) {
  const std::vector<Tensor> results =
      Session::from_bytes(kProbe, options)
          .run({{"a", small_numbers(5, 16)}, {"b", small_numbers(16, 16)}});
  return TensorAccess::unwrap(results.front());
}

Finding probe(const std::string& device) {
  const std::string subject = device + " probe";
  try {
    const brz::Tensor expected = run_probe({.mode = Mode::interpret, .device = "cpu"});
    if (run_probe(
            {.fallback = false, .device = device, .strict_placement = true, .cache = false}) !=
        expected) {
      return {subject, "FAILED: the answer differs from the interpreter's", false};
    }
    return {subject, "compiled, ran and gave the right answer"};
  } catch (const Error& error) {
    return {subject, fmt::format("FAILED: {}", error.what()), false};
  }
}

/// The features of the CPU that the code generator cares about.
std::string notable_features(const brz::HostTarget& target) {
  constexpr std::array kNotable = {"sse4.2",   "avx",      "avx2",     "fma",  "f16c",    "avx512f",
                                   "avx512bw", "avx512dq", "avx512vl", "neon", "fullfp16"};
  std::vector<std::string> present;
  for (const char* feature : kNotable) {
    if (target.has_feature(feature)) present.emplace_back(feature);
  }
  return brz::join(present, " ");
}

std::string describe(const brz::cuda::GpuInfo& gpu) {
  return fmt::format("{}, compute capability {}, {} MiB", gpu.name,
                     brz::cuda::capability_text(gpu.capability), gpu.memory_bytes >> 20);
}

std::string describe_cache() {
  if (brz::build_id().empty()) return "off: Braze was linked without --build-id";
  const brz::CacheFolder folder;
  if (!folder.why_off().empty()) return "off: " + folder.why_off();
  const auto [entries, bytes] = folder.usage();
  return fmt::format("{}, {} entr{}, {:.1f} of {} MiB{}", folder.path().string(), entries,
                     entries == 1 ? "y" : "ies", static_cast<double>(bytes) / (1U << 20U),
                     folder.max_bytes() >> 20,
                     access(folder.path().c_str(), W_OK) == 0 ? "" : ", read-only");
}

}  // namespace

void examine_machine(const std::function<void(const Finding&)>& tell) {
  const brz::HostTarget host = brz::find_target("host");
  tell({"cpu", fmt::format("{}, {} threads", host.cpu, brz::available_threads())});
  tell({"cpu features", notable_features(host)});
  tell({"cpu target", fmt::format("{}, {} vector registers of {} bits", host.triple,
                                  host.vector_registers, 8 * host.vector_bytes)});
  tell(probe("cpu"));
  tell({"cache", describe_cache()});

  const auto driver = brz::cuda::Driver::shared();
  if (driver->version() != 0) {
    tell({"driver", "CUDA " + brz::cuda::version_text(driver->version())});
  }
  if (driver->gpus().empty()) tell({"gpus", "none: " + driver->why_unusable(0)});
  for (const brz::cuda::GpuInfo& gpu : driver->gpus_too_old()) tell({"too old", describe(gpu)});
  for (size_t i = 0; i < driver->gpus().size(); ++i) {
    const std::string device = fmt::format("cuda:{}", i);
    tell({device, describe(driver->gpus()[i])});
    tell(probe(device));
  }
}

}  // namespace braze::tools
