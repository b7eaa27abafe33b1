// The files that a command writes.
#pragma once

#include <string>

#include "cli/arguments.h"

namespace brz::cli {

/// Whether the name asks for one array, and not for an archive.
bool is_npy_path(const std::string& path);

/// The start of the names of the two files that `verify` writes.
std::string reproducer_stem(const Arguments& arguments);

/// Throws if the command would write over a file that it reads, or write one file twice. The one
/// exception is that `--save-variables` may update a file of `--variables`.
void check_output_paths(const Arguments& arguments);

}  // namespace brz::cli
