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
