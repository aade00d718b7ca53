add_test(NAME xpu COMMAND frit-tests --device xpu ${extent} "[device]")
set_tests_properties(xpu PROPERTIES SKIP_RETURN_CODE 77)

set(FRIT_XPU_RUNTIME "" CACHE PATH "Where tools/dev installs Level Zero's loader and the OpenCL runtime for the CPU")
find_package(OpenCL QUIET)
if(NOT TARGET frit_xpu_headers OR NOT OpenCL_FOUND OR NOT CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  message(STATUS "Not building the Level Zero test driver, which needs x86-64 and the headers of Level Zero and OpenCL")
  return()
endif()

# The driver has a folder of its own, and is never installed.
set(driver_folder ${PROJECT_BINARY_DIR}/xpu-driver)
add_library(frit-xpu-driver MODULE)
frit_add_folder(frit-xpu-driver driver)
frit_set_options(frit-xpu-driver)
target_compile_options(frit-xpu-driver PRIVATE -O0)
target_compile_definitions(frit-xpu-driver PRIVATE CL_TARGET_OPENCL_VERSION=210)
target_link_libraries(frit-xpu-driver PRIVATE frit_xpu_headers OpenCL::OpenCL fmt::fmt)
set_target_properties(frit-xpu-driver PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${driver_folder})
add_dependencies(frit-tests frit-xpu-driver)

# Runs a command on the test driver, or exits with 77 if the runtime is missing.
set(FRIT_ON_XPU ${driver_folder}/run CACHE INTERNAL "")
configure_file(run.in run.partial @ONLY)
file(GENERATE OUTPUT ${FRIT_ON_XPU} INPUT ${CMAKE_CURRENT_BINARY_DIR}/run.partial
     FILE_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)

function(frit_add_xpu_test name)
  add_test(NAME ${name} COMMAND ${FRIT_ON_XPU} ${ARGN} WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77)
endfunction()

frit_add_folder(frit-tests .)
frit_add_xpu_test(xpu-simulated $<TARGET_FILE:frit-tests> --device xpu "[device]~[large]~[op_matrix]~[random]")
# A kernel takes a quarter of a second to compile, so even --full keeps to the usual sample.
if(NOT FRIT_FULL_TESTS)
  set(thin --thin 9)
endif()
frit_add_xpu_test(xpu-simulated-matrices $<TARGET_FILE:frit-tests> --device xpu ${thin} "[op_matrix],[random]")
frit_add_xpu_test(xpu-back-end $<TARGET_FILE:frit-tests> --device xpu ${extent} "[test-driver]")

find_package(Python3 3.11 COMPONENTS Interpreter)
if(Python3_FOUND AND FRIT_BUILD_PROGRAMS)
  frit_add_xpu_test(xpu-programs ${Python3_EXECUTABLE} -B -m unittest --verbose test_programs)
  set_tests_properties(xpu-programs PROPERTIES ENVIRONMENT FRIT_BIN=$<TARGET_FILE_DIR:frit-cli>
                                               SKIP_REGULAR_EXPRESSION "OK \\(skipped=")
endif()

frit_ask_llvm(llvm_programs --bindir)
find_program(FRIT_LLC llc HINTS ${llvm_programs} NO_DEFAULT_PATH)
find_library(FRIT_XPU_LOADER ze_loader)
if(FRIT_LLC AND FRIT_XPU_LOADER)
  set(increment ${driver_folder}/increment.spv)
  add_custom_command(OUTPUT ${increment} DEPENDS checks/increment.ll
                     COMMAND ${FRIT_LLC} -O0 -filetype=obj ${CMAKE_CURRENT_SOURCE_DIR}/checks/increment.ll -o ${increment})
  add_executable(frit-xpu-driver-tests checks/strictness_test.cpp ${increment})
  frit_set_options(frit-xpu-driver-tests)
  target_compile_options(frit-xpu-driver-tests PRIVATE -O0)
  target_link_libraries(frit-xpu-driver-tests PRIVATE frit_xpu_headers ${FRIT_XPU_LOADER} Catch2::Catch2WithMain fmt::fmt)
  set_target_properties(frit-xpu-driver-tests PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${driver_folder})
  frit_add_xpu_test(xpu-driver-checks $<TARGET_FILE:frit-xpu-driver-tests>)
endif()
