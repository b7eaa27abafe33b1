// How `braze bench` prints its figures.
#pragma once

#include <string>
#include <string_view>

#include "inspect/inspect.h"

namespace brz::cli {

std::string duration_text(double seconds);

void print_row(std::string_view label, std::string_view value);

/// The slowest kernels, or all of them, and then the totals of each kind.
void print_profile(const braze::tools::Profile& profile, bool lists_all);

}  // namespace brz::cli
