braze_layer(formulas USES braze_ir)
