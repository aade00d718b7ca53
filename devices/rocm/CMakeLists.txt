# Only HIP's headers are needed to build: its runtime is loaded at run time.
find_path(FRIT_ROCM_INCLUDE hip/hip_runtime_api.h HINTS ENV ROCM_PATH PATHS /opt/rocm PATH_SUFFIXES include)
frit_read_number(hip_version ${FRIT_ROCM_INCLUDE}/hip/hip_version.h HIP_VERSION_MAJOR)

if(hip_version GREATER_EQUAL 6)
  set(has_headers ON)
endif()
frit_add_gpu(rocm "${has_headers}" "the headers of HIP 6 or later")
if(TARGET frit_rocm_headers)
  target_compile_definitions(frit_rocm_headers INTERFACE __HIP_PLATFORM_AMD__ __HIP_DISABLE_CPP_FUNCTIONS__)
endif()
