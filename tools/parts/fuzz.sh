# The libFuzzer targets. Sourced by tools/dev.

more_help+=("fuzz [SECS]       fuzz op validation, the cache reader and the example's file readers")
before_lint+=(need_libfuzzer)

need_libfuzzer() { need_packages libclang-rt-22-dev; }

command_fuzz() {
  [[ $# -le 1 && ${1:-1} =~ ^[1-9][0-9]*$ ]] || die "fuzz takes only a number of seconds for each target"
  need_packages clang-22
  need_libfuzzer
  configure_everything
  compile --target frit
  cmake -S tests/fuzz -B build/fuzz -G Ninja -DCMAKE_CXX_COMPILER=clang++-22 -DCMAKE_CXX_COMPILER_LAUNCHER=ccache \
    -DFRIT_LIBRARY="$root/build/lib/libfrit.so" >/dev/null
  CCACHE_BASEDIR=$root cmake --build build/fuzz --parallel "$(job_count)"
  python3 -B tests/fuzz/run.py build/fuzz "$@"
}
