# The stress test under sanitizers. Sourced by tools/dev.

more_help+=("sanitize [SECONDS]  run the stress test under ASan with UBSan, and under TSan")

# usage: stress_under PRESET SECONDS
stress_under() {
  cmake --preset "$1" -DFRIT_BUILD_TESTS=OFF -DFRIT_XPU=OFF -DFRIT_CUDA_INCLUDE="$cuda_root/include" >/dev/null
  cmake --build --preset "$1" --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" --target frit-bench
  # The sanitizers of g++ 12 cannot cope with the address randomisation of newer kernels.
  local launcher=(setarch --addr-no-randomize) device
  "${launcher[@]}" true 2>/dev/null || launcher=()
  for device in cpu cuda; do
    say "the stress test on $device under $1"
    UBSAN_OPTIONS=print_stacktrace=1 TSAN_OPTIONS="halt_on_error=1 suppressions=tests/stress/tsan.supp" \
      LD_LIBRARY_PATH=build/cuda-simulator \
      "${launcher[@]}" "build-$1/bin/frit-bench" stress --device $device --seconds "$2" --threads 8 --faults --json
  done
}

command_sanitize() {
  [[ $# -le 1 && ${1:-1} =~ ^[0-9]+$ ]] || die "sanitize takes only a number of seconds"
  configure_everything
  compile --target frit-cuda-simulator
  stress_under asan "${1:-8}"
  stress_under tsan "${1:-8}"
}
