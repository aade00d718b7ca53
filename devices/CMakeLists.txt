frit_add_layer(devices)
frit_add_folder(frit_devices codegen)
frit_add_folder(frit_devices codegen/gpu)
frit_add_folder(frit_devices codegen/math)
frit_add_folder(frit_devices cpu)
target_link_libraries(frit_devices PRIVATE frit_llvm hwy::hwy_contrib TBB::tbb)
set_source_files_properties(cpu/microkernel.cpp cpu/winograd_transforms.cpp
                            PROPERTIES COMPILE_OPTIONS -ffp-contract=fast)

# See codegen/spirv_turn.cpp.
frit_ask_llvm(llvm_folder --libdir)
execute_process(COMMAND ${CMAKE_NM} --print-size --defined-only ${llvm_folder}/libLLVMSPIRVCodeGen.a
                OUTPUT_VARIABLE spirv_symbols ERROR_QUIET)
string(REGEX MATCH "([0-9a-f]+) B _ZN4llvm19SPIRVModuleAnalysis3MAIE" spirv_table "${spirv_symbols}")
set_property(SOURCE codegen/spirv_turn.cpp PROPERTY COMPILE_DEFINITIONS FRIT_SPIRV_TABLE_BYTES=0x0${CMAKE_MATCH_1})

# A GPU's folder builds itself.
file(GLOB gpus CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(gpu ${gpus})
  cmake_path(GET gpu PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()
