#include "runtime/artifact/plan.h"

#include "runtime/cpu/features.h"

namespace brz {

std::string encode_plan(const PlanHeader& header, const Executable& executable,
                        const StoreConstant& store) {
  Encoder out;
  out.integer(header.version);
  out.text(header.target);
  out.text(header.architecture);
  out.texts(header.features);
  out.flag(header.is_for_gpus);
  out.integers(header.capabilities);
  out.integer(header.home_gpu);
  out.flag(header.has_requests);
  out.texts(header.warnings);
  encode_executable(executable, store, out);
  return out.take();
}

StoredPlan::StoredPlan(std::string_view bytes) : rest_(bytes) {
  header_.version = rest_.integer();
  header_.target = rest_.text();
  if (header_.version != kPlanVersion) return;
  header_.architecture = rest_.text();
  header_.features = rest_.texts();
  header_.is_for_gpus = rest_.flag();
  header_.capabilities = rest_.integers();
  header_.home_gpu = rest_.integer();
  header_.has_requests = rest_.flag();
  header_.warnings = rest_.texts();
}

std::optional<std::string> StoredPlan::obstacle() const {
  if (header_.version != kPlanVersion) return "is from another release of Braze";
  if (header_.architecture != kArchitecture) {
    return fmt::format("needs an {} CPU", header_.architecture);
  }
  std::vector<std::string> missing = header_.features;
  std::erase_if(missing, cpu_has);
  if (missing.empty()) return std::nullopt;
  return fmt::format("needs a CPU with {}", join(missing, " "));
}

Executable StoredPlan::decode(const FindConstant& find) const {
  Decoder in = rest_;
  return decode_executable(in, find);
}

}  // namespace brz
