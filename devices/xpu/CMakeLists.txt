# Only Level Zero's headers are needed to build: its loader is loaded at run time.
option(FRIT_XPU "Build the XPU back end if Level Zero's headers are found" ON)
find_path(FRIT_XPU_INCLUDE level_zero/ze_api.h)

if(FRIT_XPU AND FRIT_XPU_INCLUDE)
  add_library(frit_xpu_headers INTERFACE)
  target_include_directories(frit_xpu_headers SYSTEM INTERFACE ${FRIT_XPU_INCLUDE})
  target_link_libraries(frit_devices PRIVATE frit_xpu_headers)
  frit_add_folder(frit_devices .)
  # Compiled but not linked, so that the build that few people make cannot rot.
  add_library(frit_xpu_absent OBJECT absent/backend.cpp)
  frit_set_options(frit_xpu_absent)
  target_link_libraries(frit_xpu_absent PRIVATE fmt::fmt)
else()
  message(STATUS "Building without the XPU back end, which needs the headers of Level Zero")
  frit_add_folder(frit_devices absent)
endif()
