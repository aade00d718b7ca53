cmake_minimum_required(VERSION 3.25)

file(STRINGS include/frit/version.h version REGEX "^#define FRIT_VERSION_")
list(TRANSFORM version REPLACE ".* " "")
list(JOIN version . version)
project(frit VERSION ${version} DESCRIPTION "A lazy-fusion tensor runtime" LANGUAGES C CXX)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS include/frit/version.h)

option(FRIT_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(FRIT_BUILD_PROGRAMS "Build the tools, benchmarks and examples" ${PROJECT_IS_TOP_LEVEL})
option(FRIT_INSTALL "Add Frit to what is installed" ${PROJECT_IS_TOP_LEVEL})
option(FRIT_FULL_TESTS "Have CTest run the big matrices whole" OFF)
option(FRIT_WARNINGS_AS_ERRORS "Fail the build on a compiler warning" OFF)
set(FRIT_TORCH_ROOT "" CACHE PATH "Build torch_frit for the LibTorch or the Python package of torch in this folder")
set(FRIT_NOTICES "" CACHE FILEPATH "The notices of the code that is linked in, to be installed with it")
set(FRIT_SANITIZE "" CACHE STRING "A value for -fsanitize, such as address,undefined or thread")

include(cmake/Toolchain.cmake)
include(cmake/Dependencies.cmake)
if(FRIT_SANITIZE)
  include(cmake/Sanitizers.cmake)
endif()

# From the bottom up: a folder includes only from those before it.
foreach(layer support ir devices fusion streams runtime ops)
  add_subdirectory(${layer})
  list(APPEND layer_objects frit_${layer})
endforeach()

# Links the layers into a target that is a libfrit.
function(frit_link_layers target)
  target_link_libraries(${target} PRIVATE ${layer_objects})
  # LLVM is linked in and hidden, so that another LLVM in the process cannot meet it. Server threads outlive any
  # dlclose, so the library is never unloaded, and support/exit.cpp sees to it that it is never torn down.
  target_link_options(${target} PRIVATE LINKER:--gc-sections LINKER:--exclude-libs,ALL LINKER:-z,nodelete
                                        LINKER:--no-undefined LINKER:-Bsymbolic-functions LINKER:--build-id
                                        LINKER:--wrap=__cxa_atexit LINKER:--wrap=arc4random
                                        LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/exports.map)
  # Before 1.0, each minor version may change the ABI.
  set_target_properties(${target} PROPERTIES OUTPUT_NAME frit VERSION ${PROJECT_VERSION}
                                             SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
                                             LINK_DEPENDS ${PROJECT_SOURCE_DIR}/cmake/exports.map)
endfunction()

add_library(frit SHARED)
add_library(frit::frit ALIAS frit)
frit_link_layers(frit)
target_include_directories(frit PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_compile_features(frit PUBLIC cxx_std_20)

# What the tests and the stress test share. It has a second copy of ir/, which holds no state.
add_library(frit_testing STATIC EXCLUDE_FROM_ALL tests/trials/failure_injection.cpp tests/trials/random_program.cpp)
frit_set_options(frit_testing)
target_link_libraries(frit_testing PRIVATE frit frit_ir)

if(FRIT_BUILD_PROGRAMS)
  include(cmake/Programs.cmake)
  add_subdirectory(bench)
  add_subdirectory(tools)
  add_subdirectory(examples)
endif()

if(FRIT_INSTALL)
  include(cmake/Package.cmake)
endif()

if(FRIT_TORCH_ROOT)
  add_subdirectory(integrations/torch)
endif()

if(FRIT_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
  if(FRIT_BUILD_PROGRAMS)
    add_subdirectory(tests/programs)
    add_subdirectory(tests/torch)
  endif()
endif()
