frit_add_layer(ops)
