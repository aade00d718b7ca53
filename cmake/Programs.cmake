# What the tools, benchmarks and examples need beyond libfrit.

find_package(CLI11 REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)

find_path(FRIT_PCRE2_INCLUDE pcre2.h REQUIRED)
find_library(FRIT_PCRE2_LIBRARY pcre2-8 REQUIRED)
add_library(frit_pcre2 INTERFACE)
target_include_directories(frit_pcre2 SYSTEM INTERFACE ${FRIT_PCRE2_INCLUDE})
target_compile_definitions(frit_pcre2 INTERFACE PCRE2_CODE_UNIT_WIDTH=8)
target_link_libraries(frit_pcre2 INTERFACE ${FRIT_PCRE2_LIBRARY})

# frit_add_program(name SOURCES ... LIBRARIES ...) makes an executable that links libfrit.
function(frit_add_program name)
  cmake_parse_arguments(PARSE_ARGV 1 program "" "" "SOURCES;LIBRARIES")
  add_executable(${name} ${program_SOURCES})
  frit_set_options(${name})
  target_link_libraries(${name} PRIVATE frit ${program_LIBRARIES})
endfunction()
