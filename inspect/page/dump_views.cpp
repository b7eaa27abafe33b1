#include "toolchain/dump_views.h"

#include "inspect/page/graphviz.h"
#include "inspect/page/page.h"
#include "support/files/file_bytes.h"
#include "support/files/file_writing.h"

namespace brz {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kPageName = "page.html";

/// The file names of the pages of earlier compiles.
std::vector<std::string> pages_in(const fs::path& folder) {
  std::vector<std::string> names;
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, ignored)) {
    const std::string name = entry.path().filename();
    const size_t digits = name.find_first_not_of("0123456789");
    if (digits > 0 && name.ends_with(kPageName) && name.size() == digits + 1 + kPageName.size())
      names.push_back(name);
  }
  return names;
}

bool is_someone_elses(const fs::path& index) {
  std::error_code ignored;
  return fs::exists(index, ignored) &&
         !(fs::is_regular_file(index, ignored) && is_dump_page(map_file(index).bytes));
}

}  // namespace

void write_dump_views(DumpFolder& dumps, const Executable& executable) {
  if (dumps.files().empty()) return;
  const fs::path folder = dumps.files().front().parent_path();
  const std::string page = make_page(dumps, executable, pages_in(folder));
  if (executable.graph) dumps.write("graph.dot", to_graphviz(executable));
  dumps.write(kPageName, page);
  const fs::path index = folder / "index.html";
  const std::string_view contents = page;
  if (!is_someone_elses(index)) write_file(index, {&contents, 1});
}

}  // namespace brz
