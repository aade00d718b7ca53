set(FRIT_TORCH_PYTHON "" CACHE FILEPATH "A Python with the torch of FRIT_TORCH_ROOT, pytest, expecttest and NumPy")
if(NOT TARGET torch_frit OR NOT FRIT_TORCH_PYTHON)
  return()
endif()

if(FRIT_FULL_TESTS)
  set(extent --full)
endif()
set(pytest ${FRIT_TORCH_PYTHON} -m pytest --quiet -rs -p no:cacheprovider)
add_test(NAME torch COMMAND ${pytest} ${extent} --ignore test_building.py WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
add_test(NAME torch-building COMMAND ${pytest} test_building.py WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
set_tests_properties(torch torch-building PROPERTIES
                     ENVIRONMENT "PYTHONPATH=${PROJECT_BINARY_DIR}/python;FRIT_BUILD=${PROJECT_BINARY_DIR}")
# The longest test starts first, also where CTest has no earlier times.
set_tests_properties(torch PROPERTIES COST 1000)

if(TARGET frit-cuda-simulator)
  add_test(NAME torch-cuda-simulated COMMAND ${pytest} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}/tests/cuda)
  set_tests_properties(torch-cuda-simulated PROPERTIES ENVIRONMENT
                       "PYTHONPATH=${PROJECT_BINARY_DIR}/python;FRIT_SIMULATOR=$<TARGET_FILE_DIR:frit-cuda-simulator>")
endif()
