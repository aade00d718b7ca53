# The stress test and the runtime's tests under sanitizers. Sourced by tools/dev.

more_help+=("sanitize [SECS]   run the stress test under ASan with UBSan, and under TSan")

# The sanitizers of g++ 12 cannot cope with the address randomisation of newer kernels.
at_fixed_addresses() {
  if setarch --addr-no-randomize true 2>/dev/null; then setarch --addr-no-randomize "$@"; else "$@"; fi
}

# usage: stress_under PRESET SECONDS
stress_under() {
  cmake --preset "$1" -DFRIT_BUILD_TESTS=OFF -DFRIT_XPU=OFF -DFRIT_ROCM=OFF -DFRIT_CUDA_INCLUDE="$cuda_root/include" >/dev/null
  cmake --build --preset "$1" --parallel "$(job_count)" --target frit-bench
  local device
  for device in cpu cuda; do
    say "the stress test on $device under $1"
    at_fixed_addresses env LD_LIBRARY_PATH="$root/build/cuda-simulator" \
      "build-$1/bin/frit-bench" stress --device $device --seconds "$2" --threads 8 --faults --json
  done
}

# Only the library is instrumented, which saves building the tests again. TSan would miss the tests' own waits.
test_under_asan() {
  say "the runtime's tests under asan"
  at_fixed_addresses env FRIT_CPU_DEVICES=4 LD_LIBRARY_PATH="$root/build-asan/lib" \
    LD_PRELOAD="$(c++ -print-file-name=libasan.so)" build/bin/frit-tests \
    '[readiness],[function],[meaning],[types],[printing],[host],[client],[faults]~[large],[malformed],[turns],[aliases],[long_loops],[graphs],[moves],[collectives],[one-process]'
}

command_sanitize() {
  [[ $# -le 1 && ${1:-1} =~ ^[0-9]+$ ]] || die "sanitize takes only a number of seconds"
  configure_everything
  compile --target frit-tests
  export UBSAN_OPTIONS=print_stacktrace=1 TSAN_OPTIONS="halt_on_error=1 suppressions=$root/tests/stress/tsan.supp"
  stress_under asan "${1:-4}"
  test_under_asan
  stress_under tsan "${1:-4}"
}
