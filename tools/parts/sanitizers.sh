# The stress test under sanitizers. Sourced by tools/dev.

more_help+=("sanitize [SECONDS]  run the stress test under ASan with UBSan, and under TSan")

# usage: stress_under PRESET SECONDS
stress_under() {
  say "the stress test under $1"
  cmake --preset "$1" -DFRIT_BUILD_TESTS=OFF >/dev/null
  cmake --build --preset "$1" --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" --target frit-bench
  # The sanitizers of g++ 12 cannot cope with the address randomisation of newer kernels.
  local launcher=(setarch --addr-no-randomize)
  "${launcher[@]}" true 2>/dev/null || launcher=()
  UBSAN_OPTIONS=print_stacktrace=1 TSAN_OPTIONS="halt_on_error=1 suppressions=$root/tests/stress/tsan.supp" \
    "${launcher[@]}" "build-$1/bin/frit-bench" stress --seconds "$2" --threads 8 --faults --json
}

command_sanitize() {
  [[ $# -le 1 && ${1:-1} =~ ^[0-9]+$ ]] || die "sanitize takes only a number of seconds"
  need_packages "${build_packages[@]}"
  stress_under asan "${1:-15}"
  stress_under tsan "${1:-15}"
}
