# Compiler and linker settings, and the functions that apply them to Frit's own targets.

if(PROJECT_IS_TOP_LEVEL)
  if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
  endif()
  set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
  set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
  set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
  set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)

  find_program(FRIT_CCACHE ccache)
  if(FRIT_CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
    # With a base folder, checkouts in different places share their objects.
    set(CMAKE_CXX_COMPILER_LAUNCHER ${CMAKE_COMMAND} -E env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} ${FRIT_CCACHE})
  endif()
  find_program(FRIT_MOLD mold)
  if(FRIT_MOLD AND NOT CMAKE_CROSSCOMPILING)
    add_link_options(-fuse-ld=mold)
  endif()
endif()

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)

# Warnings, and float arithmetic exactly as written.
function(frit_set_options target)
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wno-missing-field-initializers -ffp-contract=off
                                           $<$<BOOL:${FRIT_WARNINGS_AS_ERRORS}>:-Werror>)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
  # <fmt/core.h> is much quicker to compile than <fmt/format.h> in fmt 9. Later ones keep `format` there on request.
  if(fmt_VERSION VERSION_GREATER_EQUAL 12)
    target_compile_definitions(${target} PRIVATE FMT_DEPRECATED_HEAVY_CORE)
  endif()
endfunction()

# Makes frit_<name> from the sources in the current folder: one layer of libfrit.
function(frit_add_layer name)
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  add_library(frit_${name} OBJECT ${sources})
  frit_set_options(frit_${name})
  set_target_properties(frit_${name} PROPERTIES POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden
                                                VISIBILITY_INLINES_HIDDEN ON)
  # A project that includes Frit and names no build type would otherwise get it unoptimised.
  target_compile_options(frit_${name} PRIVATE -fno-semantic-interposition $<$<CONFIG:>:-O2>)
  if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
    # Generic tuning clears a Tensor with `rep stos`, which is slow to start. The instruction set stays the same.
    target_compile_options(frit_${name} PRIVATE -mtune=skylake)
  endif()
  target_link_libraries(frit_${name} PUBLIC fmt::fmt Threads::Threads)
endfunction()

# Adds the sources of a subfolder to a target.
function(frit_add_folder target folder)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  target_sources(${target} PRIVATE ${sources})
endfunction()
