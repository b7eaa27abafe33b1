braze_layer(ir USES braze_support)
