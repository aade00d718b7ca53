frit_add_layer(support)
target_link_libraries(frit_support PUBLIC spdlog::spdlog TBB::tbb ${CMAKE_DL_LIBS})
