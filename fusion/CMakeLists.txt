frit_add_layer(fusion)
