braze_layer(passes USES braze_ir PRIVATE braze_interpreter)
