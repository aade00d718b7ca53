# The ROCm back end, and the stand-in for HIP that runs it on the CPU. Sourced by tools/dev.

more_help+=("rocm COMMAND...   run a command on a stand-in for HIP; FRIT_HIP_TARGET names the GPU")
before_configure+=(configure_rocm)

# Debian's are too old. Triton, which comes with torch, has them.
hip_headers() { echo "$(site_packages "$torch_environment")/triton/backends/amd/include"; }

configure_rocm() {
  need_packages lld-22
  need_torch
  cmake_options+=(-DFRIT_ROCM_INCLUDE="$(hip_headers)")
}

command_rocm() {
  (($#)) || die "rocm takes a command, such as: build/bin/frit devices"
  run_on frit-hip-stand-in env LD_LIBRARY_PATH="$root/build/hip-stand-in${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}" -- "$@"
}
