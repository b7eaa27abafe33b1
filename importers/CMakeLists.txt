braze_layer(importers USES braze_formulas PRIVATE braze_interpreter protozero
  nlohmann_json::nlohmann_json)
