frit_add_layer(devices)
frit_add_folder(frit_devices codegen)
frit_add_folder(frit_devices codegen/gpu)
frit_add_folder(frit_devices codegen/math)
frit_add_folder(frit_devices cpu)
frit_add_folder(frit_devices driver_api)
target_link_libraries(frit_devices PRIVATE frit_llvm hwy::hwy_contrib TBB::tbb)
set_source_files_properties(cpu/microkernel.cpp cpu/winograd_transforms.cpp
                            PROPERTIES COMPILE_OPTIONS -ffp-contract=fast)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL aarch64 AND CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  # That pass loads a term for every row of a tile at once, and so spills its sums.
  set_property(SOURCE cpu/microkernel.cpp cpu/neon_dots.cpp APPEND PROPERTY COMPILE_OPTIONS -fno-schedule-insns)
endif()

# See codegen/spirv_turn.cpp.
frit_ask_llvm(llvm_folder --libdir)
execute_process(COMMAND ${CMAKE_NM} --print-size --defined-only ${llvm_folder}/libLLVMSPIRVCodeGen.a
                OUTPUT_VARIABLE spirv_symbols ERROR_QUIET COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCH "([0-9a-f]+) B _ZN4llvm19SPIRVModuleAnalysis3MAIE" spirv_table "${spirv_symbols}")
set_property(SOURCE codegen/spirv_turn.cpp PROPERTY COMPILE_DEFINITIONS FRIT_SPIRV_TABLE_BYTES=0x0${CMAKE_MATCH_1})

# Sets a variable to the number that a header defines a macro as, or to 0 if there is no such header.
function(frit_read_number variable header macro)
  set(line 0)
  if(EXISTS ${header})
    file(STRINGS ${header} line REGEX "^#define ${macro} ")
  endif()
  string(REGEX MATCH "[0-9]+" number "${line}")
  set(${variable} ${number} PARENT_SCOPE)
endfunction()

# Adds the back end in the current folder, with the headers in FRIT_<NAME>_INCLUDE as frit_<name>_headers. If they
# will not do, or FRIT_<NAME> is off, absent/ takes its place.
function(frit_add_gpu name has_headers needs)
  string(TOUPPER ${name} upper)
  option(FRIT_${upper} "Build the ${name} back end if ${needs} are found" ON)
  if(NOT FRIT_${upper} OR NOT has_headers)
    message(STATUS "Building without the ${name} back end, which needs ${needs}")
    frit_add_folder(frit_devices absent)
    return()
  endif()
  add_library(frit_${name}_headers INTERFACE)
  target_include_directories(frit_${name}_headers SYSTEM INTERFACE ${FRIT_${upper}_INCLUDE})
  target_link_libraries(frit_devices PRIVATE frit_${name}_headers)
  frit_add_folder(frit_devices .)
  # Compiled but not linked, so that the build that few people make cannot rot.
  add_library(frit_${name}_absent OBJECT absent/backend.cpp)
  frit_set_options(frit_${name}_absent)
  target_link_libraries(frit_${name}_absent PRIVATE fmt::fmt)
endfunction()

# A GPU's folder builds itself.
file(GLOB gpus CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(gpu ${gpus})
  cmake_path(GET gpu PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()
