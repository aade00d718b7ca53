# libtorch_frit, for the LibTorch or the PyTorch that FRIT_TORCH_ROOT names. Torch's own CMake package is not
# used: in a CUDA build it insists on the CUDA toolkit, which nothing here needs.

set(version_header ${FRIT_TORCH_ROOT}/include/torch/csrc/api/include/torch/version.h)
if(EXISTS ${FRIT_TORCH_ROOT}/include/torch/headeronly/version.h)
  set(version_header ${FRIT_TORCH_ROOT}/include/torch/headeronly/version.h)
elseif(NOT EXISTS ${version_header})
  message(FATAL_ERROR "FRIT_TORCH_ROOT is ${FRIT_TORCH_ROOT}, which holds no headers of torch")
endif()
file(READ ${version_header} version_text)
string(REGEX MATCH "TORCH_VERSION_MAJOR ([0-9]+).*TORCH_VERSION_MINOR ([0-9]+)" _ "${version_text}")
set(torch_version ${CMAKE_MATCH_1}.${CMAKE_MATCH_2})
if(torch_version VERSION_LESS 2.10)
  message(FATAL_ERROR "torch_frit needs torch 2.10 or later, but ${FRIT_TORCH_ROOT} holds ${torch_version}")
endif()

add_library(frit_libtorch INTERFACE)
target_include_directories(frit_libtorch SYSTEM INTERFACE ${FRIT_TORCH_ROOT}/include
                                                          ${FRIT_TORCH_ROOT}/include/torch/csrc/api/include)
target_link_libraries(frit_libtorch INTERFACE ${FRIT_TORCH_ROOT}/lib/libtorch_cpu.so ${FRIT_TORCH_ROOT}/lib/libc10.so)

# The tables see no header of torch, which keeps them quick to compile and the same for every version.
add_library(frit_torch_ops OBJECT)
frit_add_folder(frit_torch_ops ops)
add_library(torch_frit SHARED)
add_library(frit::torch ALIAS torch_frit)
frit_add_folder(torch_frit backend)
foreach(target frit_torch_ops torch_frit)
  frit_set_options(${target})
  set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden
                                             VISIBILITY_INLINES_HIDDEN ON)
endforeach()
target_include_directories(torch_frit PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_include_directories(torch_frit SYSTEM PRIVATE ${FRIT_TORCH_ROOT}/include/kineto)
target_link_libraries(torch_frit PUBLIC frit frit_libtorch PRIVATE frit_torch_ops)
# Torch keeps pointers to its kernels until the process ends.
target_link_options(torch_frit PRIVATE LINKER:-z,nodelete LINKER:--no-undefined)

# The Python package, complete in the build folder, and as the component that a wheel holds.
set(package ${PROJECT_BINARY_DIR}/python/torch_frit)
file(GLOB modules CONFIGURE_DEPENDS torch_frit/*.py)
file(WRITE ${package}/built_for.txt "${torch_version}\n")
foreach(module ${modules})
  cmake_path(GET module FILENAME name)
  file(CREATE_LINK ${module} ${package}/${name} SYMBOLIC)
endforeach()
set_target_properties(torch_frit PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package})
if(SKBUILD)
  set_target_properties(torch_frit PROPERTIES INSTALL_RPATH $ORIGIN)
  install(TARGETS torch_frit LIBRARY DESTINATION torch_frit COMPONENT python)
  install(FILES $<TARGET_FILE:frit> RENAME $<TARGET_SONAME_FILE_NAME:frit> DESTINATION torch_frit COMPONENT python)
  install(FILES ${modules} ${package}/built_for.txt ${FRIT_NOTICES} DESTINATION torch_frit COMPONENT python)
endif()

# Apart from the rest, since it is tied to one torch: `cmake --install build --component torch`.
if(FRIT_INSTALL)
  set(apart COMPONENT torch EXCLUDE_FROM_ALL)
  set(cmake_folder ${CMAKE_INSTALL_LIBDIR}/cmake/frit-torch)
  set_target_properties(torch_frit PROPERTIES EXPORT_NAME torch INSTALL_RPATH "$ORIGIN;${FRIT_TORCH_ROOT}/lib")
  install(TARGETS torch_frit frit_libtorch EXPORT frit-torch-targets LIBRARY ${apart}
          INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
  install(DIRECTORY include/torch_frit TYPE INCLUDE ${apart})
  install(EXPORT frit-torch-targets NAMESPACE frit:: DESTINATION ${cmake_folder} ${apart})
  install(FILES frit-torch-config.cmake DESTINATION ${cmake_folder} ${apart})
endif()

if(FRIT_BUILD_PROGRAMS)
  frit_add_program(frit-torch-train SOURCES example/train.cpp LIBRARIES frit::torch)
  # Apart from the other programs, which need no torch.
  set_target_properties(frit-torch-train PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
endif()
