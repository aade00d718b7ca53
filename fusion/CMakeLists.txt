frit_add_layer(fusion)
frit_add_folder(frit_fusion rewrite)
frit_add_folder(frit_fusion lower)
