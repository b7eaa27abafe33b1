#include "inspect/page/page.h"

#include <nlohmann/json.hpp>
#include <zlib.h>

#include "inspect/page/palette.h"
#include "ir/analysis/queries.h"
#include "ir/text/names.h"
#include "support/files/file_bytes.h"

namespace brz {
namespace {

using Json = nlohmann::json;

constexpr std::string_view kViewer =
#include "viewer.inc"
    ;
constexpr std::string_view kPlaceOfData = "{{dump}}";

std::string deflated(std::string_view text) {
  uLongf size = compressBound(text.size());
  std::string bytes(size, '\0');
  if (compress(reinterpret_cast<Bytef*>(bytes.data()), &size,
               reinterpret_cast<const Bytef*>(text.data()), text.size()) != Z_OK) {
    throw std::bad_alloc();
  }
  bytes.resize(size);
  return bytes;
}

/// Without padding, which browsers do not need.
std::string base64(std::string_view bytes) {
  constexpr std::string_view kDigits =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string text;
  uint32_t bits = 0;
  uint32_t count = 0;
  for (const unsigned char byte : bytes) {
    bits = (bits << 8U) | byte;
    for (count += 8; count >= 6; count -= 6) text += kDigits[(bits >> (count - 6)) & 63U];
  }
  if (count > 0) text += kDigits[(bits << (6 - count)) & 63U];
  return text;
}

Json json_of(const TextLine::Mention& value) {
  return Json::array({value.name, value.type, printable(value.port), value.device});
}

Json json_of(const std::string& name) { return printable(name); }

template <class Item>
Json json_of(const std::vector<Item>& items) {
  Json list = Json::array();
  for (const Item& item : items) list.push_back(json_of(item));
  return list;
}

/// Each line of a graph's text beside what it says, so that compression finds the repeats.
/// `readLines` in web/bir.js gives the fields their names.
std::string described_lines(std::string_view text, const std::vector<TextLine>& lines) {
  Json list = Json::array();
  for (const TextLine& line : lines) {
    const std::string_view printed = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(printed.size() + 1, text.size()));
    list.push_back({printed, line.op, json_of(line.results), json_of(line.operands),
                    json_of(line.parameters), line.opens_region, line.attributes, line.device,
                    printable(line.notes), json_of(line.sources), printable(line.because),
                    line.runs_once});
  }
  return list.dump(-1, ' ', false, Json::error_handler_t::replace);
}

/// For each cluster and fusion, in the order of the text: its function, or null.
Json functions_of(const Executable& executable) {
  Json functions = Json::array();
  const auto add = [&](const auto& image) {
    functions.push_back({{"name", image.name}, {"failure", image.failure}});
  };
  for_each_node(executable.graph->body, [&](const Node& node) {
    if (executable.entries.contains(&node)) {
      add(executable.entries.at(&node).image);
    } else if (executable.calls.contains(&node)) {
      const int kernel = executable.calls.at(&node).kernel;
      if (node.origin.device.is_gpu()) {
        add(executable.device_kernels[kernel]);
      } else {
        add(executable.kernels[kernel]);
      }
    } else if (node.op == Op::cluster || node.op == Op::fusion) {
      functions.push_back(nullptr);
    }
  });
  return functions;
}

}  // namespace

std::string make_page(const DumpFolder& dumps, const Executable& executable,
                      const std::vector<std::string>& earlier_pages) {
  // Each text is compressed alone, so that the page unpacks only what it shows.
  Json texts = Json::array();
  for (const std::filesystem::path& file : dumps.files()) {
    std::string text(map_file(file).bytes);
    if (dumps.lines().contains(file)) text = described_lines(text, dumps.lines().at(file));
    texts.push_back({{"name", file.filename().string()}, {"packed", base64(deflated(text))}});
  }
  const Json dump = {{"files", std::move(texts)},
                     {"functions", executable.compiled ? functions_of(executable) : Json()},
                     {"failure", executable.failure},
                     {"earlierPages", earlier_pages},
                     {"cpuColour", kCpuColour},
                     {"gpuColours", kGpuColours}};
  const size_t place = kViewer.find(kPlaceOfData);
  std::string page(kViewer.substr(0, place));
  // A failure may quote a node's name. Without a `<`, nothing can end the script that holds it.
  for (const char letter : dump.dump(-1, ' ', false, Json::error_handler_t::replace)) {
    if (letter == '<') {
      page += "\\u003c";
    } else {
      page += letter;
    }
  }
  return page += kViewer.substr(place + kPlaceOfData.size());
}

bool is_dump_page(std::string_view contents) {
  return contents.starts_with("<!doctype html>\n<!-- A dump of Braze. -->");
}

}  // namespace brz
