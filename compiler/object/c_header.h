// The C header that goes with an object file.
#pragma once

#include <string>

#include "compiler/object/driver.h"
#include "compiler/object/object.h"

namespace brz {

/// What the functions' names start with: `name`, made into a C identifier.
std::string c_prefix(const std::string& name);

std::string write_c_header(const ObjectPlan& plan, const ObjectOptions& options);

}  // namespace brz
