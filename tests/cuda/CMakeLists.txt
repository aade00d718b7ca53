frit_add_folder(frit-tests .)
target_link_libraries(frit-tests PRIVATE ${CMAKE_DL_LIBS})

find_program(FRIT_PTXAS ptxas HINTS ${FRIT_CUDA_INCLUDE}/../bin)
if(NOT TARGET frit_cuda_headers OR NOT FRIT_PTXAS)
  message(STATUS "Not building the simulated CUDA driver, which needs CUDA's headers and ptxas")
  return()
endif()

# These take the names of NVIDIA's libraries, so they have a folder of their own and are never installed.
set(simulator_folder ${PROJECT_BINARY_DIR}/cuda-simulator)
function(frit_add_simulated target name version folder)
  add_library(${target} SHARED)
  frit_add_folder(${target} ${folder})
  frit_set_options(${target})
  target_compile_options(${target} PRIVATE -fno-semantic-interposition)
  target_link_libraries(${target} PRIVATE frit_cuda_headers fmt::fmt)
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name} SOVERSION ${version}
                                             LIBRARY_OUTPUT_DIRECTORY ${simulator_folder})
endfunction()

frit_add_simulated(frit-cuda-simulator cuda 1 simulator)
target_sources(frit-cuda-simulator PRIVATE ${PROJECT_SOURCE_DIR}/ir/bits.cpp)
set_property(SOURCE simulator/assembler.cpp PROPERTY COMPILE_DEFINITIONS FRIT_DEFAULT_PTXAS="${FRIT_PTXAS}"
             FRIT_DEFAULT_PTX_CACHE="${simulator_folder}/ptx")
frit_add_simulated(frit-blas-simulator cublasLt 13 simulator/blas)
target_link_libraries(frit-blas-simulator PRIVATE frit-cuda-simulator)
file(MAKE_DIRECTORY ${simulator_folder})
file(CREATE_LINK libcublasLt.so.13 ${simulator_folder}/libcublasLt.so.12 SYMBOLIC)
frit_add_simulated(frit-nccl-simulator nccl 2 simulator/nccl)
target_link_libraries(frit-nccl-simulator PRIVATE frit-cuda-simulator)
add_dependencies(frit-tests frit-blas-simulator frit-nccl-simulator)

add_test(NAME cuda-simulated COMMAND frit-tests --device cuda "[device]~[large],[simulator]")
set_tests_properties(cuda-simulated PROPERTIES
                     ENVIRONMENT_MODIFICATION LD_LIBRARY_PATH=path_list_prepend:${simulator_folder})

add_executable(frit-simulator-tests simulator/checks/strictness_test.cpp)
frit_set_options(frit-simulator-tests)
target_compile_options(frit-simulator-tests PRIVATE -O0)
target_link_libraries(frit-simulator-tests PRIVATE frit-cuda-simulator frit_cuda_headers Catch2::Catch2WithMain fmt::fmt)
set_target_properties(frit-simulator-tests PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${simulator_folder})
add_test(NAME cuda-simulator-checks COMMAND frit-simulator-tests)
