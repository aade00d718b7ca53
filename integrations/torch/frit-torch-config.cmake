include(CMakeFindDependencyMacro)
find_dependency(frit HINTS ${CMAKE_CURRENT_LIST_DIR}/../frit)
include(${CMAKE_CURRENT_LIST_DIR}/frit-torch-targets.cmake)
