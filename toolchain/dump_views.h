// The views that tie the files of a dump together: a page for a browser, and a Graphviz file.
#pragma once

#include <functional>

#include "passes/dump_folder.h"
#include "runtime/executable.h"

namespace brz {

/// Writes `NNN-graph.dot` and `NNN-page.html` for the files of this compile, and makes `index.html`
/// a copy of that page. After a failure, the executable need not have a graph. This is the one
/// call from here up into inspect/, which defines it.
void write_dump_views(DumpFolder& dumps, const Executable& executable);

/// Calls `compile` and then writes the views. If it fails, the page shows how far it came.
Executable with_dump_views(DumpFolder& dumps, const std::function<Executable()>& compile);

}  // namespace brz
