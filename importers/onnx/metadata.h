// What an ONNX model says of itself.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

namespace brz::onnx {

struct Metadata {
  std::string producer;
  std::string domain;
  std::string description;
  std::string graph_name;
  std::string graph_description;
  int64_t version = INT64_MAX;  // as ONNX Runtime shows a model without one
  std::map<std::string, std::string> properties;
};

/// Empty for bytes that are no ONNX model.
Metadata read_metadata(std::string_view model);

}  // namespace brz::onnx
