frit_add_folder(frit-tests .)

set(in_one_process "[moves],[collectives],[one-process]")
set(two_nccl_ranks ${CMAKE_CURRENT_SOURCE_DIR}/two-nccl-ranks $<TARGET_FILE:frit-tests>)

# frit_add_distributed_test(name COMMAND...) runs with four CPU devices.
function(frit_add_distributed_test name)
  add_test(NAME ${name} COMMAND ${ARGN})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT FRIT_CPU_DEVICES=4 SKIP_RETURN_CODE 77)
endfunction()

frit_add_distributed_test(distributed frit-tests --device cpu ${extent} ${in_one_process})
frit_add_distributed_test(distributed-cuda frit-tests --device cuda ${extent} ${in_one_process})
frit_add_distributed_test(nccl ${two_nccl_ranks})

if(TARGET frit-nccl-simulator)
  frit_add_distributed_test(distributed-cuda-simulated frit-tests --device cuda ${in_one_process})
  frit_add_distributed_test(nccl-simulated ${two_nccl_ranks})
  set(simulator_folder $<TARGET_FILE_DIR:frit-nccl-simulator>)
  set_tests_properties(distributed-cuda-simulated nccl-simulated PROPERTIES
                       ENVIRONMENT_MODIFICATION LD_LIBRARY_PATH=path_list_prepend:${simulator_folder})
endif()

frit_add_distributed_test(distributed-xpu frit-tests --device xpu ${extent} ${in_one_process})
if(TARGET frit-xpu-driver)
  # With the simulated CUDA driver too, if there is one, for moves between the two.
  frit_add_distributed_test(distributed-xpu-simulated ${FRIT_ON_XPU} $<TARGET_FILE:frit-tests> --device xpu ${in_one_process})
  if(simulator_folder)
    set_tests_properties(distributed-xpu-simulated PROPERTIES
                         ENVIRONMENT_MODIFICATION LD_LIBRARY_PATH=path_list_prepend:${simulator_folder})
  endif()
  set(on_xpu ${FRIT_ON_XPU})
endif()

if(TARGET frit_cuda_headers)
  add_library(frit-nccl-interface OBJECT host/nccl_interface.cpp)
  frit_set_options(frit-nccl-interface)
  target_link_libraries(frit-nccl-interface PRIVATE frit_cuda_headers)
endif()

set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI QUIET COMPONENTS CXX)
find_package(Python3 3.11 QUIET COMPONENTS Interpreter)
if(NOT (MPI_FOUND AND EXISTS "${MPI_CXX_HEADER_DIR}/openmpi" AND Python3_FOUND AND FRIT_BUILD_PROGRAMS))
  message(STATUS "Not testing several processes, which needs Open MPI, Python 3.11 and the programs")
  return()
endif()

# Not in bin/, since it is the one program that needs MPI to start.
frit_add_program(frit-mpi-host SOURCES host/main.cpp LIBRARIES MPI::MPI_CXX)
target_compile_options(frit-mpi-host PRIVATE -O0)
set_target_properties(frit-mpi-host PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

foreach(name processes namespaces)
  add_test(NAME mpi-${name} COMMAND Python3::Interpreter -B -m unittest --verbose test_${name}
           WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(mpi-${name} PROPERTIES SKIP_REGULAR_EXPRESSION "OK \\(skipped="
                       ENVIRONMENT "FRIT_BIN=$<TARGET_FILE_DIR:frit-tests>;FRIT_SIMULATOR=${simulator_folder};FRIT_ON_XPU=${on_xpu}")
endforeach()
