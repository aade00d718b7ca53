# On x86-64, the tests of the baseline run on a libfrit that generates each kernel for NEON too. Both have four lanes.
set(wrapped _ZN4frit7devices3cpu15compile_routineB5cxx11ERKNS_2ir6KernelERKNS1_8HardwareE)
add_library(frit-also-for-neon SHARED also_for_neon.cpp)
frit_set_options(frit-also-for-neon)
frit_link_layers(frit-also-for-neon)
frit_ask_llvm(llvm_for_arm --link-static --libfiles aarch64codegen)
target_compile_definitions(frit-also-for-neon PRIVATE FRIT_WRAPPED="${wrapped}")
target_compile_options(frit-also-for-neon PRIVATE -fvisibility=hidden)
target_link_libraries(frit-also-for-neon PRIVATE ${llvm_for_arm} frit_llvm)
target_link_options(frit-also-for-neon PRIVATE LINKER:--wrap=${wrapped})
set_target_properties(frit-also-for-neon PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

add_test(NAME cpu-baseline-and-neon COMMAND frit-tests --device cpu ${isa_tests})
set_tests_properties(cpu-baseline-and-neon PROPERTIES ENVIRONMENT FRIT_CPU_ISA=baseline
                     ENVIRONMENT_MODIFICATION LD_LIBRARY_PATH=path_list_prepend:${CMAKE_CURRENT_BINARY_DIR}
                     PASS_REGULAR_EXPRESSION "also compiled for AArch64.*All tests passed")
