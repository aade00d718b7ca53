frit_add_layer(runtime)
frit_add_folder(frit_runtime inspection)
frit_add_folder(frit_runtime graphs)
frit_add_folder(frit_runtime distributed)
