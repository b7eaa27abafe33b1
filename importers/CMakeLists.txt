braze_layer(importers USES braze_ir PRIVATE braze_interpreter protozero)
