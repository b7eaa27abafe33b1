// Lets a Python object run the ops that Braze lacks: braze/_tensorflow/host.py is one.
#pragma once

#include <nanobind/nanobind.h>

#include "toolchain/hosted_session.h"

namespace brz {

/// `reference` is a weak one, and must outlive the session. A strong one would hide a cycle from
/// Python's collector, where a graph's functions refer to the owner of its session.
braze::tools::HostProgram python_host(nanobind::handle reference);

}  // namespace brz
