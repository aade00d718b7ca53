# Only CUDA's headers are needed to build: the driver and cuBLASLt are loaded at run time.
option(FRIT_CUDA "Build the CUDA back end if CUDA's headers are found" ON)
find_path(FRIT_CUDA_INCLUDE cublasLt.h HINTS ${CUDAToolkit_ROOT} ENV CUDA_HOME ENV CUDA_PATH
          PATHS /usr/local/cuda /opt/cuda PATH_SUFFIXES include)

set(cuda_version 0)
if(FRIT_CUDA AND EXISTS ${FRIT_CUDA_INCLUDE}/cuda.h)
  file(STRINGS ${FRIT_CUDA_INCLUDE}/cuda.h cuda_version REGEX "^#define CUDA_VERSION ")
  string(REGEX MATCH "[0-9]+" cuda_version "${cuda_version}")
endif()

if(cuda_version GREATER_EQUAL 12000)
  add_library(frit_cuda_headers INTERFACE)
  target_include_directories(frit_cuda_headers SYSTEM INTERFACE ${FRIT_CUDA_INCLUDE})
  target_link_libraries(frit_devices PRIVATE frit_cuda_headers)
  target_link_libraries(frit_support PRIVATE frit_cuda_headers ${CMAKE_DL_LIBS})  # for NVTX
  frit_add_folder(frit_devices .)
  # Compiled but not linked, so that the build that few people make cannot rot.
  add_library(frit_cuda_absent OBJECT absent/backend.cpp)
  frit_set_options(frit_cuda_absent)
  target_link_libraries(frit_cuda_absent PRIVATE fmt::fmt)
else()
  message(STATUS "Building without the CUDA back end, which needs the headers of CUDA 12 or later")
  frit_add_folder(frit_devices absent)
endif()
