// The commands. Each prints its results, or throws.
#pragma once

#include "cli/arguments.h"

namespace brz::cli {

void run(const Arguments& arguments);
void compile(const Arguments& arguments);
void compile_object(const Arguments& arguments);
void opt(const Arguments& arguments);
void explain(const Arguments& arguments);
void verify(const Arguments& arguments);
void bench(const Arguments& arguments);
void doctor();

}  // namespace brz::cli
