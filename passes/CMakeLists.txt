braze_layer(passes USES braze_formulas PRIVATE braze_interpreter)
