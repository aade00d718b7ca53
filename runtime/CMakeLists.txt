frit_add_layer(runtime)
