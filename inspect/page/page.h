// One HTML file that holds the texts of a dump, and the viewer for them in `web/`.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "passes/dump_folder.h"
#include "runtime/executable.h"

namespace brz {

/// The last `.bir` of the dump is the graph of the executable, if that was compiled. The page
/// links to `earlier_pages`, which lie beside it.
std::string make_page(const DumpFolder& dumps, const Executable& executable,
                      const std::vector<std::string>& earlier_pages);

bool is_dump_page(std::string_view contents);

}  // namespace brz
