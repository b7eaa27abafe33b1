#include "cli/execution.h"

#include <set>

#include "cli/failure.h"
#include "cli/files/npy.h"
#include "cli/files/npz.h"
#include "cli/inputs.h"
#include "cli/output_paths.h"
#include "cli/values.h"
#include "cli/watchdog.h"

namespace brz::cli {
namespace {

std::vector<NamedTensor> archive_members(const std::vector<braze::Port>& outputs,
                                         const std::vector<braze::Value>& results) {
  std::vector<NamedTensor> members;
  std::set<std::string> saved_outputs;
  std::set<std::string> member_names;
  for (size_t i = 0; i < results.size(); ++i) {
    if (!saved_outputs.insert(outputs[i].name).second) continue;  // a model may list one twice
    for (NamedTensor& member : named_tensors(outputs[i].name, results[i])) {
      if (!member_names.insert(member.name).second) {
        fail("two outputs would be saved as '{}'\n  choose one with --fetch", member.name);
      }
      members.push_back(std::move(member));
    }
  }
  return members;
}

void require_one_result(size_t count, const std::string& path) {
  if (count == 1) return;
  fail(
      "'{}' can hold one array, but there are {} results\n"
      "  name the file .npz, or choose one tensor with --fetch",
      path, count);
}

/// Refuses a .npy file for several outputs at the start, so that a long run is not made in vain.
void check_result_count(const std::vector<braze::Port>& outputs, const std::string& path) {
  std::set<std::string> tensors;
  for (const braze::Port& port : outputs) {
    if (port.dtype && !port.is_sequence && !port.is_optional) tensors.insert(port.name);
  }
  if (is_npy_path(path) && tensors.size() > 1) require_one_result(tensors.size(), path);
}

std::string format_results(const std::vector<NamedTensor>& members, const std::string& path) {
  if (!is_npy_path(path)) return format_npz(members);
  require_one_result(members.size(), path);
  NpyFile file = format_npy(members.front().value);
  file.header.append(static_cast<const char*>(file.elements.data()), file.elements.byte_count());
  return std::move(file.header);
}

}  // namespace

braze::Session open_session(const Arguments& arguments) {
  const std::vector<NamedTensor> variables = read_variables(arguments);
  const Watchdog watchdog(arguments, Watchdog::Step::loading);
  braze::Session session(arguments.model, arguments.session);
  check_result_count(session.outputs(), arguments.output_file);
  session.set_variables(as_feed(variables));
  return session;
}

braze::RunOptions run_options(const Arguments& arguments) {
  braze::RunOptions options;
  if (arguments.timeout_seconds) options.timeout.emplace(*arguments.timeout_seconds);
  return options;
}

std::vector<braze::Value> run_with_watchdog(const braze::Session& session,
                                            std::span<const braze::NamedValue> feed,
                                            const Arguments& arguments) {
  const Watchdog watchdog(arguments, Watchdog::Step::running);
  return session.run_values(feed, run_options(arguments));
}

void save_results(const braze::Session& session, const std::vector<braze::Value>& results,
                  const Arguments& arguments) {
  if (!arguments.output_file.empty()) {
    braze::tools::write_file(
        arguments.output_file,
        format_results(archive_members(session.outputs(), results), arguments.output_file));
  }
  if (!arguments.variables_file.empty()) {
    std::vector<NamedTensor> members;
    for (const auto& [name, value] : session.get_variables()) members.push_back({name, value});
    braze::tools::write_file(arguments.variables_file, format_npz(members));
  }
  if (!arguments.report_file.empty()) {
    braze::tools::write_file(arguments.report_file, to_json(session.report()) + "\n");
  }
}

}  // namespace brz::cli
