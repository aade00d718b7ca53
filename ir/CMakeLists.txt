frit_add_layer(ir)
