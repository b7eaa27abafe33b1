#include "cli/arguments.h"

#include <algorithm>
#include <charconv>

#include <CLI/CLI.hpp>
#include <fmt/format.h>
#include <unistd.h>

#include "braze/braze.h"
#include "cli/output_paths.h"

namespace brz::cli {
namespace {

constexpr int64_t kConstantBytesOnTerminal = 256;

using Handler = std::function<void(const std::string&)>;

/// An option with one value, which may be repeated. `handle` gets each value.
CLI::Option* add_value(CLI::App& command, const std::string& flag, const std::string& form,
                       const std::string& help, const Handler& handle) {
  return command.add_option(flag, CLI::callback_t(), help)
      ->type_name(form)
      ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll)
      ->each(handle);
}

template <class Number>
Number parse_number(std::string_view text) {
  Number number{};
  const char* const end = text.data() + text.size();
  const auto result = std::from_chars(text.data(), end, number);
  if (result.ec != std::errc() || result.ptr != end || !(number >= 0)) {
    throw CLI::ValidationError(fmt::format("expected a {}number of at least 0, not '{}'",
                                           std::is_integral_v<Number> ? "whole " : "", text));
  }
  return number;
}

/// Splits `NAME=VALUE` at `equals`.
std::pair<std::string, std::string> split(const std::string& text, size_t equals,
                                          std::string_view form) {
  if (equals == std::string::npos || equals == 0 || equals + 1 == text.size()) {
    throw CLI::ValidationError(fmt::format("expected {}, not '{}'", form, text));
  }
  return {text.substr(0, equals), text.substr(equals + 1)};
}

/// A name and a path may both hold `=`, so this is the first one that a file's path follows.
size_t find_path_separator(const std::string& text) {
  for (size_t at = text.find('='); at != std::string::npos; at = text.find('=', at + 1)) {
    if (access(text.c_str() + at + 1, F_OK) == 0) return at;
  }
  return text.find('=');
}

void add_model_options(CLI::App& command, Arguments& arguments) {
  braze::SessionOptions& session = arguments.session;
  command
      .add_option("MODEL", arguments.model,
                  "An ONNX file, a TensorFlow GraphDef, text IR, or an artifact")
      ->required()
      ->type_name("");
  add_value(command, "--input", "NAME=FILE", "One input, from a .npy or ONNX tensor .pb file",
            [&](const std::string& text) {
              arguments.input_files.push_back(split(text, find_path_separator(text), "NAME=FILE"));
            });
  add_value(command, "--inputs", "FILE.npz", "Inputs by name, from a NumPy archive",
            [&](const std::string& path) { arguments.input_archives.push_back(path); });
  add_value(command, "--dim", "NAME=N", "Fix a symbolic size", [&](const std::string& text) {
    const auto [name, value] = split(text, text.rfind('='), "NAME=N");
    session.dims[name] = parse_number<int64_t>(value);
  });
  add_value(command, "--fetch", "NAME",
            "A named value to compute in place of the outputs; repeatable",
            [&](const std::string& name) {
              if (std::ranges::count(session.fetches, name) == 0) session.fetches.push_back(name);
            });
  add_value(command, "--dump-dir", "DIR", "Write the graph after each pass, and generated code",
            [&](const std::string& path) { session.dump_dir = path; });
  command.add_flag("--map-weights", session.map_weights,
                   "Read weights in place, from files that will not change");
}

void add_placement_options(CLI::App& command, braze::SessionOptions& session) {
  add_value(command, "--device", "auto|cpu|cuda[:N]", "The home of nodes that request none",
            [&](const std::string& name) { session.device = name; });
  command.add_flag("--strict-placement", session.strict_placement,
                   "Fail if a request for a device cannot be met");
}

void add_compiler_options(CLI::App& command, braze::SessionOptions& session) {
  command.add_flag_callback(
      "--no-fallback", [&] { session.fallback = false; },
      "Fail if a kernel cannot be compiled, loaded or launched");
  command.add_flag("--allow-tf32", session.allow_tf32,
                   "Let f32 products on a GPU round to tf32, for its tensor cores");
  add_value(command, "--threads", "N", "The default is all that the process may use",
            [&](const std::string& text) { session.threads = parse_number<int>(text); });
  command.add_flag_callback(
      "--no-cache", [&] { session.cache = false; }, "Neither read nor write the compile cache");
  add_value(command, "--inject-fault", "STAGE[:K]",
            "Fail every kernel, or the K-th, at compile, llvm or load",
            [&](const std::string& text) { session.inject_fault = text; });
}

void add_variables_option(CLI::App& command, Arguments& arguments) {
  add_value(command, "--variables", "FILE.npz", "Values for the model's variables",
            [&](const std::string& path) { arguments.variable_archives.push_back(path); });
}

void add_execution_options(CLI::App& command, Arguments& arguments) {
  braze::SessionOptions& session = arguments.session;
  command.add_flag("--random-inputs", arguments.random_inputs, "Make up the inputs not given");
  add_value(command, "--output", "FILE.npz", "Save the results under their names, or one as .npy",
            [&](const std::string& path) { arguments.output_file = path; });
  add_variables_option(command, arguments);
  add_value(command, "--save-variables", "FILE.npz", "Save the variables after the run",
            [&](const std::string& path) { arguments.variables_file = path; });
  add_value(command, "--report", "FILE.json", "Save what ran compiled, and what interpreted",
            [&](const std::string& path) { arguments.report_file = path; });
  add_value(command, "--mode", "jit|interpret|tiered",
            "Compile first (the default), never, or while the interpreter answers",
            [&](const std::string& name) { session.mode = braze::tools::parse_mode(name); });
  add_placement_options(command, session);
  add_compiler_options(command, session);
  add_value(command, "--memory-limit", "BYTES", "Fail if the model's tensors would take more",
            [&](const std::string& text) { session.memory_limit = parse_number<int64_t>(text); });
  command.add_flag("--check-numerics", session.check_numerics,
                   "Fail at the first node that makes a NaN or an infinity");
  add_value(
      command, "--timeout", "SECONDS", "End a longer run; a compile gets at least 5 s",
      [&](const std::string& text) { arguments.timeout_seconds = parse_number<double>(text); });
}

CLI::App& add_command(CLI::App& app, Command which, const std::string& name,
                      const std::string& help, Arguments& arguments) {
  CLI::App& command = *app.add_subcommand(name, help);
  command.callback([which, &arguments] { arguments.command = which; });
  add_model_options(command, arguments);
  return command;
}

void add_run(CLI::App& app, Arguments& arguments) {
  CLI::App& run =
      add_command(app, Command::run, "run", "Run a model and print its outputs", arguments);
  add_execution_options(run, arguments);
  run.footer(
      "Examples:\n"
      "  braze run model.onnx --input image=cat.npy --output scores.npz\n"
      "  braze run model.onnx --random-inputs --dim batch=4 --no-fallback --report ran.json");
}

void add_compile(CLI::App& app, Arguments& arguments) {
  CLI::App& compile =
      add_command(app, Command::compile, "compile", "Compile a model ahead of time", arguments);
  add_value(compile, "--target", "T",
            "host, x86-64-v2 to -v4, aarch64, or sm_75 and up; repeatable",
            [&](const std::string& name) {
              braze::tools::check_target(name);
              if (std::ranges::count(arguments.targets, name) == 0)
                arguments.targets.push_back(name);
            });
  add_placement_options(compile, arguments.session);
  add_compiler_options(compile, arguments.session);
  add_value(compile, "-o", "FILE", "Where to write; without it, only check and dump",
            [&](const std::string& path) {
              if (path.empty()) throw CLI::ValidationError("expected the name of a file");
              arguments.output_file = path;
            });
  add_value(compile, "--emit", "artifact|object", "An object file comes with a C header",
            [&](const std::string& kind) {
              if (kind != "artifact" && kind != "object")
                throw CLI::ValidationError("expected artifact or object, not '" + kind + "'");
              arguments.emit_object = kind == "object";
            });
  compile.footer(
      "The target need not be this machine. With several, each dumps to a folder of its own.\n\n"
      "Examples:\n"
      "  braze compile model.onnx -o model.brz --target x86-64-v3 --target sm_80\n"
      "  braze compile model.onnx --target sm_80 --dump-dir ptx");
}

void add_opt(CLI::App& app, Arguments& arguments) {
  CLI::App& opt =
      add_command(app, Command::opt, "opt", "Print a model as text IR, after passes", arguments);
  braze::tools::TextOptions& text = arguments.text;
  add_value(opt, "--passes", "A,B,C", "Passes to run, or none; the default is the neutral ones",
            [&](const std::string& name) {
              if (!text.passes) text.passes.emplace();
              if (name != "none") text.passes->push_back(name);
            })
      ->delimiter(',');
  add_value(opt, "--target", "T", "Place and lower for this target, as compile does",
            [&](const std::string& name) {
              if (text.target) throw CLI::ValidationError("opt prints the graph of one target");
              braze::tools::check_target(name);
              text.target = name;
            });
  add_placement_options(opt, arguments.session);
  if (isatty(STDOUT_FILENO) != 0) text.max_constant_bytes = kConstantBytesOnTerminal;
  add_value(opt, "--max-constant-bytes", "N", "Leave out larger constants, as on a terminal",
            [&](const std::string& n) { text.max_constant_bytes = parse_number<int64_t>(n); });
  opt.footer(
      "Examples:\n"
      "  braze opt model.onnx --dim batch=1 > model.bir\n"
      "  braze opt model.onnx --target sm_80\n"
      "  braze opt model.onnx --passes none --max-constant-bytes 64 | less");
}

void add_bench(CLI::App& app, Arguments& arguments) {
  CLI::App& bench = add_command(app, Command::bench, "bench",
                                "Measure a model's compile time, latency and memory", arguments);
  add_execution_options(bench, arguments);
  add_value(bench, "--seconds", "SECONDS", "How long to measure; the default is 2",
            [&](const std::string& text) { arguments.bench_seconds = parse_number<double>(text); });
  bench.add_flag("--profile", arguments.profiles, "Also time each kernel, and list the slowest");
  bench.add_flag("--all", arguments.question.lists_kernels, "List every kernel in the profile");
  add_value(bench, "--trace", "FILE.json", "Save the kernels' times for Perfetto",
            [&](const std::string& path) { arguments.trace_file = path; });
  bench.footer(
      "Inputs that are not given are random.\n\n"
      "Examples:\n"
      "  braze bench model.onnx --dim batch=1 --dim length=128 --threads 2\n"
      "  braze bench model.onnx --profile --trace trace.json");
}

void add_explain(CLI::App& app, Arguments& arguments) {
  CLI::App& explain = add_command(app, Command::explain, "explain",
                                  "Tell where a model's nodes run, and why", arguments);
  braze::tools::Question& question = arguments.question;
  add_value(explain, "--node", "NAME", "Tell of this node, in place of the summary; repeatable",
            [&](const std::string& name) { question.nodes.push_back(name); });
  explain.add_flag("--all", question.lists_kernels, "List every cluster, kernel and transfer");
  add_value(explain, "--target", "T", "For this target, as compile does, and not this machine",
            [&](const std::string& name) {
              braze::tools::check_target(name);
              question.target = name;
            });
  add_placement_options(explain, arguments.session);
  add_compiler_options(explain, arguments.session);
  explain.footer(
      "Examples:\n"
      "  braze explain model.onnx --dim batch=1\n"
      "  braze explain graph.pb --target sm_80 --node tower_1/conv");
}

void add_verify(CLI::App& app, Arguments& arguments) {
  CLI::App& verify = add_command(app, Command::verify, "verify",
                                 "Find the first pass or kernel that changes a result", arguments);
  verify.add_flag("--random-inputs", arguments.random_inputs,
                  "Make up the inputs not given; the default");
  add_variables_option(verify, arguments);
  add_value(verify, "--tolerance", "X", "Allowed error, as a share of a tensor's largest; 0.001",
            [&](const std::string& text) { arguments.tolerance = parse_number<double>(text); });
  add_value(verify, "-o", "STEM", "Write the reproducer to STEM.bir and STEM.npz",
            [&](const std::string& stem) { arguments.output_file = stem; });
  add_placement_options(verify, arguments.session);
  add_compiler_options(verify, arguments.session);
  verify.footer(
      "Example:\n"
      "  braze verify model.onnx --inputs wrong.npz -o bug");
}

void add_doctor(CLI::App& app, Arguments& arguments) {
  app.add_subcommand("doctor", "Describe the CPU and the GPUs, and run a probe on each")
      ->callback([&arguments] { arguments.command = Command::doctor; })
      ->footer("Example:\n  braze doctor");
}

std::string flag_hint(const CLI::App& command, const std::string& word) {
  if (!word.starts_with('-')) return "";
  std::vector<std::string> flags;
  for (const CLI::Option* option : command.get_options()) {
    for (const std::string& name : option->get_lnames()) flags.push_back("--" + name);
  }
  return braze::tools::spelling_hint(word.substr(0, word.find('=')), {flags.begin(), flags.end()});
}

/// The parser's own messages do not say which word it stumbled over first.
std::string usage_message(const CLI::App& app, const CLI::ParseError& error) {
  const std::vector<std::string> strays = app.remaining(true);
  if (const std::vector<CLI::App*> chosen = app.get_subcommands(); !chosen.empty()) {
    if (strays.empty()) return error.what();
    return fmt::format("unexpected argument '{}'{}", strays[0], flag_hint(*chosen[0], strays[0]));
  }
  std::vector<std::string_view> commands;
  for (const CLI::App* command : app.get_subcommands({}))
    commands.emplace_back(command->get_name());
  const std::string fault = strays.empty()
                                ? "no command given"
                                : fmt::format("'{}' is not a command{}", strays[0],
                                              braze::tools::spelling_hint(strays[0], commands));
  return fmt::format("{}\n  the commands are {}", fault, fmt::join(commands, ", "));
}

ExitStatus refuse(const CLI::App& app, std::string_view message) {
  const std::vector<CLI::App*> chosen = app.get_subcommands();
  fmt::print(stderr, "error: {}\n  see braze {}--help\n", message,
             chosen.empty() ? "" : chosen.front()->get_name() + " ");
  return kBadUsage;
}

}  // namespace

std::variant<Arguments, ExitStatus> parse_arguments(int count, const char* const* words) {
  Arguments arguments;
  CLI::App app("Braze compiles a model's graph to machine code and runs it.", "braze");
  app.set_version_flag("--version", fmt::format("braze {}", braze::version()));
  app.require_subcommand(1);
  app.get_formatter()->column_width(32);
  app.get_formatter()->label("SUBCOMMAND", "COMMAND");
  app.group("Commands");
  add_run(app, arguments);
  add_compile(app, arguments);
  add_opt(app, arguments);
  add_explain(app, arguments);
  add_bench(app, arguments);
  add_verify(app, arguments);
  add_doctor(app, arguments);
  app.footer(
      "Example:\n"
      "  braze run model.onnx --random-inputs\n\n"
      "Exit status: 0; 1 for a bad model, bad input or failed run; 2 for bad usage.");
  try {
    app.parse(count, words);
    braze::tools::check_options(arguments.session);
    if (arguments.emit_object && arguments.targets.size() > 1)
      throw CLI::ValidationError("an object file has one target");
    if ((arguments.profiles || !arguments.trace_file.empty()) &&
        arguments.session.mode == braze::Mode::interpret)
      throw CLI::ValidationError(
          "a profile is of compiled kernels, and --mode interpret makes none");
    if (arguments.text.passes) braze::tools::check_passes(*arguments.text.passes);
    check_output_paths(arguments);
  } catch (const CLI::Success& request) {
    app.exit(request);
    return kSuccess;
  } catch (const CLI::ParseError& error) {
    return refuse(app, usage_message(app, error));
  } catch (const braze::Error& error) {
    return refuse(app, error.what());
  }
  return arguments;
}

}  // namespace brz::cli
