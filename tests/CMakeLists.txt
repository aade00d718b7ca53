find_package(Catch2 2 REQUIRED)
find_package(nlohmann_json REQUIRED)

# Internals that tests call. They are second copies beside libfrit's, so they share no state with it.
add_library(frit_internals STATIC ../support/crew.cpp ../support/settings.cpp)
frit_set_options(frit_internals)
target_link_libraries(frit_internals PRIVATE frit_testing frit_fusion fmt::fmt)

add_executable(frit-tests)
foreach(folder harness support ir planner devices fusion streams runtime runtime/graphs ops)
  frit_add_folder(frit-tests ${folder})
endforeach()
frit_set_options(frit-tests)
# Tests spend their time in libfrit, and optimising them would double the build.
target_compile_options(frit-tests PRIVATE -O0)
target_link_libraries(frit-tests PRIVATE frit frit_internals Catch2::Catch2 fmt::fmt nlohmann_json::nlohmann_json
                                         TBB::tbb)

if(FRIT_FULL_TESTS)
  set(extent --full)
endif()
add_test(NAME cpu COMMAND frit-tests --device cpu ${extent})
# Narrower vector units get other lane counts and register tiles, and emulate instructions.
set(isa_tests "[op_matrix],[semantics],[accuracy],[random],[fusion]~[large]")
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  add_test(NAME cpu-avx2 COMMAND frit-tests --device cpu ${isa_tests})
  set_tests_properties(cpu-avx2 PROPERTIES ENVIRONMENT FRIT_CPU_ISA=avx2)
  add_subdirectory(arm)
endif()
add_test(NAME cuda COMMAND frit-tests --device cuda ${extent} "[device]")
set_tests_properties(cuda PROPERTIES SKIP_RETURN_CODE 77)
add_subdirectory(cuda)
add_subdirectory(xpu)
add_subdirectory(rocm)
add_subdirectory(distributed)

if(TARGET frit_cuda_headers AND EXISTS ${FRIT_CUDA_INCLUDE}/nvtx3/nvToolsExt.h)
  add_library(frit-nvtx-tool MODULE support/nvtx_tool/tool.cpp)
  frit_set_options(frit-nvtx-tool)
  target_link_libraries(frit-nvtx-tool PRIVATE frit_cuda_headers)
  add_dependencies(frit-tests frit-nvtx-tool)
  set_property(SOURCE runtime/profiler_test.cpp PROPERTY COMPILE_DEFINITIONS FRIT_NVTX_TOOL="../lib/libfrit-nvtx-tool.so")
endif()
