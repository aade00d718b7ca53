frit_add_layer(streams)
