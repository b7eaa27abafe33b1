#include "api/inspect/page/page.h"

#include <nlohmann/json.hpp>
#include <zlib.h>

#include "api/inspect/page/palette.h"
#include "importers/file_bytes.h"
#include "ir/analysis.h"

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

std::string make_page(const std::vector<std::filesystem::path>& files, const Executable& executable,
                      const std::vector<std::string>& earlier_pages) {
  // Each text is compressed alone, so that the page unpacks only what it shows.
  Json texts = Json::array();
  for (const std::filesystem::path& file : files) {
    texts.push_back(
        {{"name", file.filename().string()}, {"packed", base64(deflated(map_file(file).bytes))}});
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
