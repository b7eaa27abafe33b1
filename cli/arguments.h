// The command line, parsed.
#pragma once

#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "braze/session.h"
#include "inspect/inspect.h"

namespace brz::cli {

enum ExitStatus { kSuccess = 0, kFailure = 1, kBadUsage = 2 };

enum class Command { run, compile, opt, explain, bench, verify, doctor };

struct Arguments {
  Command command = Command::run;
  std::string model;
  braze::SessionOptions session;

  std::vector<std::pair<std::string, std::string>> input_files;  // names and paths
  std::vector<std::string> input_archives;
  bool random_inputs = false;
  std::vector<std::string> variable_archives;

  std::string output_file;
  std::string report_file;
  std::string variables_file;
  std::optional<double> timeout_seconds;

  std::vector<std::string> targets;
  bool emit_object = false;
  braze::tools::TextOptions text;
  double bench_seconds = 2;
  bool profiles = false;
  std::string trace_file;
  braze::tools::Question question;
  double tolerance = 1e-3;
};

/// Gives an exit status where there is nothing more to do: it has printed help or an error.
std::variant<Arguments, ExitStatus> parse_arguments(int count, const char* const* words);

}  // namespace brz::cli
