# The libFuzzer targets: a project of its own, since it needs clang. Each compiles the sources that it aims at with
# coverage and sanitizers, and takes the rest from the libfrit of the main build.
cmake_minimum_required(VERSION 3.25)
project(frit-fuzzers LANGUAGES CXX)

find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(spdlog REQUIRED)
find_package(ZLIB REQUIRED)
find_library(FRIT_LIBRARY frit REQUIRED)
find_library(FRIT_PCRE2_LIBRARY pcre2-8 REQUIRED)
cmake_path(SET root NORMALIZE ${PROJECT_SOURCE_DIR}/../..)

set(CMAKE_CXX_STANDARD 20)
set(sanitizers -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all)
add_compile_options(${sanitizers} -O1 -gline-tables-only -fdebug-compilation-dir=.)
add_compile_definitions(_GLIBCXX_ASSERTIONS PCRE2_CODE_UNIT_WIDTH=8)
add_link_options(${sanitizers})
include_directories(${root} ${root}/include)

function(frit_add_fuzzer name)
  cmake_parse_arguments(PARSE_ARGV 1 fuzzer "" "" "SOURCES;LIBRARIES")
  list(TRANSFORM fuzzer_SOURCES PREPEND ${root})
  add_executable(${name} ${name}.cpp ${fuzzer_SOURCES})
  target_link_libraries(${name} PRIVATE ${FRIT_LIBRARY} fmt::fmt ${fuzzer_LIBRARIES})
endfunction()

frit_add_fuzzer(operations SOURCES ir/bits.cpp ir/kernel.cpp ir/layout.cpp ir/print.cpp ir/validate.cpp ir/window.cpp)
frit_add_fuzzer(cache_entry SOURCES devices/disk_cache.cpp support/log.cpp support/settings.cpp support/text.cpp
                LIBRARIES spdlog::spdlog ZLIB::ZLIB)
frit_add_fuzzer(model_files
                SOURCES examples/gpt2/config.cpp examples/gpt2/files.cpp examples/gpt2/safetensors.cpp
                        examples/gpt2/tokenizer.cpp examples/gpt2/utf8.cpp examples/gpt2/words.cpp
                LIBRARIES nlohmann_json::nlohmann_json ${FRIT_PCRE2_LIBRARY})
