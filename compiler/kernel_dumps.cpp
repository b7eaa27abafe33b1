#include "compiler/kernel_dumps.h"

#include <set>

#include "ir/analysis/queries.h"
#include "ir/text/names.h"

namespace brz {

void KernelDumps::note(CodegenJob& job) {
  if (!folder_.enabled()) return;
  job.keep_listings = true;
  jobs_.push_back({job.name, job.gpu.has_value(), kir::to_text(job.function)});
}

void KernelDumps::write_loop_ir(const Executable& executable) {
  if (!folder_.enabled()) return;
  for_each_node(executable.graph->body, [&](const Node& node) {
    const auto entry = executable.entries.find(&node);
    const bool is_entry = entry != executable.entries.end();
    if (!is_entry && !executable.calls.contains(&node)) return;
    const std::vector<std::string> sources = sources_in(node);
    if (sources.empty()) return;
    std::set<std::string> names = {is_entry ? entry->second.image.name
                                            : kernel_name(executable, node)};
    if (!is_entry) {
      for (const KernelCall& special : executable.calls.at(&node).special_cases)
        names.insert(executable.kernels[special.kernel].name);
      for (const DeviceVariant& variant : executable.calls.at(&node).variants) {
        for (const DeviceLaunch& launch : variant.launches)
          names.insert(executable.device_kernels[launch.kernel].name);
      }
    }
    for (const std::string& name : names) uses_[name].push_back(join(sources, ", ", quote));
  });
  for (Job& job : jobs_) write(job, ".kir", "#", std::exchange(job.loop_ir, {}));
}

void KernelDumps::write_listings(size_t job, const CodegenResult& result) {
  if (!folder_.enabled()) return;
  const Job& noted = jobs_[job];
  write(noted, ".ll", ";", result.llvm_ir);
  write(noted, noted.is_for_gpu ? ".ptx" : ".s", !noted.is_for_gpu && host_.is_x86() ? "#" : "//",
        result.assembly);
}

void KernelDumps::write(const Job& job, std::string_view extension, std::string_view comment,
                        std::string_view code) {
  if (code.empty()) return;
  std::string text;
  for (const std::string& use : uses_[job.name]) {
    text += comment;
    text += " from(";
    // ptxas takes only ASCII, even in a comment.
    for (const unsigned char letter : use) {
      text += job.is_for_gpu && letter > '~' ? fmt::format("\\x{:02x}", letter)
                                             : std::string(1, static_cast<char>(letter));
    }
    text += ")\n";
  }
  folder_.write(job.name + std::string(extension), text += code);
}

}  // namespace brz
