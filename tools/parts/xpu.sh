# The XPU back end, and the Level Zero test driver that runs it on the CPU. Sourced by tools/dev.

build_packages+=(libze-dev ocl-icd-opencl-dev)
more_help+=("xpu COMMAND...    run a command with an XPU that is simulated on the CPU")
before_configure+=(configure_xpu)
before_test+=(prepare_xpu_tests)

# Debian's loader validates little, and its OpenCL runtime for the CPU takes no SPIR-V.
xpu_packages=(level-zero=1.33 intel-opencl-rt=2026.2)
xpu_runtime=$(folder_for xpu "${xpu_packages[@]}")

configure_xpu() { cmake_options+=(-DFRIT_XPU_RUNTIME="$xpu_runtime"); }

# Prints why the runtime cannot be installed, or nothing.
xpu_obstacle() {
  if [[ $(uname -m) != x86_64 ]]; then
    echo "the XPU test driver needs Intel's OpenCL runtime, which is for x86-64 only"
  elif [[ ! -e $xpu_runtime/complete ]] && ! command -v micromamba >/dev/null; then
    echo "the XPU test driver needs ${xpu_packages[*]} from conda-forge, and micromamba is not on the PATH"
  fi
}

need_xpu_runtime() (
  need_packages spirv-tools
  # Another checkout may be installing it.
  mkdir -p "$cache"
  exec 9>"$xpu_runtime.lock" && flock 9
  [[ -e $xpu_runtime/complete ]] && return
  say "installing from conda-forge into $xpu_runtime (600 MB): ${xpu_packages[*]}"
  rm -rf "$xpu_runtime"
  micromamba create --quiet --yes --prefix "$xpu_runtime" --override-channels --channel conda-forge \
    "${xpu_packages[@]}" >&2
  # Only these come before the system's libraries: the loaders, and what they need in a later version.
  mkdir "$xpu_runtime/shared"
  ln -s "$xpu_runtime"/lib/lib{ze_{loader,validation_layer,tracing_layer}.so.1,OpenCL.so.1,stdc++.so.6,tbb.so.12} \
    "$xpu_runtime/shared"
  touch "$xpu_runtime/complete"
)

prepare_xpu_tests() {
  if [[ -n $(xpu_obstacle) ]]; then
    say "$(xpu_obstacle); its tests will be skipped"
    return
  fi
  need_packages intel-opencl-icd
  need_xpu_runtime
}

command_xpu() {
  (($#)) || die "xpu takes a command, such as: build/bin/frit devices"
  [[ -z $(xpu_obstacle) ]] || die "$(xpu_obstacle)"
  need_xpu_runtime
  run_on frit-xpu-driver "$root/build/xpu-driver/run" -- "$@"
}
