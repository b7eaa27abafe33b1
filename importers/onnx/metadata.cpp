#include "importers/onnx/metadata.h"

#include "importers/common/protobuf.h"

namespace brz::onnx {

Metadata read_metadata(std::string_view model) {
  Metadata metadata;
  try {
    for_each_field(model, [&](const Field& field) {
      switch (field.number) {
        case 2: metadata.producer = field.bytes(); break;
        case 4: metadata.domain = field.bytes(); break;
        case 5: metadata.version = field.integer(); break;
        case 6: metadata.description = field.bytes(); break;
        case 7:
          metadata.graph_name = text_field(field.bytes(), 2);
          metadata.graph_description = text_field(field.bytes(), 10);
          break;
        case 14:
          metadata.properties[std::string(text_field(field.bytes(), 1))] =
              text_field(field.bytes(), 2);
          break;
        default: break;
      }
    });
  } catch (const protozero::exception&) {
    return {};
  }
  return metadata;
}

}  // namespace brz::onnx
