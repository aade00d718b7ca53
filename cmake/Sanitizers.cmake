# Instruments Frit's targets with the sanitizers in FRIT_SANITIZE. Generated kernels are never instrumented.

# Optimising nearly doubles the build under the other sanitizers. Frit's one fence orders no threads.
if(FRIT_SANITIZE STREQUAL thread)
  set(tuning -O1 -Wno-tsan)
else()
  set(tuning -O0)
endif()
add_compile_options(-fsanitize=${FRIT_SANITIZE} -fno-sanitize-recover=all ${tuning} -g1
                    -fdebug-prefix-map=${PROJECT_BINARY_DIR}=.)
add_compile_definitions(_GLIBCXX_ASSERTIONS)
add_link_options(-fsanitize=${FRIT_SANITIZE})

# LLVM and oneTBB come uninstrumented, and their inline code gives false reports unless it matches: LLVM's poisons
# memory that the library then uses, and oneTBB's relies on an order that only the library knows of.
function(frit_exempt_library_users)
  foreach(layer ${layer_objects})
    get_target_property(sources ${layer} SOURCES)
    foreach(source ${sources})
      file(STRINGS ${source} includes REGEX "^#include.*(llvm|tbb)")
      if(includes)
        set_property(SOURCE ${source} TARGET_DIRECTORY ${layer} APPEND PROPERTY COMPILE_OPTIONS -fno-sanitize=all)
      endif()
    endforeach()
  endforeach()
endfunction()
cmake_language(DEFER CALL frit_exempt_library_users)
