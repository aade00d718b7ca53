# The stress test and the runtime's tests under sanitizers. Sourced by tools/dev.

more_help+=("sanitize [SECONDS]  run the stress test and the runtime's tests under ASan with UBSan, and TSan")

sanitized_tests='[client],[streams]~[large],[faults]~[large],[malformed],[graphs],[moves],[collectives],[one-process]'

# usage: run_sanitized PRESET SECONDS. A preset has the name of its sanitizer's library.
run_sanitized() (
  cmake --preset "$1" -DFRIT_BUILD_TESTS=OFF -DFRIT_XPU=OFF -DFRIT_CUDA_INCLUDE="$cuda_root/include" >/dev/null
  cmake --build --preset "$1" --parallel "$(job_count)" --target frit-bench
  # The sanitizers of g++ 12 cannot cope with the address randomisation of newer kernels.
  local launcher=(setarch --addr-no-randomize) device
  "${launcher[@]}" true 2>/dev/null || launcher=()
  export UBSAN_OPTIONS=print_stacktrace=1 TSAN_OPTIONS="halt_on_error=1 suppressions=$root/tests/stress/tsan.supp"
  for device in cpu cuda; do
    say "the stress test on $device under $1"
    LD_LIBRARY_PATH=$root/build/cuda-simulator \
      "${launcher[@]}" "build-$1/bin/frit-bench" stress --device $device --seconds "$2" --threads 8 --faults --json
  done
  # Only the library is instrumented, which saves building the tests twice more.
  say "the runtime's tests under $1"
  FRIT_CPU_DEVICES=4 LD_LIBRARY_PATH=$root/build-$1/lib \
    "${launcher[@]}" env LD_PRELOAD="$(c++ -print-file-name="lib$1.so")" build/bin/frit-tests "$sanitized_tests"
)

command_sanitize() {
  [[ $# -le 1 && ${1:-1} =~ ^[0-9]+$ ]] || die "sanitize takes only a number of seconds"
  configure_everything
  compile --target frit-tests
  run_sanitized asan "${1:-4}"
  run_sanitized tsan "${1:-4}"
}
