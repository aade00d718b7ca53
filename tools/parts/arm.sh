# AArch64: a cross-build in build-arm/, which runs under qemu-user. Sourced by tools/dev.

more_help+=(
  "arm PROGRAM ...   cross-build one of Frit's programs for AArch64, and run it under qemu"
  "arm-test          run the device tests there, and compare elementwise bits with the host's"
)

# They are unpacked and not installed: LLVM's for arm64 would replace the host's LLVM and Python.
arm_packages=(libstdc++-12-dev "${library_packages[@]}")
arm_root=$(folder_for arm "${arm_packages[@]}")

need_arm_root() {
  need_packages g++-aarch64-linux-gnu qemu-user mmdebstrap
  [[ -e $arm_root/complete ]] && return
  say "unpacking Debian's packages for arm64 into $arm_root (1 GB): ${arm_packages[*]}"
  rm -rf "$arm_root"
  mkdir -p "$cache"
  mmdebstrap --quiet --mode=chrootless --variant=extract --architectures=arm64 --skip=check/qemu \
    --include="${arm_packages[*]}" bookworm "$arm_root" >&2
  # An absolute link would lead out of the folder.
  find "$arm_root" -type l -lname '/*' -printf '%l\0%p\0' |
    xargs --null --max-args=2 sh -c 'ln --symbolic --relative --force --no-dereference "$0$1" "$2"' "$arm_root"
  touch "$arm_root/complete"
}

# Builds those programs, and lets `qemu-aarch64` run them.
build_for_arm() {
  need_packages "${build_packages[@]}"
  need_arm_root
  export QEMU_LD_PREFIX=$arm_root FRIT_TEST_EMULATOR=qemu-aarch64
  cmake --preset arm -DCMAKE_SYSROOT="$arm_root" >/dev/null
  cmake --build --preset arm --parallel "$(job_count)" --target "$@" >&2
}

command_arm() {
  (($#)) || die "arm takes a program, such as: frit devices"
  local program=${1##*/}
  build_for_arm "bin/$program"
  cd "$caller"
  exec qemu-aarch64 "$root/build-arm/bin/$program" "${@:2}"
}

command_arm-test() {
  (($# == 0)) || die "arm-test takes no arguments"
  configure_everything
  compile --target frit-tests
  build_for_arm frit-tests
  local tests=(qemu-aarch64 build-arm/bin/frit-tests)
  say "the device tests, with every dot instruction"
  "${tests[@]}" '[device]~[large]'
  say "narrow products on a processor with only that for signed bytes"
  QEMU_CPU=neoverse-n1 "${tests[@]}" '[narrow]'
  say "the bits of elementwise results, against this processor's"
  diff <(build/bin/frit-tests --full '[bits]') <("${tests[@]}" --full '[bits]')
}
