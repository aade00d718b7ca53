add_test(NAME rocm COMMAND frit-tests --device rocm ${extent} "[device]")
set_tests_properties(rocm PROPERTIES SKIP_RETURN_CODE 77)

if(NOT TARGET frit_rocm_headers OR NOT TARGET frit_cuda_headers)
  message(STATUS "Not building the stand-in for HIP, which needs the headers of HIP and CUDA")
  return()
endif()

# It takes the name of AMD's library, so it has a folder of its own and is never installed.
set(stand_in_folder ${PROJECT_BINARY_DIR}/hip-stand-in)
set(machine device.cpp driver.cpp launches.cpp memory.cpp)
list(TRANSFORM machine PREPEND ../cuda/simulator/)
add_library(frit-hip-stand-in SHARED ${machine})
frit_add_folder(frit-hip-stand-in stand_in)
frit_set_options(frit-hip-stand-in)
frit_ask_llvm(shared_llvm --link-shared --libfiles)
target_include_directories(frit-hip-stand-in SYSTEM PRIVATE ${llvm_include})
target_link_libraries(frit-hip-stand-in PRIVATE frit_rocm_headers frit_cuda_headers fmt::fmt ${shared_llvm})
target_link_options(frit-hip-stand-in PRIVATE LINKER:--no-undefined
                    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/stand_in/exports.map)
set_target_properties(frit-hip-stand-in PROPERTIES OUTPUT_NAME amdhip64 SOVERSION 7
                                                   LIBRARY_OUTPUT_DIRECTORY ${stand_in_folder})
add_dependencies(frit-tests frit-hip-stand-in)

function(frit_add_rocm_test name target_id)
  add_test(NAME ${name} COMMAND frit-tests --device rocm ${ARGN})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "FRIT_HIP_TARGET=${target_id};FRIT_CPU_DEVICES=4"
                       ENVIRONMENT_MODIFICATION LD_LIBRARY_PATH=path_list_prepend:${stand_in_folder})
endfunction()

# Each kernel is compiled twice, which is too slow for all of the device tests unless under --full.
set(sample --thin 23 "[stand-in],[workloads]~[large],[op_matrix],[rails]")
if(FRIT_FULL_TESTS)
  set(sample "[stand-in],[device]~[large]")
endif()
if(FRIT_BUILD_PROGRAMS)
  frit_add_folder(frit-tests .)
  frit_add_rocm_test(rocm-wave64 gfx942:sramecc+:xnack- ${sample})
  frit_add_rocm_test(rocm-wave32 gfx1100 ${sample})
  frit_add_rocm_test(distributed-rocm-stand-in gfx1100 "[moves],[collectives],[one-process]")
endif()

frit_ask_llvm(llvm_programs --bindir)
find_package(Python3 3.11 COMPONENTS Interpreter)
if(FRIT_BUILD_PROGRAMS AND Python3_FOUND AND EXISTS ${llvm_programs}/ld.lld)
  frit_add_program(frit-link-code-object SOURCES checks/link.cpp ../../devices/codegen/code_object.cpp LIBRARIES fmt::fmt)
  set_target_properties(frit-link-code-object PROPERTIES OUTPUT_NAME link RUNTIME_OUTPUT_DIRECTORY ${stand_in_folder})
  add_test(NAME rocm-checks COMMAND Python3::Interpreter -B -m unittest --verbose test_checks
           WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/checks)
  set_tests_properties(rocm-checks PROPERTIES ENVIRONMENT "FRIT_LLVM=${llvm_programs};FRIT_STAND_IN=${stand_in_folder}")
endif()
