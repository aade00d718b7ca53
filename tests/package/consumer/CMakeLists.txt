# A user's project, with a program for each source that the test puts beside this file.
cmake_minimum_required(VERSION 3.25)
project(consumer LANGUAGES CXX)

if(FRIT_URL)
  include(FetchContent)
  FetchContent_Declare(frit GIT_REPOSITORY ${FRIT_URL} GIT_TAG main)
  FetchContent_MakeAvailable(frit)
else()
  find_package(frit 0.1 REQUIRED)  # A later version must do.
endif()

file(GLOB sources *.cpp)
foreach(source ${sources})
  cmake_path(GET source STEM name)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE frit::frit)
endforeach()
