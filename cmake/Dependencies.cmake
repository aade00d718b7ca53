find_package(Threads REQUIRED)
find_package(fmt REQUIRED)
find_package(hwy REQUIRED)
find_package(spdlog REQUIRED)
find_package(TBB REQUIRED)

# llvm-config names the static libraries without the optional packages that LLVM's CMake files insist on.
find_program(FRIT_LLVM_CONFIG NAMES llvm-config-22 llvm-config REQUIRED)
function(frit_ask_llvm variable)
  execute_process(COMMAND ${CMAKE_CROSSCOMPILING_EMULATOR} ${FRIT_LLVM_CONFIG} ${ARGN} OUTPUT_VARIABLE answer
                  OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  separate_arguments(answer)
  set(${variable} ${answer} PARENT_SCOPE)
endfunction()

frit_ask_llvm(llvm_version --version)
if(NOT llvm_version MATCHES "^22\\.")
  message(FATAL_ERROR "Frit needs LLVM 22, but ${FRIT_LLVM_CONFIG} is ${llvm_version}. Set FRIT_LLVM_CONFIG.")
endif()
frit_ask_llvm(llvm_include --includedir)
frit_ask_llvm(llvm_libraries --link-static --libfiles nativecodegen amdgpu nvptx spirv bitwriter runtimedyld
             executionengine)

add_library(frit_llvm INTERFACE)
target_include_directories(frit_llvm SYSTEM INTERFACE ${llvm_include})
target_link_libraries(frit_llvm INTERFACE ${llvm_libraries} z zstd ${CMAKE_DL_LIBS})
