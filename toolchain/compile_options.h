// What a session's options mean to the compiler.
#pragma once

#include <string>

#include "compiler/compiler.h"
#include "session/session_options.h"

namespace brz {

/// For this machine's CPU and no GPU. Warnings are logged; `options` must outlive the result.
CompileOptions compile_options(const braze::SessionOptions& options);

/// The option, or else `BRAZE_DUMP_DIR`; empty for no dumps.
std::filesystem::path dump_path(const braze::SessionOptions& options);

/// Adds this machine's GPUs, which opens the driver.
void add_present_gpus(CompileOptions& options);
/// Settles `auto` as the CPU, and adds the GPUs only if the options or a node of `graph` ask for
/// one.
void aim_at_this_machine(CompileOptions& options, const Graph& graph);

/// Throws unless `target` names a CPU, or a GPU as `sm_80` does.
void check_target(const std::string& target);
/// Aims at a machine that need not be this one. It has as many GPUs as `graph` names.
void set_target(CompileOptions& options, const std::string& target, const Graph& graph);

}  // namespace brz
