frit_add_layer(devices)
frit_add_folder(frit_devices codegen)
frit_add_folder(frit_devices cpu)
target_link_libraries(frit_devices PRIVATE frit_llvm TBB::tbb)
