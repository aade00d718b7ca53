# Only CUDA's headers are needed to build: the driver and cuBLASLt are loaded at run time.
find_path(FRIT_CUDA_INCLUDE cublasLt.h HINTS ${CUDAToolkit_ROOT} ENV CUDA_HOME ENV CUDA_PATH
          PATHS /usr/local/cuda /opt/cuda PATH_SUFFIXES include)
frit_read_number(cuda_version ${FRIT_CUDA_INCLUDE}/cuda.h CUDA_VERSION)

if(cuda_version GREATER_EQUAL 12000)
  set(has_headers ON)
endif()
frit_add_gpu(cuda "${has_headers}" "the headers of CUDA 12 or later")
if(TARGET frit_cuda_headers)
  target_link_libraries(frit_support PRIVATE frit_cuda_headers ${CMAKE_DL_LIBS})  # for NVTX
endif()
