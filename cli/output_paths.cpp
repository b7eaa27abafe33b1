#include "cli/output_paths.h"

#include <algorithm>
#include <filesystem>

#include <fmt/core.h>
#include <strings.h>

#include "cli/failure.h"

namespace brz::cli {
namespace {

namespace fs = std::filesystem;

struct Output {
  std::string flag;
  std::string path;
};

std::vector<Output> outputs_of(const Arguments& arguments) {
  const std::string& path = arguments.output_file;
  if (arguments.command == Command::verify) {
    if (path.empty()) return {};
    return {{"-o", path + ".bir"}, {"-o", path + ".npz"}};
  }
  std::vector<Output> outputs = {{arguments.command == Command::compile ? "-o" : "--output", path},
                                 {"--save-variables", arguments.variables_file},
                                 {"--report", arguments.report_file},
                                 {"--trace", arguments.trace_file}};
  std::erase_if(outputs, [](const Output& output) { return output.path.empty(); });
  return outputs;
}

/// Writing to a pipe or a device destroys nothing, so those are never the same.
bool is_same_file(const std::string& a, const std::string& b) {
  std::error_code error;
  if (fs::exists(a, error)) return fs::is_regular_file(a, error) && fs::equivalent(a, b, error);
  const fs::path resolved = fs::weakly_canonical(fs::absolute(a), error);
  return !error && resolved == fs::weakly_canonical(fs::absolute(b), error);
}

/// Whether the command reads that file, under any name: as a part of the model, or as an input.
bool is_read(const std::string& path, const Arguments& arguments, bool counts_variables = true) {
  std::error_code error;
  if (!fs::is_regular_file(path, error)) return false;
  std::vector<std::string> files = braze::tools::files_of_model(arguments.model);
  for (const auto& [name, file] : arguments.input_files) files.push_back(file);
  std::ranges::copy(arguments.input_archives, std::back_inserter(files));
  if (counts_variables) std::ranges::copy(arguments.variable_archives, std::back_inserter(files));
  return std::ranges::any_of(files, [&](const auto& file) { return is_same_file(path, file); });
}

}  // namespace

bool is_npy_path(const std::string& path) {
  return strcasecmp(fs::path(path).extension().c_str(), ".npy") == 0;
}

std::string reproducer_stem(const Arguments& arguments) {
  if (!arguments.output_file.empty()) return arguments.output_file;
  // What is being verified may itself be a reproducer.
  std::string stem = "reproducer";
  for (int number = 2; is_read(stem + ".bir", arguments) || is_read(stem + ".npz", arguments);
       ++number)
    stem = fmt::format("reproducer{}", number);
  return stem;
}

void check_output_paths(const Arguments& arguments) {
  if (is_npy_path(arguments.variables_file))
    fail("--save-variables writes an archive, so name the file .npz and not .npy");
  const std::vector<Output> outputs = outputs_of(arguments);
  for (size_t i = 0; i < outputs.size(); ++i) {
    const auto& [flag, path] = outputs[i];
    if (is_read(path, arguments, /*counts_variables=*/flag != "--save-variables"))
      fail("{} would replace '{}', which the command reads", flag, path);
    for (size_t earlier = 0; earlier < i; ++earlier) {
      if (is_same_file(path, outputs[earlier].path))
        fail("{} and {} both name '{}'", outputs[earlier].flag, flag, path);
    }
  }
}

}  // namespace brz::cli
