braze_layer(ir USES fmt::fmt)
