frit_add_folder(frit-tests ../bench)
frit_add_folder(frit-tests ../stress)
target_link_libraries(frit-tests PRIVATE frit_bench frit_stress)

add_test(NAME stress COMMAND frit-bench stress --seconds 5 --threads 16 --faults)
if(TARGET frit-cuda-simulator)
  add_test(NAME stress-cuda-simulated COMMAND frit-bench stress --device cuda --seconds 0 --faults)
  set_tests_properties(stress-cuda-simulated PROPERTIES ENVIRONMENT_MODIFICATION
                       LD_LIBRARY_PATH=path_list_prepend:$<TARGET_FILE_DIR:frit-cuda-simulator>)
endif()
if(TARGET frit-hip-stand-in)
  add_test(NAME stress-rocm-stand-in COMMAND frit-bench stress --device rocm --seconds 0 --threads 2 --faults)
  set_tests_properties(stress-rocm-stand-in PROPERTIES ENVIRONMENT_MODIFICATION
                       LD_LIBRARY_PATH=path_list_prepend:$<TARGET_FILE_DIR:frit-hip-stand-in>)
endif()
if(TARGET frit-xpu-driver)
  frit_add_xpu_test(stress-xpu-simulated $<TARGET_FILE:frit-bench> stress --device xpu --seconds 0 --threads 2 --faults)
endif()

find_package(Python3 3.11 COMPONENTS Interpreter)
if(NOT Python3_FOUND)
  message(STATUS "Python 3.11 was not found, so the programs will not be tested")
  return()
endif()

function(frit_add_python_test name folder pattern)
  add_test(NAME ${name} COMMAND Python3::Interpreter -B -m unittest discover --verbose --pattern ${pattern}
           WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}/tests/${folder})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT FRIT_BIN=$<TARGET_FILE_DIR:frit-cli>
                                          SKIP_REGULAR_EXPRESSION "OK \\(skipped=")
endfunction()

frit_add_python_test(commands programs test_commands.py)
if(TARGET frit-cuda-simulator)
  frit_add_python_test(autograd-cuda-simulated programs test_autograd.py)
  set_tests_properties(autograd-cuda-simulated PROPERTIES ENVIRONMENT_MODIFICATION
                       "FRIT_TEST_DEVICE=set:cuda;LD_LIBRARY_PATH=path_list_prepend:$<TARGET_FILE_DIR:frit-cuda-simulator>")
endif()
frit_add_python_test(stress-command programs test_stress.py)
frit_add_python_test(gpt2 programs test_gpt2.py)
frit_add_python_test(distilgpt2 programs test_distilgpt2.py)
frit_add_python_test(folder-order tools test_folder_order.py)
frit_add_python_test(tidy-cache tools test_tidy_cache.py)
if(FRIT_INSTALL AND PROJECT_IS_TOP_LEVEL)
  frit_add_python_test(package package test_package.py)
endif()
